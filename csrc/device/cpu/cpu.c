/* The cpu device. It only holds memory, whose handles are addresses; NumPy does the arithmetic. */
#include <stdlib.h>
#include <string.h>

#include "base/pages.h"
#include "device/cpu/loops.h"
#include "kernels/sources.h"

/* malloc maps a large block afresh each time, and its page faults cost as much as an operation on
 * it. So the last few are kept, in a state that lets the system take their pages back. */
enum { SPARES = 2 };
static struct {
    void *memory;
    int64_t nbytes;
} spares[SPARES];

static gm_status cpu_alloc(gm_device *device, void **handle, int64_t nbytes)
{
    for (int i = 0; i < SPARES; i++) {
        if (spares[i].nbytes == nbytes) {
            *handle = spares[i].memory;
            spares[i].memory = nullptr;
            spares[i].nbytes = 0;
            return GM_OK;
        }
    }
    if (!(*handle = malloc((size_t)nbytes)))
        return gm_fail_host_memory();
    gm_pages_advise(*handle, nbytes);
    return GM_OK;
}

static void cpu_release(gm_device *device, void *handle, int64_t nbytes)
{
    static int turn;
    if (nbytes >= GM_MAPPED_BYTES && gm_pages_offer(handle, nbytes)) {
        turn = spares[turn].memory ? (turn + 1) % SPARES : turn;
        void *displaced = spares[turn].memory;
        spares[turn].memory = handle;
        spares[turn].nbytes = nbytes;
        handle = displaced;
    }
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
