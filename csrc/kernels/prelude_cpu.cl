/* As much of the kernel dialect as users' kernels need, in plain C's terms. */

#include <math.h>
#include <stdbool.h>
#include <stdio.h>

#define INLINE static inline
#define GLOBAL
#define HAS_FLOAT64 1

typedef signed char i8;
typedef long i64;
typedef unsigned long u64;
typedef unsigned uint2[2], uint4[4];

#define mul_hi(a, b) ((unsigned)((u64)(a) * (b) >> 32))

#ifdef __FLT16_MAX__
typedef union {
    unsigned short bits;
    _Float16 value;
} gmk_half;

#define f16_to_f32(x) ((float)(gmk_half){.bits = (x)}.value)
#define f32_to_f16(x) ((gmk_half){.value = (_Float16)(x)}.bits)
#endif
