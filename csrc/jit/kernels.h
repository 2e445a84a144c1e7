/* The kernels of one device: compiled on first use, then found by a few bytes of key. */
#pragma once

#include "base/host.h"
#include "device/profile.h"

/* A family of kernels. `name` is the entry point, and `write` spells out the source for a key. */
typedef struct {
    const char *name;
    void (*write)(gm_text *source, const void *key);
    void (*label)(gm_text *, const void *key); /* for profiles; null goes by `name` */
    int shared_bytes;
    bool may_not_compile; /* a user's text, whose errors must come from the call */
} gm_recipe;

/* Keys are compared as bytes, so they must have no unset padding. */
typedef struct {
    const gm_recipe *recipe;
    const void *key;
    size_t key_bytes;
} gm_variant;

enum { GM_KERNEL_BUCKETS = 4096, GM_WAITING_VARIANTS = 1024 };

typedef struct {
    gm_device *device;
    struct gm_kernel_entry *buckets[GM_KERNEL_BUCKETS];
    bool is_busy; /* a kernel has been launched since the last wait */
    /* While a new kernel compiles on another thread, launches wait here, and the program goes on to
     * its next new kernel. Not once memory is shared, since another library would not wait. */
    struct gm_waiting_launch *backlog, *backlog_end;
    int backlog_length;
    bool launches_at_once;
    /* The budget for compiling what could be done without: see gm_kernels_run_if_worthwhile. */
    double free_compiles, repaid_at;
    struct {
        uint64_t hash;
        double lost_seconds;
    } waiting[GM_WAITING_VARIANTS];
} gm_kernels;

void gm_kernels_init(gm_kernels *, gm_device *);

/* Launches the backlog. This must come before any other use of the device's queue or memory. */
gm_status gm_kernels_settle(gm_kernels *);

/* Runs a statement that sets `status` and starts work on the device, and keeps account of it. */
#define GM_LAUNCH(kernels, label, ...)                                   \
    do {                                                                 \
        if ((kernels)->backlog && (status = gm_kernels_settle(kernels))) \
            break;                                                       \
        gm_stats.launches++;                                             \
        (kernels)->is_busy = true;                                       \
        GM_PROFILED((kernels)->device, launch, label, 0, __VA_ARGS__);   \
    } while (0)

/* Launches a kernel, compiling it first if need be. */
gm_status gm_kernels_run(gm_kernels *, const gm_variant *, const gm_launch *);

/* For a kernel that the caller can do without, at the price of `lost_seconds`. Declines if the
 * kernel is not at hand, compiling is over budget, and this variant has not yet lost as much time
 * as a compile takes. */
gm_status gm_kernels_run_if_worthwhile(gm_kernels *, const gm_variant *, const gm_launch *,
                                       double lost_seconds);

/* Appends "#define name value". */
void gm_define(gm_text *source, const char *name, int64_t value);
