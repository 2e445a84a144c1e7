/* Opening a context, and holding it. */
#include "array/context.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "array/buffer.h"

static gm_status settle(void *context)
{
    return gm_kernels_settle(&((gm_context *)context)->kernels);
}

static gm_status start(gm_context *context, const char *backend, int index)
{
    GM_TRY(gm_device_open(&context->device, backend, index));
    const char *eager = getenv("GPUMAT_EAGER");
    context->is_eager = eager && *eager && strcmp(eager, "0") != 0;
    context->runs_kernels = gm_device_runs_kernels(context->device);
    pthread_mutex_init(&context->lock, nullptr);
    gm_list_init(&context->pending);
    context->staging[GM_QUEUE_SIDE].first_fence = GM_SLOTS;
    gm_kernels_init(&context->kernels, context->device);
    gm_pool_init_host(&context->results, context->device);

    GM_TRY(gm_context_enter(context));
    gm_status status = gm_pool_init_device(&context->memory, context->device);
    context->memory.settle = settle;
    context->memory.owner = context;
    gm_context_leave(context);
    return status;
}

gm_status gm_context_open(gm_context **out, const char *backend, int index)
{
    gm_context *context = calloc(1, sizeof *context);
    if (!context)
        return gm_fail_host_memory();
    gm_status status = start(context, backend, index);
    if (status)
        free(context);
    else
        *out = context;
    return status;
}

static gm_status wait_for_lock(pthread_mutex_t *lock)
{
    for (;;) {
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_nsec += 50000000;
        until = (struct timespec){until.tv_sec + until.tv_nsec / 1000000000,
                                  until.tv_nsec % 1000000000};
        if (!pthread_mutex_timedlock(lock, &until))
            return GM_OK;
        GM_TRY(gm_check_interrupt());
    }
}

gm_status gm_context_enter(gm_context *context)
{
    gm_device *device = context->device;
    if (!context->runs_kernels)
        return GM_OK;
    GM_TRY(gm_backend_check(device->backend));
    if (pthread_mutex_trylock(&context->lock)) {
        if (context->is_held && pthread_equal(context->holder, pthread_self()))
            return gm_fail(GM_ERR_RUNTIME,
                           "a finalizer or signal handler used %s in the middle of a call to it",
                           device->label);
        gm_status waited;
        GM_UNLOCKED(waited = wait_for_lock(&context->lock));
        GM_TRY(waited);
    }
    gm_status status = device->ops->enter ? device->ops->enter(device) : GM_OK;
    if (status) {
        pthread_mutex_unlock(&context->lock);
        return status;
    }
    context->holder = pthread_self();
    context->is_held = true;
    return GM_OK;
}

void gm_context_leave(gm_context *context)
{
    if (!context->runs_kernels)
        return;
    context->is_held = false;
    for (gm_buffer *orphan; (orphan = context->orphans);) {
        context->orphans = orphan->next_orphan;
        gm_buffer_release(orphan);
    }
    if (context->device->ops->leave)
        context->device->ops->leave(context->device);
    pthread_mutex_unlock(&context->lock);
}

gm_status gm_context_wait(gm_context *context)
{
    if (!context->runs_kernels)
        return GM_OK;
    GM_TRY(gm_kernels_settle(&context->kernels));
    gm_status status;
    gm_stats.syncs++;
    GM_PROFILED(context->device, wait, "synchronize", 0,
                GM_UNLOCKED(status = gm_device_wait(context->device)));
    context->kernels.is_busy &= status != GM_OK;
    return status;
}

gm_status gm_context_check_dtype(const gm_context *context, gm_dtype dtype)
{
    if (context->device->has_float64 || !gm_needs_float64(dtype))
        return GM_OK;
    return gm_fail(GM_ERR_TYPE, "%s (%s) has no double precision, so it cannot work with %s",
                   context->device->label, context->device->model, gm_dtypes[dtype].name);
}

gm_status gm_context_release_memory(gm_context *context)
{
    GM_TRY(gm_context_wait(context));
    GM_TRY(gm_pool_trim(&context->memory));
    return gm_pool_trim(&context->results);
}
