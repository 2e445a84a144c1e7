/* Finding and launching kernels. */
#include "jit/kernels.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "jit/build.h"
#include "kernels/sources.h"

typedef struct gm_kernel_entry {
    gm_kernel kernel;
    gm_build *build; /* until the kernel is loaded */
    struct gm_kernel_entry *next;
    const gm_recipe *recipe;
    char label[80];
    size_t key_bytes;
    char key[]; /* aligned for any key */
} entry;

/* A launch that waits for its own compile, or for that of one before it. */
typedef struct gm_waiting_launch {
    struct gm_waiting_launch *next;
    entry *kernel;
    gm_launch launch;
    void *handles[GM_MAX_HANDLES];
    int64_t params[];
} waiting_launch;

enum { LONGEST_BACKLOG = 1 << 14 };

/* A program starts with a budget of optional kernels, and earns one more every
 * `seconds_per_compile`: with a typical compile, a twentieth of its time. */
static const double default_budget = 32, typical_compile_seconds = 0.05, seconds_per_compile = 1;

void gm_kernels_init(gm_kernels *kernels, gm_device *device)
{
    const char *budget = getenv("GPUMAT_COMPILE_BUDGET");
    kernels->device = device;
    kernels->free_compiles = budget && *budget ? strtod(budget, nullptr) : default_budget;
}

void gm_define(gm_text *source, const char *name, int64_t value)
{
    gm_text_printf(source, "#define %s %lld\n", name, (long long)value);
}

static entry *find(const gm_kernels *kernels, const gm_variant *variant, uint64_t hash)
{
    for (entry *found = kernels->buckets[hash % GM_KERNEL_BUCKETS]; found; found = found->next)
        if (found->recipe == variant->recipe && found->key_bytes == variant->key_bytes &&
            !memcmp(found->key, variant->key, variant->key_bytes))
            return found;
    return nullptr;
}

static void write_label(entry *made)
{
    gm_text label = {};
    if (made->recipe->label)
        made->recipe->label(&label, made->key);
    snprintf(made->label, sizeof made->label, "%s",
             label.data ? label.data : made->recipe->name + strlen("gm_"));
    gm_text_release(&label);
}

/* Launches from the backlog: all of it, or with `hurries` as much as needs no waiting. */
static gm_status work_off(gm_kernels *kernels, bool hurries)
{
    for (waiting_launch *first; (first = kernels->backlog);) {
        entry *kernel = first->kernel;
        if (kernel->build && hurries && !gm_build_is_ready(kernel->build))
            break;
        if (kernel->build)
            GM_TRY(gm_build_finish(kernel->build, &kernel->kernel));
        kernel->build = nullptr;
        GM_TRY(kernels->device->ops->launch(kernels->device, &kernel->kernel, &first->launch));
        kernels->backlog = first->next;
        kernels->backlog_length--;
        free(first);
    }
    return GM_OK;
}

gm_status gm_kernels_settle(gm_kernels *kernels)
{
    return work_off(kernels, false);
}

static bool may_postpone(const gm_kernels *kernels)
{
    return !kernels->launches_at_once && !gm_profilers && kernels->backlog_length < LONGEST_BACKLOG;
}

static gm_status postpone(gm_kernels *kernels, entry *kernel, const gm_launch *launch)
{
    waiting_launch *last = malloc(sizeof *last + launch->params_bytes);
    if (!last)
        return gm_fail_host_memory();
    *last = (waiting_launch){nullptr, kernel, *launch};
    last->launch.handles = (void **)memcpy((void *)last->handles, (const void *)launch->handles,
                                           (size_t)launch->handle_count * sizeof(void *));
    last->launch.params = memcpy(last->params, launch->params, launch->params_bytes);
    *(kernels->backlog ? &kernels->backlog_end->next : &kernels->backlog) = last;
    kernels->backlog_end = last;
    kernels->backlog_length++;
    gm_stats.launches++;
    kernels->is_busy = true;
    return GM_OK;
}

