/* Compiling kernel source with NVRTC, which is loaded only when a kernel is in no cache. */
#include <stdio.h>

#include "base/host.h"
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

static gm_status build(gm_text *binary, nvrtcProgram program, const target *target)
{
    int major, minor;
    GM_TRY(check(nvrtc.nvrtcVersion(&major, &minor)));
    /* Contraction is off because it would make a result's bits depend on what was fused. */
    const char *options[] = {target->option,
                             "--fmad=false",
                             "-w",
                             /* from 12.9: */ "-minimal",
                             "--no-cache",
                             "--modify-stack-limit=false"};
    int count = major > 12 || minor >= 9 ? GM_COUNT(options) : 3;

    if (nvrtc.nvrtcCompileProgram(program, count, options)) {
        gm_text log = {0};
        if (!fetch(&log, program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog))
            gm_set_message("NVRTC could not compile a kernel:\n%s", log.data);
        gm_text_release(&log);
        return GM_ERR_RUNTIME;
    }
    if (target->is_ptx)
        return fetch(binary, program, nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX);
    return fetch(binary, program, nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN);
}

gm_status gm_cuda_compile(gm_device *device, gm_text *binary, const char *source)
{
    const gm_cuda *cuda = (gm_cuda *)device;
    if (!nvrtc.nvrtcVersion)
        GM_TRY(GM_CUDA_LOAD(&nvrtc, cuda, "nvrtc", GM_NVRTC_FUNCTIONS));
    target target;
    GM_TRY(choose_target(&target, cuda));
    nvrtcProgram program;
    GM_TRY(check(nvrtc.nvrtcCreateProgram(&program, source, "gpumat.cu", 0, NULL, NULL)));
    gm_status status;
    GM_UNLOCKED(status = build(binary, program, &target));
    nvrtc.nvrtcDestroyProgram(&program);
    return status;
}
