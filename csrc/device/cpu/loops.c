/* Users' kernels on the cpu device: shared objects that the system's C compiler has built. */
#include "device/cpu/loops.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/host.h"
#include "base/library.h"
#include "base/workers.h"

gm_status gm_cpu_compile(gm_device *device, gm_text *binary, const gm_unit *unit)
{
    return gm_host.compile_c(binary, unit->text);
}

gm_status gm_cpu_load(gm_device *device, gm_kernel *kernel, const gm_text *binary, const char *name)
{
    /* The loader takes only files, and tells them apart by name. */
    const char *folder = getenv("TMPDIR");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/gpumat-XXXXXX", folder && *folder ? folder : "/tmp");
    int file = mkstemp(path);
    bool is_written =
        file >= 0 && write(file, binary->data, binary->length) == (ssize_t)binary->length;
    gm_status status =
        is_written
            ? gm_library_load((void *)&kernel->function, path, (const char *const[]){name, nullptr})
            : gm_fail(GM_ERR_RUNTIME, "cannot write %s: %s", path, strerror(errno));
    if (file >= 0) {
        close(file);
        unlink(path);
    }
    return status;
}

typedef struct {
    void (*entry)(void *const *handles, const void *params, int64_t group);
    const gm_launch *launch;
    int64_t first;
} batch;

static void run_group(void *job, int64_t piece)
{
    const batch *groups = job;
    groups->entry(groups->launch->handles, groups->launch->params, groups->first + piece);
}

/* In batches, which grow until one takes about as long as Ctrl-C may be kept waiting. */
static gm_status run(batch *groups)
{
    const gm_launch *launch = groups->launch;
    for (int64_t size = 64; groups->first < launch->groups;) {
        GM_TRY(gm_check_interrupt());
        int64_t count = gm_min(size, launch->groups - groups->first);
        double began = gm_now();
        for (int64_t i = 0; launch->threads == 1 && i < count; i++)
            run_group(groups, i);
        if (launch->threads > 1)
            gm_workers_run_on_all_cores(run_group, groups, count);
        groups->first += count;
        size *= gm_now() - began < 0.02 ? 4 : 1;
    }
    return GM_OK;
}

gm_status gm_cpu_launch(gm_device *device, const gm_kernel *kernel, const gm_launch *launch)
{
    batch groups = {(void (*)(void *const *, const void *, int64_t))kernel->function, launch, 0};
    gm_status status;
    GM_UNLOCKED(status = run(&groups); fflush(stdout)); /* for the body's printf */
    return status;
}
