/* What the files of the cuda device share. */
#pragma once

#include "base/library.h"
#include "device/cuda/symbols.h"
#include "device/device.h"

GM_CUDA_TYPES(GM_DECLARE_TYPE)
GM_CUBLAS_TYPES(GM_DECLARE_TYPE)
GM_CUBLAS_CONSTANTS(GM_DECLARE_CONSTANT)

typedef struct {
    gm_fourier_plan wanted;
    int handle;
    size_t scratch_bytes;
} gm_cuda_plan;

typedef struct {
    gm_device base;
    CUcontext context;
    CUcontext displaced;          /* another library's context, current before `enter` */
    CUstream stream, side_stream; /* the selected queue, null for the main one; and the other */
    CUevent fences[GM_FENCES], stamps[GM_STAMPS];
    int architecture; /* 90 for compute capability 9.0 */
    int driver_major;
    void *blas, *solver;
    bool must_insist; /* on real float32, when calling cuBLAS */
    int plan_count;
    gm_cuda_plan plans[32]; /* the latest used first */
} gm_cuda;

/* Finds one of NVIDIA's libraries, and loads it as gm_library_load does. */
gm_status gm_cuda_load(void *table, const gm_cuda *, const char *library, const char *const *names);
#define GM_CUDA_LOAD(table, cuda, library, FUNCTIONS) \
    gm_cuda_load(table, cuda, library, (const char *const[]){FUNCTIONS(GM_SYMBOL_NAME) nullptr})

cudaDataType gm_cuda_type(gm_dtype);

static inline void *gm_cuda_matrix(const gm_columns *stack, int64_t index)
{
    return stack->start.handle
               ? (char *)stack->start.handle + stack->start.offset + index * stack->batch_stride
               : nullptr;
}

gm_status gm_cuda_open_compiler(gm_device *);
gm_status gm_cuda_compile(gm_device *, gm_text *binary, const gm_unit *);
/* Appends the image linked with the library that lets kernels launch kernels. */
gm_status gm_cuda_link(gm_text *binary, const gm_cuda *, const gm_text *image, bool is_ptx);
gm_status gm_cuda_gemm(gm_device *, const gm_gemm *);
gm_status gm_cuda_solve_triangular(gm_cuda *, const gm_factorization *);
gm_status gm_cuda_factorize(gm_device *, const gm_factorization *, gm_workspace *);
gm_status gm_cuda_transform(gm_device *, const gm_fourier *, gm_workspace *);
