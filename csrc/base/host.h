/* What the core needs from the program that embeds it, and what it counts for that program. */
#pragma once

#include <stdint.h>

#include "base/status.h"
#include "base/text.h"

/* Core code runs under the host's global lock, except between `unlock` and `relock`. There it may
 * touch only what the lock of its context protects, and call the other hooks. */
typedef struct {
    void *(*unlock)();
    void (*relock)(void *token);
    /* Fails if the user has pressed Ctrl-C. */
    gm_status (*check_interrupt)();
    /* Writes the path of an NVIDIA library that suits a driver of the given major version. */
    gm_status (*find_library)(char *path, int capacity, const char *name, int cuda_major);
    /* Builds a shared object with the system's C compiler. */
    gm_status (*compile_c)(gm_text *binary, const char *source);
} gm_host_hooks;

extern gm_host_hooks gm_host;

/* Runs a slow statement while the host's other threads go on. */
#define GM_UNLOCKED(statement)          \
    do {                                \
        void *token = gm_host.unlock(); \
        statement;                      \
        gm_host.relock(token);          \
    } while (0)

#define GM_COUNTERS(X)                                            \
    X(uploads, "copies from the host to a device")                \
    X(downloads, "copies from a device to the host")              \
    X(syncs, "waits for a device to finish")                      \
    X(launches, "kernels and vendor library calls started")       \
    X(compiles, "kernels compiled, rather than found in a cache") \
    X(fallbacks, "calls that a GPU device handed to NumPy")

#define GM_COUNTER_FIELD(name, meaning) int64_t name;
typedef struct {
    GM_COUNTERS(GM_COUNTER_FIELD)
} gm_counters;

extern gm_counters gm_stats;

/* Asks the host, but so seldom that a loop can call this at every turn. */
gm_status gm_check_interrupt();

/* Seconds on a monotonic clock. */
double gm_now();
