/* The caching allocator. Blocks are never split, so there is no fragmentation to manage. */
#include "memory/pool.h"

#include <stdlib.h>

#include "base/host.h"
#include "base/pages.h"

/* From here on blocks are whole GPU pages, rather than the largest size of their bin. */
static const int64_t large_bytes = 16 * GM_MIB, page_bytes = 2 * GM_MIB;

/* Eight bins to each power of two. */
static int bin_of(int64_t nbytes)
{
    int shift = (int)gm_max(gm_ceil_log2(nbytes) - 4, 0);
    return 8 * shift + (int)((nbytes - 1) >> shift) - 8;
}

static int64_t block_size(const gm_pool *pool, int64_t nbytes)
{
    if (!pool->caches)
        return gm_max(nbytes, 16);
    int64_t step = nbytes > large_bytes ? page_bytes : gm_max(gm_ceil_pow2(nbytes) / 16, 512);
    return (gm_max(nbytes, 1) + step - 1) & -step;
}

static void reclaim(gm_block *block)
{
    gm_device *device = block->pool->device;
    if (block->is_on_other_stream)
        GM_UNLOCKED(device->ops->wait_for_streams(device));
    block->is_on_other_stream = false;
}

static gm_block *take_cached(gm_pool *pool, int64_t nbytes)
{
    int first = bin_of(nbytes);
    for (int bin = first; bin <= first + (nbytes > large_bytes); bin++) {
        for (gm_block **link = &pool->bins[bin]; *link; link = &(*link)->next) {
            gm_block *block = *link;
            /* A roomier block must not turn a job that fits the limit into one that does not. */
            if (block->nbytes == nbytes ||
                (block->nbytes > nbytes &&
                 pool->used + 2 * block->nbytes < gm_pool_capacity(pool) / 2)) {
                *link = block->next;
                pool->cached -= block->nbytes;
                reclaim(block);
                return block;
            }
        }
    }
    return nullptr;
}

static void destroy(gm_block *block)
{
    if (block->give_back)
        block->give_back(block->lender);
    else
        block->pool->allocator.release(block->pool->device, block->handle, block->nbytes);
    free(block);
}

static gm_status settle(const gm_pool *pool)
{
    return pool->settle ? pool->settle(pool->owner) : GM_OK;
}

gm_status gm_pool_trim(gm_pool *pool)
{
    GM_TRY(settle(pool));
    for (int bin = 0; pool->cached && bin < GM_POOL_BINS; bin++) {
        for (gm_block *block; (block = pool->bins[bin]);) {
            pool->bins[bin] = block->next;
            pool->cached -= block->nbytes;
            reclaim(block);
            destroy(block);
        }
    }
    pool->peak = pool->used;
    return GM_OK;
}

gm_status gm_pool_measure(gm_pool *pool)
{
    int64_t free_bytes, total_bytes;
    GM_TRY(pool->device->ops->memory(pool->device, &free_bytes, &total_bytes));
    pool->available = free_bytes + pool->used + pool->cached;
    return GM_OK;
}

static gm_status refuse(gm_pool *pool, int64_t nbytes)
{
    gm_device *device = pool->device;
    gm_phrase wanted = gm_describe_bytes(nbytes), used = gm_describe_bytes(pool->used);
    if (nbytes > pool->limit - pool->used)
        return gm_fail(GM_ERR_MEMORY, "cannot allocate %s on %s: %s is in use and the limit is %s",
                       wanted.text, device->label, used.text, gm_describe_bytes(pool->limit).text);
    if (nbytes > device->max_alloc_bytes)
        return gm_fail(GM_ERR_MEMORY, "cannot allocate %s on %s: its largest allocation is %s",
                       wanted.text, device->label, gm_describe_bytes(device->max_alloc_bytes).text);
    int64_t free_bytes, total_bytes;
    GM_TRY(device->ops->memory(device, &free_bytes, &total_bytes));
    return gm_fail(GM_ERR_MEMORY, "cannot allocate %s on %s: gpumat uses %s, and %s of %s is free",
                   wanted.text, device->label, used.text, gm_describe_bytes(free_bytes).text,
                   gm_describe_bytes(total_bytes).text);
}

