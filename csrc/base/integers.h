/* Integer arithmetic that every layer needs. */
#pragma once

#include <stdckdint.h>
#include <stddef.h>
#include <stdint.h>

constexpr int64_t GM_KIB = 1 << 10;
constexpr int64_t GM_MIB = 1 << 20;
constexpr int64_t GM_GIB = 1 << 30;

#define GM_COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

static inline int64_t gm_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t gm_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t gm_abs(int64_t a)
{
    return a < 0 ? -a : a;
}

static inline int64_t gm_clamp(int64_t value, int64_t low, int64_t high)
{
    return gm_max(low, gm_min(value, high));
}

static inline int64_t gm_ceil_div(int64_t a, int64_t b)
{
    return (a + b - 1) / b;
}

static inline int64_t gm_round_up(int64_t a, int64_t multiple)
{
    return gm_ceil_div(a, multiple) * multiple;
}

/* The least n with 2^n >= a. */
static inline int gm_ceil_log2(int64_t a)
{
    return a <= 1 ? 0 : 64 - __builtin_clzll((uint64_t)a - 1);
}

static inline int64_t gm_ceil_pow2(int64_t a)
{
    return (int64_t)1 << gm_ceil_log2(a);
}

/* A quick 64-bit hash for tables and checksums. It is no defence against an adversary. */
static inline uint64_t gm_hash(const void *data, size_t nbytes)
{
    const unsigned char *bytes = data;
    uint64_t hash = nbytes, word;
    for (; nbytes >= 8; bytes += 8, nbytes -= 8) {
        // NOLINTNEXTLINE(clang-analyzer-unix.cstring.UninitializedRead): it loses track of bytes
        __builtin_memcpy(&word, bytes, 8);
        hash = (hash ^ word) * 0x9e3779b97f4a7c15u;
        hash ^= hash >> 32;
    }
    for (word = 0; nbytes; nbytes--)
        word = word << 8 | *bytes++;
    hash = (hash ^ word) * 0x9e3779b97f4a7c15u;
    return hash ^ hash >> 32;
}
