/* The cpu device. It only holds memory, whose handles are addresses; NumPy does the arithmetic. */
#include <stdlib.h>
#include <string.h>

#include "base/pages.h"
#include "device/cpu/loops.h"
#include "kernels/sources.h"

static gm_status cpu_alloc(gm_device *device, void **handle, int64_t nbytes)
{
    if (!(*handle = malloc((size_t)nbytes)))
        return gm_fail_host_memory();
    gm_pages_advise(*handle, nbytes);
    return GM_OK;
}

static void cpu_release(gm_device *device, void *handle, int64_t nbytes)
{
    free(handle);
}

static gm_status cpu_memory(gm_device *device, int64_t *free_bytes, int64_t *total_bytes)
{
    gm_host_memory(free_bytes, total_bytes);
    return GM_OK;
}

static gm_status cpu_set_all_bits(gm_device *device, void *handle, int64_t nbytes)
{
    memset(handle, 0xff, (size_t)nbytes);
    return GM_OK;
}

static gm_status cpu_count(int *devices)
{
    *devices = 1;
    return GM_OK;
}

static gm_status cpu_open(gm_device **out, int index)
{
    static const gm_device_ops ops = {.alloc = cpu_alloc,
                                      .release = cpu_release,
                                      .memory = cpu_memory,
                                      .set_all_bits = cpu_set_all_bits,
                                      .prelude = gm_source_prelude_cpu,
                                      .compile = gm_cpu_compile,
                                      .load = gm_cpu_load,
                                      .launch = gm_cpu_launch};
    static gm_device cpu = {.ops = &ops,
                            .label = "cpu",
                            .model = "the host, through NumPy",
                            .max_alloc_bytes = INT64_MAX,
                            .has_float64 = true};
    *out = &cpu;
    return GM_OK;
}

gm_backend gm_cpu_backend = {
    .name = "cpu", .count = cpu_count, .open = cpu_open, .survives_fork = true};