static gm_status build(entry **out, gm_kernels *kernels, const gm_variant *variant, uint64_t hash)
{
    gm_device *device = kernels->device;
    const gm_recipe *recipe = variant->recipe;
    entry *made = malloc(sizeof *made + variant->key_bytes);
    if (!made)
        return gm_fail_host_memory();
    *made = (entry){
        {.shared_bytes = recipe->shared_bytes}, .recipe = recipe, .key_bytes = variant->key_bytes};
    memcpy(made->key, variant->key, variant->key_bytes);
    write_label(made);

    gm_text source = {};
    gm_build_write_first_line(&source, device);
    gm_define(&source, "ON_CPU", !device->is_gpu);
    gm_text_append(&source, device->ops->prelude);
    gm_text_append(&source, gm_source_types);
    recipe->write(&source, variant->key);
    gm_status status = gm_build_start(&made->build, &made->kernel, device, &source, recipe->name,
                                      may_postpone(kernels) && !recipe->may_not_compile);
    if (status) {
        free(made);
        return status;
    }
    entry **bucket = &kernels->buckets[hash % GM_KERNEL_BUCKETS];
    made->next = *bucket;
    *out = *bucket = made;
    return GM_OK;
}

static gm_status start(gm_kernels *kernels, entry *kernel, const gm_launch *launch)
{
    if (launch->groups > INT32_MAX)
        return gm_fail(GM_ERR_VALUE, "the operation is too large: it needs %lld groups of threads",
                       (long long)launch->groups);
    if (kernels->backlog)
        GM_TRY(work_off(kernels, may_postpone(kernels)));
    if (kernels->backlog || kernel->build) {
        GM_TRY(postpone(kernels, kernel, launch));
        return may_postpone(kernels) ? GM_OK : gm_kernels_settle(kernels);
    }
    gm_device *device = kernels->device;
    gm_status status;
    GM_LAUNCH(kernels, kernel->label,
              status = device->ops->launch(device, &kernel->kernel, launch));
    return status;
}

gm_status gm_kernels_run(gm_kernels *kernels, const gm_variant *variant, const gm_launch *launch)
{
    uint64_t hash = gm_hash(variant->key, variant->key_bytes);
    entry *kernel = find(kernels, variant, hash);
    if (!kernel)
        GM_TRY(build(&kernel, kernels, variant, hash));
    return start(kernels, kernel, launch);
}

static gm_status build_if_worthwhile(entry **out, gm_kernels *kernels, const gm_variant *variant,
                                     uint64_t hash, double lost_seconds)
{
    double now = gm_now(), owed = fmax(kernels->repaid_at - now, 0);
    if (owed / seconds_per_compile + 1 <= kernels->free_compiles) {
        int64_t compiles = gm_stats.compiles;
        GM_TRY(build(out, kernels, variant, hash));
        /* Loading from disk is about a fiftieth of the work. Time spent here earns nothing. */
        owed += seconds_per_compile * (gm_stats.compiles == compiles ? 0.02 : 1);
        kernels->repaid_at = gm_now() + owed;
        return GM_OK;
    }
    int slot = (int)(hash % GM_WAITING_VARIANTS);
    if (kernels->waiting[slot].hash == hash)
        lost_seconds += kernels->waiting[slot].lost_seconds;
    kernels->waiting[slot].hash = hash;
    kernels->waiting[slot].lost_seconds = lost_seconds;
    return lost_seconds < typical_compile_seconds ? GM_DECLINED
                                                  : build(out, kernels, variant, hash);
}

gm_status gm_kernels_run_if_worthwhile(gm_kernels *kernels, const gm_variant *variant,
                                       const gm_launch *launch, double lost_seconds)
{
    uint64_t hash = gm_hash(variant->key, variant->key_bytes);
    entry *kernel = find(kernels, variant, hash);
    if (!kernel)
        GM_TRY(build_if_worthwhile(&kernel, kernels, variant, hash, lost_seconds));
    return start(kernels, kernel, launch);
}
