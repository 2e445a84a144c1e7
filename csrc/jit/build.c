/* Compiling, through the disk cache. */
#include "jit/build.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/host.h"
#include "base/workers.h"
#include "device/profile.h"
#include "jit/disk_cache.h"

struct gm_build {
    gm_device *device;
    gm_text source, binary;
    const char *name;
    atomic_bool is_ready;
};

static atomic_int running;

void gm_build_write_first_line(gm_text *source, const gm_device *device)
{
    gm_text_printf(source, "// %s, %s\n", device->model, device->driver);
}

/* Needs no lock. Leaves the binary empty if it fails. */
static gm_status compile(gm_text *binary, gm_device *device, const gm_unit *unit,
                         const gm_text *identity)
{
    gm_status status = device->ops->compile(device, binary, unit);
    if (status)
        gm_text_release(binary);
    else
        gm_disk_cache_write(identity, binary);
    return status;
}

static gm_status compile_here(gm_text *binary, gm_device *device, const gm_unit *unit,
                              const gm_text *identity, const char *label)
{
    gm_status status;
    GM_PROFILED(device, compile, label, 0,
                GM_UNLOCKED(status = compile(binary, device, unit, identity)));
    return status;
}

static gm_status count_compile(gm_device *device)
{
    if (device->ops->open_compiler)
        GM_TRY(device->ops->open_compiler(device));
    gm_stats.compiles++;
    return GM_OK;
}

gm_status gm_build_module(gm_text *binary, gm_device *device, const gm_unit *unit)
{
    gm_text identity = {};
    gm_build_write_first_line(&identity, device);
    const char *const *lists[] = {unit->options, unit->names};
    for (int i = 0; i < GM_COUNT(lists); i++)
        for (const char *const *line = lists[i]; *line; line++)
            gm_text_printf(&identity, "// %d %s\n", i, *line);
    gm_text_append(&identity, unit->text);
    gm_status status = identity.failed ? gm_fail_host_memory() : GM_OK;
    if (!status && !gm_disk_cache_read(binary, &identity) && !(status = count_compile(device)))
        status = compile_here(binary, device, unit, &identity, "module");
    gm_text_release(&identity);
    return status;
}

static void *compile_apart(void *job)
{
    gm_build *build = job;
    (void)compile(&build->binary, build->device, &(gm_unit){build->source.data}, &build->source);
    atomic_store(&build->is_ready, true);
    atomic_fetch_sub(&running, 1);
    return nullptr;
}

static void forget_threads()
{
    atomic_store(&running, 0);
}

static bool hand_over(gm_build *build)
{
    static int cores;
    if (!cores) {
        cores = gm_workers_cores();
        pthread_atfork(nullptr, nullptr, forget_threads);
    }
    /* With every other core busy, this thread may as well compile too. */
    if (atomic_fetch_add(&running, 1) < cores - 1 && gm_workers_spawn(compile_apart, build))
        return true;
    atomic_fetch_sub(&running, 1);
    return false;
}

static void destroy(gm_build *build)
{
    gm_text_release(&build->source);
    gm_text_release(&build->binary);
    free(build);
}

/* If another thread's compile failed, this one repeats it, and so gets the message. */
static gm_status load(gm_build *build, gm_kernel *kernel)
{
    gm_device *device = build->device;
    if (!build->binary.length)
        GM_TRY(compile_here(&build->binary, device, &(gm_unit){build->source.data}, &build->source,
                            build->name + strlen("gm_")));
    gm_status status;
    GM_UNLOCKED(status = device->ops->load(device, kernel, &build->binary, build->name));
    return status;
}

gm_status gm_build_start(gm_build **pending, gm_kernel *kernel, gm_device *device, gm_text *source,
                         const char *name, bool may_return_early)
{
    gm_build *build = source->failed ? nullptr : malloc(sizeof *build);
    if (!build) {
        gm_text_release(source);
        return gm_fail_host_memory();
    }
    *build = (gm_build){device, *source, .name = name};
    gm_status status = GM_OK;
    if (!gm_disk_cache_read(&build->binary, &build->source) || load(build, kernel)) {
        gm_text_release(&build->binary);
        if (!(status = count_compile(device)) && may_return_early && hand_over(build)) {
            *pending = build;
            return GM_OK;
        }
        status = status ? status : load(build, kernel);
    }
    destroy(build);
    return status;
}

bool gm_build_is_ready(const gm_build *build)
{
    return atomic_load(&build->is_ready);
}

static void pause_briefly()
{
    nanosleep(&(struct timespec){0, 200000}, nullptr);
}

gm_status gm_build_finish(gm_build *build, gm_kernel *kernel)
{
    GM_UNLOCKED(while (!gm_build_is_ready(build)) pause_briefly());
    GM_TRY(load(build, kernel));
    destroy(build);
    return GM_OK;
}

void gm_build_wait_for_all()
{
    while (atomic_load(&running))
        pause_briefly();
}
