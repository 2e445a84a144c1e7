/* Finding devices by name, and keeping a forked child away from its parent's drivers. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "device/device.h"

static gm_backend *const backends[] = {&gm_cuda_backend, &gm_opencl_backend, &gm_cpu_backend};

static void mark_forked()
{
    for (int i = 0; i < GM_COUNT(backends); i++)
        backends[i]->forked = backends[i]->started && !backends[i]->survives_fork;
}

gm_status gm_backend_check(const gm_backend *backend)
{
    if (!backend->forked)
        return GM_OK;
    return gm_fail(GM_ERR_RUNTIME,
                   "%s cannot be used in a process that was forked after its driver started; "
                   "start workers with multiprocessing's 'spawn' or 'forkserver' method",
                   backend->name);
}

static gm_status start_backend(gm_backend **out, int *count, const char *name)
{
    for (int i = 0; i < GM_COUNT(backends); i++) {
        gm_backend *backend = backends[i];
        if (strcmp(backend->name, name) != 0)
            continue;
        GM_TRY(gm_backend_check(backend));
        GM_TRY(backend->count(count));
        if (!backend->started)
            pthread_atfork(nullptr, nullptr, mark_forked);
        backend->started = true;
        *out = backend;
        return GM_OK;
    }
    return gm_fail(GM_ERR_VALUE, "unknown device '%.100s': expected cuda, opencl or cpu", name);
}

gm_status gm_device_count(int *out, const char *name)
{
    gm_backend *backend;
    return start_backend(&backend, out, name);
}

gm_status gm_device_open(gm_device **out, const char *name, int index)
{
    gm_backend *backend;
    int count;
    GM_TRY(start_backend(&backend, &count, name));
    if (index < 0 || index >= count)
        return gm_fail(GM_ERR_RUNTIME, "there is no %s:%d; this machine has %d %s device(s)", name,
                       index, count, name);
    GM_TRY(backend->open(out, index));
    gm_device *device = *out;
    device->backend = backend;
    device->index = index;
    if (!device->label[0])
        snprintf(device->label, sizeof device->label, "%s:%d", name, index);
    return GM_OK;
}
