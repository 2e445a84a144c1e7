/* Finding, compiling and launching kernels. */
#include "jit/kernels.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "jit/disk_cache.h"
#include "kernels/sources.h"

typedef struct gm_kernel_entry {
    gm_kernel kernel;
    struct gm_kernel_entry *next;
    const gm_recipe *recipe;
    char label[80];
    size_t key_bytes;
    char key[]; /* aligned for any key */
} entry;

/* A program starts with a budget of optional kernels, and earns one more every
 * `seconds_per_compile`: with a typical compile, a twentieth of its time. */
static const double default_budget = 32, typical_compile_seconds = 0.05, seconds_per_compile = 1;

void gm_kernels_init(gm_kernels *kernels, gm_device *device)
{
    const char *budget = getenv("GPUMAT_COMPILE_BUDGET");
    kernels->device = device;
    kernels->free_compiles = budget && *budget ? strtod(budget, NULL) : default_budget;
}

void gm_define(gm_text *source, const char *name, int64_t value)
{
    gm_text_printf(source, "#define %s %lld\n", name, (long long)value);
}

static const entry *find(const gm_kernels *kernels, const gm_variant *variant, uint64_t hash)
{
    for (entry *found = kernels->buckets[hash % GM_KERNEL_BUCKETS]; found; found = found->next)
        if (found->recipe == variant->recipe && found->key_bytes == variant->key_bytes &&
            !memcmp(found->key, variant->key, variant->key_bytes))
            return found;
    return NULL;
}

/* The first line of an identity ties a cached binary to the device and driver that it is for. */
static void begin_identity(gm_text *identity, const gm_device *device)
{
    gm_text_printf(identity, "// %s, %s\n", device->model, device->driver);
}

static gm_status compile(gm_text *binary, gm_device *device, const gm_unit *unit,
                         const gm_text *identity, const char *label)
{
    gm_status status;
    GM_PROFILED(device, compile, label, 0, status = device->ops->compile(device, binary, unit));
    GM_TRY(status);
    gm_stats.compiles++;
    GM_UNLOCKED(gm_disk_cache_write(identity, binary));
    return GM_OK;
}

gm_status gm_kernels_compile(gm_text *binary, gm_kernels *kernels, const gm_unit *unit)
{
    gm_text identity = {0};
    begin_identity(&identity, kernels->device);
    const char *const *lists[] = {unit->options, unit->names};
    for (int i = 0; i < GM_COUNT(lists); i++)
        for (const char *const *line = lists[i]; *line; line++)
            gm_text_printf(&identity, "// %d %s\n", i, *line);
    gm_text_append(&identity, unit->text);
    gm_status status = identity.failed ? gm_fail_host_memory()
                       : gm_disk_cache_read(binary, &identity)
                           ? GM_OK
                           : compile(binary, kernels->device, unit, &identity, "module");
    gm_text_release(&identity);
    return status;
}

static gm_status load(gm_kernel *kernel, gm_device *device, const gm_text *source, const char *name)
{
    gm_text binary = {0};
    bool cached;
    GM_UNLOCKED(cached = gm_disk_cache_read(&binary, source) &&
                         !device->ops->load(device, kernel, &binary, name));
    gm_text_release(&binary);
    if (cached)
        return GM_OK;

    gm_status status =
        compile(&binary, device, &(gm_unit){source->data}, source, name + strlen("gm_"));
    if (!status)
        GM_UNLOCKED(status = device->ops->load(device, kernel, &binary, name));
    gm_text_release(&binary);
    return status;
}

static void write_label(entry *made)
{
    gm_text label = {0};
    if (made->recipe->label)
        made->recipe->label(&label, made->key);
    snprintf(made->label, sizeof made->label, "%s",
             label.data ? label.data : made->recipe->name + strlen("gm_"));
    gm_text_release(&label);
}

static gm_status build(const entry **out, gm_kernels *kernels, const gm_variant *variant,
                       uint64_t hash)
{
    gm_device *device = kernels->device;
    gm_text source = {0};
    begin_identity(&source, device);
    gm_define(&source, "ON_CPU", !device->is_gpu);
    gm_text_append(&source, device->ops->prelude);
    gm_text_append(&source, gm_source_types);
    variant->recipe->write(&source, variant->key);

    gm_kernel kernel = {.shared_bytes = variant->recipe->shared_bytes};
    gm_status status = source.failed ? gm_fail_host_memory()
                                     : load(&kernel, device, &source, variant->recipe->name);
    gm_text_release(&source);
    GM_TRY(status);

    entry **bucket = &kernels->buckets[hash % GM_KERNEL_BUCKETS];
    entry *made = malloc(sizeof *made + variant->key_bytes);
    if (!made)
        return gm_fail_host_memory();
    *made = (entry){kernel, *bucket, variant->recipe, .key_bytes = variant->key_bytes};
    memcpy(made->key, variant->key, variant->key_bytes);
    write_label(made);
    *out = *bucket = made;
    return GM_OK;
}

static gm_status start(gm_kernels *kernels, const entry *kernel, const gm_launch *launch)
{
    if (launch->groups > INT32_MAX)
        return gm_fail(GM_ERR_VALUE, "the operation is too large: it needs %lld groups of threads",
                       (long long)launch->groups);
    gm_device *device = kernels->device;
    gm_status status;
    GM_LAUNCH(kernels, kernel->label,
              status = device->ops->launch(device, &kernel->kernel, launch));
    return status;
}

gm_status gm_kernels_run(gm_kernels *kernels, const gm_variant *variant, const gm_launch *launch)
{
    uint64_t hash = gm_hash(variant->key, variant->key_bytes);
    const entry *kernel = find(kernels, variant, hash);
    if (!kernel)
        GM_TRY(build(&kernel, kernels, variant, hash));
    return start(kernels, kernel, launch);
}

static gm_status build_if_worthwhile(const entry **out, gm_kernels *kernels,
                                     const gm_variant *variant, uint64_t hash, double lost_seconds)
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
    const entry *kernel = find(kernels, variant, hash);
    if (!kernel)
        GM_TRY(build_if_worthwhile(&kernel, kernels, variant, hash, lost_seconds));
    return start(kernels, kernel, launch);
}
