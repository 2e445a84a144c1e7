/* Compiling kernel source with NVRTC, which is loaded only when a kernel is in no cache. */
#include <stdio.h>
#include <string.h>

#include "device/cuda/cuda.h"

GM_NVRTC_TYPES(GM_DECLARE_TYPE)

static struct {
    GM_NVRTC_FUNCTIONS(GM_SYMBOL_FIELD)
} nvrtc;

static gm_status check(nvrtcResult result)
{
    return result ? gm_fail(GM_ERR_RUNTIME, "NVRTC: %s", nvrtc.nvrtcGetErrorString(result)) : GM_OK;
}

typedef struct {
    char option[32];
    bool is_ptx;
} target;

/* Machine code runs on any driver of the same major version. For a GPU that NVRTC does not know,
 * the driver compiles PTX written for the newest one before it. */
static gm_status choose_target(target *out, const gm_cuda *cuda)
{
    int known[256], count, best = 0;
    GM_TRY(check(nvrtc.nvrtcGetNumSupportedArchs(&count)));
    GM_TRY(check(nvrtc.nvrtcGetSupportedArchs(known)));
    for (int i = 0; i < count && known[i] <= cuda->architecture; i++)
        best = known[i];
    if (!best)
        return gm_fail(GM_ERR_RUNTIME,
                       "the installed NVRTC no longer supports the %s (sm_%d); "
                       "in an environment without CUDA 13, run: pip install 'gpumat[cuda12]'",
                       cuda->base.model, cuda->architecture);
    out->is_ptx = best != cuda->architecture;
    snprintf(out->option, sizeof out->option, "-arch=%s_%d%s", out->is_ptx ? "compute" : "sm", best,
             cuda->base.has_wgmma ? "a" : "");
    return GM_OK;
}

typedef nvrtcResult (*size_getter)(nvrtcProgram, size_t *);
typedef nvrtcResult (*data_getter)(nvrtcProgram, char *);

static gm_status fetch(gm_text *out, nvrtcProgram program, size_getter size, data_getter data)
{
    size_t nbytes;
    GM_TRY(check(size(program, &nbytes)));
    char *room = gm_text_extend(out, nbytes);
    return room ? check(data(program, room)) : gm_fail_host_memory();
}

static gm_status run_compiler(nvrtcProgram program, const target *target, const char *const *given)
{
    /* Contraction is off because it would make a result's bits depend on what was fused. */
    static const char *const ours[] = {"--fmad=false", "-w", "-default-device", nullptr};
    int major, minor, count = 0, given_count = 0;
    GM_TRY(check(nvrtc.nvrtcVersion(&major, &minor)));
    const char *const *chosen = given ? given : ours;
    while (chosen[given_count])
        given_count++;
    const char *options[given_count + 4];
    options[count++] = target->option;
    if (major > 12 || minor >= 9) {
        options[count++] = "--no-cache";
        options[count++] = "--modify-stack-limit=false";
        if (!given)
            options[count++] = "-minimal";
    }
    for (int i = 0; i < given_count; i++)
        options[count++] = chosen[i];

    if (!nvrtc.nvrtcCompileProgram(program, count, options))
        return GM_OK;
    gm_text log = {};
    if (!fetch(&log, program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog))
        gm_set_message("NVRTC could not compile a kernel:\n%s", log.data);
    gm_text_release(&log);
    return GM_ERR_COMPILE;
}

static gm_status fetch_image(gm_text *image, nvrtcProgram program, const target *target)
{
    if (target->is_ptx)
        return fetch(image, program, nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX);
    return fetch(image, program, nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN);
}

static gm_status finish_module(gm_text *binary, const gm_cuda *cuda, nvrtcProgram program,
                               const target *target, const gm_unit *unit)
{
    for (const char *const *name = unit->names; *name; name++) {
        const char *symbol;
        GM_TRY(check(nvrtc.nvrtcGetLoweredName(program, *name, &symbol)));
        gm_text_printf(binary, "%s\n", symbol);
    }
    gm_text_printf(binary, "%c", 0);
    bool is_relocatable = false;
    for (const char *const *option = unit->options; *option; option++)
        is_relocatable |= !strcmp(*option, "-rdc=true");
    if (!is_relocatable)
        return fetch_image(binary, program, target);
    gm_text image = {};
    gm_status status = fetch_image(&image, program, target);
    if (!status)
        status = gm_cuda_link(binary, cuda, &image, target->is_ptx);
    gm_text_release(&image);
    return status;
}

static gm_status build(gm_text *binary, const gm_cuda *cuda, nvrtcProgram program,
                       const gm_unit *unit)
{
    target target;
    GM_TRY(choose_target(&target, cuda));
    for (const char *const *name = unit->names; name && *name; name++)
        GM_TRY(check(nvrtc.nvrtcAddNameExpression(program, *name)));
    GM_TRY(run_compiler(program, &target, unit->options));
    return unit->names ? finish_module(binary, cuda, program, &target, unit)
                       : fetch_image(binary, program, &target);
}

gm_status gm_cuda_open_compiler(gm_device *device)
{
    const gm_cuda *cuda = (gm_cuda *)device;
    if (!nvrtc.nvrtcVersion)
        GM_TRY(GM_CUDA_LOAD(&nvrtc, cuda, "nvrtc", GM_NVRTC_FUNCTIONS));
    return choose_target(&(target){}, cuda);
}

gm_status gm_cuda_compile(gm_device *device, gm_text *binary, const gm_unit *unit)
{
    const gm_cuda *cuda = (gm_cuda *)device;
    nvrtcProgram program;
    GM_TRY(check(nvrtc.nvrtcCreateProgram(&program, unit->text, "gpumat.cu", 0, nullptr, nullptr)));
    gm_status status = build(binary, cuda, program, unit);
    nvrtc.nvrtcDestroyProgram(&program);
    return status;
}
