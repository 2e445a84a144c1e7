/* Fourier transforms on cuFFT. The latest plans are kept; their scratch memory is the pool's. */
#include <string.h>

#include "device/cuda/cuda.h"

GM_CUFFT_TYPES(GM_DECLARE_TYPE)
GM_CUFFT_CONSTANTS(GM_DECLARE_CONSTANT)

static struct {
    GM_CUFFT_FUNCTIONS(GM_SYMBOL_FIELD)
} cufft;

static gm_status check(cufftResult result)
{
    if (!result)
        return GM_OK;
    return gm_fail(result == CUFFT_ALLOC_FAILED ? GM_ERR_MEMORY : GM_ERR_RUNTIME,
                   "cuFFT failed with status %d", result);
}

static cufftType type_of(const gm_fourier_plan *plan)
{
    bool is_double = gm_needs_float64((gm_dtype)plan->in_dtype);
    if (!gm_is_complex((gm_dtype)plan->in_dtype))
        return is_double ? CUFFT_D2Z : CUFFT_R2C;
    if (!gm_is_complex((gm_dtype)plan->out_dtype))
        return is_double ? CUFFT_Z2D : CUFFT_C2R;
    return is_double ? CUFFT_Z2Z : CUFFT_C2C;
}

static gm_status make_plan(gm_cuda_plan *out, const gm_fourier_plan *wanted)
{
    long long lengths[] = {wanted->lengths[0], wanted->lengths[1], wanted->lengths[2]};
    *out = (gm_cuda_plan){.wanted = *wanted};
    GM_TRY(check(cufft.cufftCreate(&out->handle)));
    gm_status status = check(cufft.cufftSetAutoAllocation(out->handle, false));
    if (!status)
        status = check(cufft.cufftMakePlanMany64(out->handle, (int)wanted->rank, lengths, nullptr,
                                                 1, 0, nullptr, 1, 0, type_of(wanted),
                                                 wanted->batch, &out->scratch_bytes));
    if (status)
        cufft.cufftDestroy(out->handle);
    return status;
}

/* Moves the plan to the front of the list, making it if need be. */
static gm_status bring_forward(gm_cuda *cuda, const gm_fourier_plan *wanted)
{
    int place = 0;
    while (place < cuda->plan_count &&
           memcmp(&cuda->plans[place].wanted, wanted, sizeof *wanted) != 0)
        place++;
    gm_cuda_plan plan;
    if (place < cuda->plan_count) {
        plan = cuda->plans[place];
    } else {
        GM_TRY(make_plan(&plan, wanted));
        if (place == GM_COUNT(cuda->plans)) {
            (void)cuda->base.ops->wait(&cuda->base);
            cufft.cufftDestroy(cuda->plans[--place].handle);
        }
        cuda->plan_count = place + 1;
    }
    memmove(cuda->plans + 1, cuda->plans, (size_t)place * sizeof plan);
    cuda->plans[0] = plan;
    return GM_OK;
}

gm_status gm_cuda_transform(gm_device *device, const gm_fourier *call, gm_workspace *workspace)
{
    gm_cuda *cuda = (gm_cuda *)device;
    if (!cufft.cufftCreate)
        GM_TRY(GM_CUDA_LOAD(&cufft, cuda, "cufft", GM_CUFFT_FUNCTIONS));
    GM_TRY(bring_forward(cuda, &call->plan));
    const gm_cuda_plan *plan = &cuda->plans[0];
    void *scratch;
    GM_TRY(workspace->reserve(workspace, &scratch, (int64_t)plan->scratch_bytes));
    GM_TRY(check(cufft.cufftSetWorkArea(plan->handle, scratch)));
    return check(cufft.cufftXtExec(plan->handle, (char *)call->in.handle + call->in.offset,
                                   (char *)call->out.handle + call->out.offset,
                                   call->is_inverse ? CUFFT_INVERSE : CUFFT_FORWARD));
}