static gm_status take_fresh(gm_block **out, gm_pool *pool, int64_t nbytes)
{
    if (nbytes > pool->limit - pool->used || nbytes > pool->device->max_alloc_bytes)
        return refuse(pool, nbytes);
    /* A program whose sizes keep changing must not fill the device with blocks it cannot reuse. */
    if (nbytes > pool->limit - pool->used - pool->cached || pool->cached > 4 * pool->peak + GM_GIB)
        GM_TRY(gm_pool_trim(pool));

    void *handle;
    gm_status status = pool->allocator.alloc(pool->device, &handle, nbytes);
    if (status == GM_ERR_MEMORY && pool->cached) {
        GM_TRY(gm_pool_trim(pool));
        status = pool->allocator.alloc(pool->device, &handle, nbytes);
    }
    if (status)
        return status == GM_ERR_MEMORY ? refuse(pool, nbytes) : status;

    gm_block *block = malloc(sizeof *block);
    if (!block) {
        pool->allocator.release(pool->device, handle, nbytes);
        return gm_fail_host_memory();
    }
    *block = (gm_block){.handle = handle, .nbytes = nbytes, .pool = pool};
    *out = block;
    return GM_OK;
}

static gm_status poison(const gm_block *block)
{
    gm_device *device = block->pool->device;
    GM_TRY(settle(block->pool));
    return device->ops->set_all_bits(device, block->handle, block->nbytes);
}

static gm_status count_down(gm_pool *pool)
{
    bool fails = pool->failing == 1;
    pool->failing -= pool->failing > 0;
    return fails ? gm_fail(GM_ERR_MEMORY, "a test made this allocation fail") : GM_OK;
}

gm_status gm_pool_alloc(gm_block **out, gm_pool *pool, int64_t nbytes)
{
    GM_TRY(count_down(pool));
    nbytes = block_size(pool, nbytes);
    gm_block *block = pool->caches ? take_cached(pool, nbytes) : nullptr;
    if (!block) {
        if (pool->caches && nbytes > large_bytes)
            GM_TRY(gm_pool_measure(pool)); /* other programs come and go */
        GM_TRY(take_fresh(&block, pool, nbytes));
    }
    block->references = 1;
    pool->used += block->nbytes;
    pool->peak = gm_max(pool->peak, pool->used);
    gm_status status = pool->poisons ? poison(block) : GM_OK;
    if (status)
        gm_block_release(block);
    else
        *out = block;
    return status;
}

gm_status gm_pool_borrow(gm_block **out, gm_pool *pool, void *handle, int64_t nbytes,
                         void (*give_back)(void *lender), void *lender)
{
    GM_TRY(count_down(pool));
    if (nbytes && nbytes > pool->limit - pool->used)
        return refuse(pool, nbytes);
    if (!(*out = malloc(sizeof **out)))
        return gm_fail_host_memory();
    **out =
        (gm_block){handle, nbytes, pool, .references = 1, .give_back = give_back, .lender = lender};
    pool->used += nbytes;
    return GM_OK;
}

void gm_block_release(gm_block *block)
{
    if (!block || --block->references)
        return;
    gm_pool *pool = block->pool;
    pool->used -= block->nbytes;
    if (!pool->caches || block->give_back) {
        destroy(block);
        return;
    }
    gm_block **bin = &pool->bins[bin_of(block->nbytes)];
    block->next = *bin;
    *bin = block;
    pool->cached += block->nbytes;
}

gm_status gm_pool_init_device(gm_pool *pool, gm_device *device)
{
    /* The host's own allocator already caches, and gives back what other programs need. */
    *pool = (gm_pool){.device = device,
                      .allocator = {device->ops->alloc, device->ops->release},
                      .caches = gm_device_runs_kernels(device),
                      .limit = INT64_MAX};
    return gm_pool_measure(pool);
}

static gm_status alloc_host(gm_device *device, void **handle, int64_t nbytes)
{
    if (!(*handle = gm_pages_alloc(nbytes)))
        return gm_fail_host_memory();
    if (!device->ops->pin || !device->ops->pin(device, *handle, nbytes))
        return GM_OK;
    gm_pages_release(*handle, nbytes);
    return gm_fail_host_memory();
}

static void release_host(gm_device *device, void *handle, int64_t nbytes)
{
    if (device->ops->unpin)
        device->ops->unpin(device, handle);
    gm_pages_release(handle, nbytes);
}

void gm_pool_init_host(gm_pool *pool, gm_device *device)
{
    /* Pinned pages cannot be swapped out, so they get only a small share of the machine. */
    int64_t free_bytes, total_bytes;
    gm_host_memory(&free_bytes, &total_bytes);
    *pool = (gm_pool){.device = device,
                      .allocator = {alloc_host, release_host},
                      .caches = true,
                      .limit = gm_min(total_bytes / 8, 4 * GM_GIB),
                      .available = INT64_MAX};
}
