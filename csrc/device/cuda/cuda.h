/* What the files of the cuda device share. */
#pragma once

#include "base/library.h"
#include "device/cuda/symbols.h"
#include "device/device.h"

GM_CUDA_TYPES(GM_DECLARE_TYPE)

typedef struct {
    gm_device base;
    CUcontext context;
    CUcontext displaced; /* another library's context, current before `enter` */
    CUevent fences[GM_FENCES];
    int architecture; /* 90 for compute capability 9.0 */
    int driver_major;
    void *blas;
    bool must_insist; /* on real float32, when calling cuBLAS */
} gm_cuda;

gm_status gm_cuda_compile(gm_device *, gm_text *binary, const char *source);
gm_status gm_cuda_gemm(gm_device *, const gm_gemm *);
