/* A caching allocator, for device memory and for the pinned memory that results are returned in.
 * A block can be reused at once, because a device runs its work in order. */
#pragma once

#include "device/device.h"

typedef struct gm_pool gm_pool;

typedef struct gm_block {
    void *handle;
    int64_t nbytes;
    gm_pool *pool;
    int references;
    bool is_on_other_stream; /* another library may have work on it that is not ordered with ours */
    struct gm_block *next;   /* in its bin, while cached */
    void (*give_back)(void *lender); /* set if the memory is someone else's */
    void *lender;
} gm_block;

typedef struct {
    gm_status (*alloc)(gm_device *, void **handle, int64_t nbytes);
    void (*release)(gm_device *, void *handle, int64_t nbytes);
} gm_allocator;

enum { GM_POOL_BINS = 8 * 64 };

struct gm_pool {
    gm_device *device;
    gm_allocator allocator;
    /* May be null. It hands the device any work that could still need a cached block. */
    gm_status (*settle)(void *owner);
    void *owner;
    bool caches;
    bool poisons;    /* for tests: blocks come with all bits set, which as floats are NaNs */
    int64_t failing; /* for tests: if n > 0, the nth allocation from now fails */
    int64_t used, cached, peak; /* bytes; `peak` is the most used since the cache was last empty */
    int64_t limit;              /* on used + cached */
    int64_t available;          /* what the device could give us in all, when last asked */
    gm_block *bins[GM_POOL_BINS];
};

gm_status gm_pool_init_device(gm_pool *, gm_device *);
void gm_pool_init_host(gm_pool *, gm_device *);

/* Call these three between the device's `enter` and `leave`. */
gm_status gm_pool_alloc(gm_block **out, gm_pool *, int64_t nbytes);
gm_status gm_pool_trim(gm_pool *);
gm_status gm_pool_measure(gm_pool *); /* brings `available` up to date */

/* A block for memory that the pool did not allocate. `nbytes` of it count as used. On failure the
 * memory has not been given back. */
gm_status gm_pool_borrow(gm_block **out, gm_pool *, void *handle, int64_t nbytes,
                         void (*give_back)(void *lender), void *lender);

/* The most that can be in use at once. */
static inline int64_t gm_pool_capacity(const gm_pool *pool)
{
    return gm_min(pool->limit, pool->available);
}

/* Calls no driver, so a deallocator may call it on any thread. Does nothing to null. */
void gm_block_release(gm_block *);
