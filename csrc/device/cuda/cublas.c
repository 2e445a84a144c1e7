/* Matrix products on cuBLAS. It is column-major, so it computes c^T = b^T a^T. */
#include <stdlib.h>
#include <string.h>

#include "device/cuda/cuda.h"

static struct {
    GM_CUBLAS_FUNCTIONS(GM_SYMBOL_FIELD)
} cublas;

static gm_status check(cublasStatus_t result)
{
    if (!result)
        return GM_OK;
    return gm_fail(result == CUBLAS_STATUS_ALLOC_FAILED ? GM_ERR_MEMORY : GM_ERR_RUNTIME,
                   "cuBLAS: %s", cublas.cublasGetStatusString(result));
}

static gm_status start(gm_cuda *cuda)
{
    if (!cublas.cublasCreate_v2)
        GM_TRY(GM_CUDA_LOAD(&cublas, cuda, "cublas", GM_CUBLAS_FUNCTIONS));
    cublasHandle_t handle;
    GM_TRY(check(cublas.cublasCreate_v2(&handle)));
    cuda->blas = handle;
    /* This variable turns on TF32 for every call that does not insist otherwise. */
    const char *override = getenv("NVIDIA_TF32_OVERRIDE");
    cuda->must_insist = override && strcmp(override, "0") != 0;
    /* Without this, the partial sums of a float16 product may be added in float16. */
    return check(
        cublas.cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION));
}

typedef struct {
    void *data;
    cublasOperation_t operation;
    int64_t leading, batch_stride; /* in items */
} operand;

static operand operand_of(const gm_stack *stack, int64_t rows, int64_t columns, int itemsize)
{
    /* The stride of an axis of length one means nothing, yet cuBLAS checks it. */
    bool by_rows = columns == 1 || stack->column_stride == itemsize;
    int64_t lines = by_rows ? rows : columns, length = by_rows ? columns : rows;
    int64_t stride = by_rows ? stack->row_stride : stack->column_stride;
    return (operand){(char *)stack->start.handle + stack->start.offset,
                     by_rows ? CUBLAS_OP_N : CUBLAS_OP_T, lines == 1 ? length : stride / itemsize,
                     stack->batch_stride / itemsize};
}

static cublasStatus_t syrk(cublasHandle_t handle, const gm_gemm *gemm, operand b, operand c)
{
    const void *alpha = &gemm->alpha, *beta = &gemm->beta;
#define SYRK(function)                                                                            \
    cublas.function(handle, CUBLAS_FILL_MODE_UPPER, b.operation, gemm->n, gemm->k, alpha, b.data, \
                    b.leading, beta, c.data, c.leading)
    switch (gemm->dtype) {
    case GM_FLOAT32:
        return SYRK(cublasSsyrk_v2_64);
    case GM_FLOAT64:
        return SYRK(cublasDsyrk_v2_64);
    case GM_COMPLEX64:
        return SYRK(cublasCsyrk_v2_64);
    default:
        return SYRK(cublasZsyrk_v2_64);
    }
}

cudaDataType gm_cuda_type(gm_dtype dtype)
{
    static const cudaDataType types[GM_DTYPE_COUNT] = {[GM_FLOAT16] = CUDA_R_16F,
                                                       [GM_FLOAT32] = CUDA_R_32F,
                                                       [GM_FLOAT64] = CUDA_R_64F,
                                                       [GM_COMPLEX64] = CUDA_C_32F,
                                                       [GM_COMPLEX128] = CUDA_C_64F};
    return types[dtype];
}

gm_status gm_cuda_solve_triangular(gm_cuda *cuda, const gm_factorization *call)
{
    if (!cuda->blas)
        GM_TRY(start(cuda));
    const gm_columns *a = &call->operands[0], *b = &call->operands[1];
    gm_scalar one = gm_scalar_of(call->dtype, 1);
#define TRSM(function)                                                                       \
    cublas.function(cuda->blas, CUBLAS_SIDE_LEFT,                                            \
                    call->option & 1 ? CUBLAS_FILL_MODE_LOWER : CUBLAS_FILL_MODE_UPPER,      \
                    CUBLAS_OP_N, call->option & 2 ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT, \
                    b->rows, b->columns, (void *)&one, gm_cuda_matrix(a, i), a->leading,     \
                    gm_cuda_matrix(b, i), b->leading)
    for (int64_t i = 0; i < call->batch; i++)
        GM_TRY(check(call->dtype == GM_FLOAT32     ? TRSM(cublasStrsm_v2_64)
                     : call->dtype == GM_FLOAT64   ? TRSM(cublasDtrsm_v2_64)
                     : call->dtype == GM_COMPLEX64 ? TRSM(cublasCtrsm_v2_64)
                                                   : TRSM(cublasZtrsm_v2_64)));
    return GM_OK;
}

gm_status gm_cuda_gemm(gm_device *device, const gm_gemm *gemm)
{
    gm_cuda *cuda = (gm_cuda *)device;
    if (!cuda->blas)
        GM_TRY(start(cuda));

    int itemsize = gm_itemsize(gemm->dtype);
    operand a = operand_of(&gemm->a, gemm->m, gemm->k, itemsize);
    operand b = operand_of(&gemm->b, gemm->k, gemm->n, itemsize);
    operand c = operand_of(&gemm->c, gemm->m, gemm->n, itemsize);
    if (gemm->lower_only && gemm->batch == 1 && gemm->dtype != GM_FLOAT16 && !cuda->must_insist)
        return check(syrk(cuda->blas, gemm, b, c));

    cudaDataType type = gm_cuda_type(gemm->dtype);
    cublasComputeType_t compute = gm_needs_float64(gemm->dtype) ? CUBLAS_COMPUTE_64F
                                  : gemm->dtype == GM_FLOAT16   ? CUBLAS_COMPUTE_32F
                                  : gemm->allow_tf32            ? CUBLAS_COMPUTE_32F_FAST_TF32
                                  : cuda->must_insist           ? CUBLAS_COMPUTE_32F_PEDANTIC
                                                                : CUBLAS_COMPUTE_32F;
    if (gemm->batch == 1)
        return check(cublas.cublasGemmEx_64(cuda->blas, b.operation, a.operation, gemm->n, gemm->m,
                                            gemm->k, &gemm->alpha, b.data, type, b.leading, a.data,
                                            type, a.leading, &gemm->beta, c.data, type, c.leading,
                                            compute, CUBLAS_GEMM_DEFAULT));
    return check(cublas.cublasGemmStridedBatchedEx_64(
        cuda->blas, b.operation, a.operation, gemm->n, gemm->m, gemm->k, &gemm->alpha, b.data, type,
        b.leading, b.batch_stride, a.data, type, a.leading, a.batch_stride, &gemm->beta, c.data,
        type, c.leading, c.batch_stride, gemm->batch, compute, CUBLAS_GEMM_DEFAULT));
}
