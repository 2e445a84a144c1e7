/* Factorisations on cuSOLVER. device.h lists each routine's operands. */
#include "device/cuda/cuda.h"

GM_CUSOLVER_TYPES(GM_DECLARE_TYPE)
GM_CUSOLVER_CONSTANTS(GM_DECLARE_CONSTANT)

static struct {
    GM_CUSOLVER_FUNCTIONS(GM_SYMBOL_FIELD)
} solver;

static gm_status check(cusolverStatus_t result)
{
    if (!result)
        return GM_OK;
    return gm_fail(result == CUSOLVER_STATUS_ALLOC_FAILED ? GM_ERR_MEMORY : GM_ERR_RUNTIME,
                   "cuSOLVER failed with status %d", result);
}

/* One matrix of a stack, and the scratch memory for it. */
typedef struct {
    cusolverDnHandle_t handle;
    const gm_factorization *call;
    gm_workspace *workspace;
    cudaDataType type, real_type;
    void *data[GM_MAX_FACTORS];
    void *on_device;
    gm_text on_host;
    size_t device_bytes, host_bytes;
} job;

static gm_status reserve(job *work, cusolverStatus_t sized)
{
    GM_TRY(check(sized));
    if (work->host_bytes > work->on_host.length &&
        !gm_text_extend(&work->on_host, work->host_bytes - work->on_host.length))
        return gm_fail_host_memory();
    return work->workspace->reserve(work->workspace, &work->on_device, (int64_t)work->device_bytes);
}

#define MATRIX(i) work->type, work->data[i], work->call->operands[i].leading
#define SIZES &work->device_bytes, &work->host_bytes
#define SCRATCH work->on_device, work->device_bytes, work->on_host.data, work->host_bytes

/* Asks for the size of the scratch memory and then runs, for routines whose two calls begin alike.
 */
#define RUN(function, info, ...)                                                                 \
    GM_TRY(                                                                                      \
        reserve(work, solver.function##_bufferSize(work->handle, nullptr, __VA_ARGS__, SIZES))); \
    return check(solver.function(work->handle, nullptr, __VA_ARGS__, SCRATCH, work->data[info]))

static gm_status form_q(job *work, int m, int n)
{
    int reflections = (int)work->call->operands[1].rows,
        leading = (int)work->call->operands[0].leading, items = 0;
#define FORM(function)                                                                        \
    GM_TRY(check(solver.function##_bufferSize(work->handle, m, n, reflections, work->data[0], \
                                              leading, work->data[1], &items)));              \
    work->device_bytes = (size_t)items * (size_t)gm_itemsize(work->call->dtype);              \
    GM_TRY(reserve(work, 0));                                                                 \
    return check(solver.function(work->handle, m, n, reflections, work->data[0], leading,     \
                                 work->data[1], work->on_device, items, work->data[2]))
    switch (work->call->dtype) {
    case GM_FLOAT32:
        FORM(cusolverDnSorgqr);
    case GM_FLOAT64:
        FORM(cusolverDnDorgqr);
    case GM_COMPLEX64:
        FORM(cusolverDnCungqr);
    default:
        FORM(cusolverDnZungqr);
    }
}

static gm_status run_one(job *work)
{
    const gm_factorization *call = work->call;
    int64_t m = call->operands[0].rows, n = call->operands[0].columns;
    cusolverEigMode_t vectors =
        call->option ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR;
    signed char sides = (signed char)"NSA"[call->option % 3];
    switch (call->routine) {
    case GM_LU:
        GM_TRY(reserve(work, solver.cusolverDnXgetrf_bufferSize(work->handle, nullptr, m, n,
                                                                MATRIX(0), work->type, SIZES)));
        return check(solver.cusolverDnXgetrf(work->handle, nullptr, m, n, MATRIX(0), work->data[1],
                                             work->type, SCRATCH, work->data[2]));
    case GM_LU_SOLVE:
        return check(solver.cusolverDnXgetrs(work->handle, nullptr, CUBLAS_OP_N, n,
                                             call->operands[2].columns, MATRIX(0), work->data[1],
                                             MATRIX(2), work->data[3]));
    case GM_CHOLESKY:
        RUN(cusolverDnXpotrf, 1, CUBLAS_FILL_MODE_LOWER, n, MATRIX(0), work->type);
    case GM_QR:
        RUN(cusolverDnXgeqrf, 2, m, n, MATRIX(0), work->type, work->data[1], work->type);
    case GM_FORM_Q:
        return form_q(work, (int)m, (int)n);
    case GM_EIGH:
        RUN(cusolverDnXsyevd, 2, vectors, CUBLAS_FILL_MODE_LOWER, n, MATRIX(0), work->real_type,
            work->data[1], work->type);
    case GM_EIGH_STACK:
#define STACK                                                                              \
    work->handle, nullptr, vectors, CUBLAS_FILL_MODE_LOWER, n, MATRIX(0), work->real_type, \
        work->data[1], work->type
        GM_TRY(reserve(work, solver.cusolverDnXsyevBatched_bufferSize(STACK, SIZES, call->batch)));
        return check(solver.cusolverDnXsyevBatched(STACK, SCRATCH, work->data[2], call->batch));
    case GM_SVD:
        RUN(cusolverDnXgesvd, 4, sides, call->option ? 'S' : 'N', m, n, MATRIX(0), work->real_type,
            work->data[1], MATRIX(2), MATRIX(3), work->type);
    default:
        RUN(cusolverDnXgeev, 3, CUSOLVER_EIG_MODE_NOVECTOR, vectors, n, MATRIX(0), work->type,
            work->data[1], work->type, nullptr, 1, MATRIX(2), work->type);
    }
}

gm_status gm_cuda_factorize(gm_device *device, const gm_factorization *call,
                            gm_workspace *workspace)
{
    gm_cuda *cuda = (gm_cuda *)device;
    if (call->routine == GM_TRIANGULAR_SOLVE)
        return gm_cuda_solve_triangular(cuda, call);
    if (!solver.cusolverDnCreate)
        GM_TRY(GM_CUDA_LOAD(&solver, cuda, "cusolver", GM_CUSOLVER_FUNCTIONS));
    if (!cuda->solver)
        GM_TRY(check(solver.cusolverDnCreate(&cuda->solver)));

    job work = {cuda->solver, call, workspace, gm_cuda_type(call->dtype),
                gm_cuda_type(gm_real_dtype(call->dtype))};
    gm_status status = GM_OK;
    for (int64_t matrix = 0; !status && matrix < (call->routine == GM_EIGH_STACK ? 1 : call->batch);
         matrix++) {
        for (int i = 0; i < GM_MAX_FACTORS; i++)
            work.data[i] = gm_cuda_matrix(&call->operands[i], matrix);
        status = run_one(&work);
    }
    /* Queued work may still use the host's scratch memory. */
    gm_status waited = work.on_host.length ? device->ops->wait(device) : GM_OK;
    gm_text_release(&work.on_host);
    return status ? status : waited;
}
