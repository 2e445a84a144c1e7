/* The contract between gpumat and a device. */
#pragma once

#include "base/dtype.h"
#include "base/integers.h"
#include "base/status.h"
#include "base/text.h"

typedef struct gm_device gm_device;

/* Memory is a handle plus an offset in bytes, because an OpenCL buffer has no address to add to. */
typedef struct {
    void *handle;
    int64_t offset;
} gm_address;

/* Rows that lie `pitch_bytes` apart on the device, and one after the other on the host. */
typedef struct {
    gm_address start;
    int64_t rows, row_bytes, pitch_bytes;
} gm_rect;

/* A kernel's arguments are memory handles and then one struct. The grid has one dimension. */
typedef struct {
    int64_t groups;
    int threads;
    int handle_count;
    void *const *handles;
    const void *params;
    size_t params_bytes;
} gm_launch;

enum {
    GM_MAX_HANDLES = 24,
    GM_MAX_ARGUMENT_BYTES = 1024, /* all that OpenCL guarantees */
    GM_STAMPS = 4096,             /* for more launches than a driver queues */
    GM_CACHE_LINE_BYTES = 128,    /* rows aligned beyond this are no faster */
};

/* Transfers beside the main queue overlap its kernels. Only fences order the two. */
typedef enum { GM_QUEUE_MAIN, GM_QUEUE_SIDE, GM_QUEUES } gm_queue;

/* The numbers of the fences: one for each staging slot of each queue, and then these. */
enum {
    GM_SLOTS = 4,
    GM_FENCE_SPARE = GM_QUEUES * GM_SLOTS, /* for use within one call */
    GM_FENCE_BACKEND,
    GM_FENCE_MARKS,
    GM_MARKS = 32,
    GM_FENCES = GM_FENCE_MARKS + GM_MARKS,
};

typedef struct {
    void *function;
    int shared_bytes;  /* shared memory beyond what the source declares */
    bool starts_early; /* it may start before the kernel ahead of it ends; set by `load` */
} gm_kernel;

/* Source to compile. A user's module also has options, which replace ours, and the names of
 * functions to look up. Both lists end in null. */
typedef struct {
    const char *text;
    const char *const *options, *const *names;
} gm_unit;

typedef struct {
    unsigned groups[3], threads[3], shared_bytes;
} gm_grid;

/* A stack of matrices. Strides are in bytes. */
typedef struct {
    gm_address start;
    int64_t batch_stride, row_stride, column_stride;
} gm_stack;

/* c <- alpha * a @ b + beta * c, with a of m by k and b of k by n. No extent is zero, and c
 * overlaps neither input. If beta is zero, c is not read. */
typedef struct {
    gm_dtype dtype;
    int64_t batch, m, n, k;
    gm_stack a, b, c;
    gm_scalar alpha, beta; /* of gm_compute_dtype(dtype) */
    bool lower_only;       /* b is a's transpose, and what lands above the diagonal is ignored */
    bool allow_tf32;
} gm_gemm;

/* Operands, in column order. Each routine but the last ends in an int32 status for each matrix.
 *   LU           a, int64 pivots            LU_SOLVE     factors, pivots, b
 *   CHOLESKY     a (lower)                  QR           a, scales
 *   FORM_Q       reflections, scales        EIG          a (complex), values, vectors
 *   EIGH         a (lower), values          EIGH_STACK   the same, all dense, in one call
 *   SVD          a (tall), values, u, vh
 *   TRIANGULAR_SOLVE   a, b
 * The option asks for vectors; for SVD, 2 asks for all of u; for TRIANGULAR_SOLVE, 1 means lower
 * and 2 a unit diagonal. */
#define GM_ROUTINES(X) \
    X(LU)              \
    X(LU_SOLVE) X(CHOLESKY) X(QR) X(FORM_Q) X(EIG) X(EIGH) X(EIGH_STACK) X(SVD) X(TRIANGULAR_SOLVE)
#define GM_ROUTINE_ENUM(name) GM_##name,
typedef enum { GM_ROUTINES(GM_ROUTINE_ENUM) } gm_routine;

typedef struct {
    gm_address start;
    int64_t batch_stride, rows, columns, leading; /* `leading` is in items */
} gm_columns;

enum { GM_MAX_FACTORS = 5 };

typedef struct {
    gm_routine routine;
    int option;
    gm_dtype dtype;
    int64_t batch;
    gm_columns operands[GM_MAX_FACTORS];
} gm_factorization;

typedef struct {
    int64_t in_dtype, out_dtype, rank, lengths[3], batch;
} gm_fourier_plan;

typedef struct {
    gm_fourier_plan plan;
    bool is_inverse;
    gm_address in, out;
} gm_fourier;

/* Scratch memory, which lasts until the next request or the end of the call. */
typedef struct gm_workspace {
    gm_status (*reserve)(struct gm_workspace *, void **handle, int64_t nbytes);
} gm_workspace;

/* Work runs in the order submitted. Every entry but `enter` and `leave` is called between those
 * two, by one thread at a time. cpu, whose arithmetic is NumPy's, has only the first group and
 * the one for kernels, which there are users' own. */
typedef struct {
    gm_status (*alloc)(gm_device *, void **handle, int64_t nbytes);
    void (*release)(gm_device *, void *handle, int64_t nbytes);
    gm_status (*memory)(gm_device *, int64_t *free_bytes, int64_t *total_bytes);
    gm_status (*set_all_bits)(gm_device *, void *handle, int64_t nbytes);

    /* Both may be null. They bind the device to the calling thread, and undo that. */
    gm_status (*enter)(gm_device *);
    void (*leave)(gm_device *);

    /* Host memory that the device copies at full speed. It is never given back. */
    gm_status (*alloc_staging)(gm_device *, void **host, int64_t nbytes);
    /* Both may be null. They make our own pages as fast as staging memory, and undo that. */
    gm_status (*pin)(gm_device *, void *host, int64_t nbytes);
    void (*unpin)(gm_device *, void *host);

    /* May be null. A handle through which kernels can write to staging memory. */
    gm_status (*map_staging)(gm_device *, void **handle, void *host);

    /* The transfers, fences and waits below go to this queue. Between calls it is the main one. */
    gm_status (*select_queue)(gm_device *, gm_queue);
    /* Both return at once; the host memory is the device's until a later wait or fence. */
    gm_status (*upload)(gm_device *, const gm_rect *to, const void *from);
    gm_status (*download)(gm_device *, void *to, const gm_rect *from);
    /* A fence that was never set has passed. `queue_behind` holds later work back until it has. */
    gm_status (*set_fence)(gm_device *, int fence);
    gm_status (*query_fence)(gm_device *, int fence, bool *has_passed);
    gm_status (*queue_behind)(gm_device *, int fence);
    gm_status (*query_idle)(gm_device *, bool *is_idle); /* may be null */
    gm_status (*wait)(gm_device *);                      /* Ctrl-C cannot end this one */

    /* Both may be null. They note the device's clock in the main queue, and wait to read it. */
    gm_status (*stamp)(gm_device *, int number);
    gm_status (*time_between)(gm_device *, int first, int second, double *seconds);

    /* Definitions that fit the kernel dialect to this device. */
    const char *prelude;
    /* `open_compiler` may be null. The next two are called without the host's lock, and for our own
     * kernels `compile` is called on any thread, several at once, and outside `enter`. */
    gm_status (*open_compiler)(gm_device *);
    gm_status (*compile)(gm_device *, gm_text *binary, const gm_unit *);
    gm_status (*load)(gm_device *, gm_kernel *, const gm_text *binary, const char *name);
    gm_status (*launch)(gm_device *, const gm_kernel *, const gm_launch *);

    /* All may be null. They are for a user's module, whose binary from `compile` is a line with
     * each name's symbol, a NUL, and the image. `values` points to each argument. */
    gm_status (*load_module)(gm_device *, void **module, const void *image);
    gm_status (*find_function)(gm_device *, gm_kernel *, void *module, const char *symbol);
    gm_status (*launch_function)(gm_device *, const gm_kernel *, const gm_grid *,
                                 const void **values);

    /* May be null. Takes inexact types. The rows of c are contiguous, and each input has one unit
     * stride and another that keeps its rows or columns apart. */
    gm_status (*gemm)(gm_device *, const gm_gemm *);
    /* Each may be null. */
    gm_status (*factorize)(gm_device *, const gm_factorization *, gm_workspace *);
    gm_status (*transform)(gm_device *, const gm_fourier *, gm_workspace *);
    /* Both may be null. One makes a stream wait for another's work so far, with null for ours. The
     * other waits for every library's streams. */
    gm_status (*order_streams)(gm_device *, void *first, void *then);
    void (*wait_for_streams)(gm_device *);
} gm_device_ops;

typedef struct {
    const char *name;
    /* Loads the driver. Fails, with the cause, if there is none or it cannot start. */
    gm_status (*count)(int *devices);
    gm_status (*open)(gm_device **out, int index);
    /* May be null. Finds the device that can reach another library's memory. */
    gm_status (*locate)(int *index, const void *address);
    bool survives_fork;
    bool started, forked; /* kept by the registry */
} gm_backend;

/* The first member of each backend's own struct. Devices stay open until the process ends. */
struct gm_device {
    const gm_device_ops *ops;
    const gm_backend *backend;
    char label[24];   /* "cuda:0" */
    char model[128];  /* the maker's name for it */
    char driver[128]; /* with `model`, decides whether a compiled kernel can be used again */
    int index, processors;
    int pitch_alignment; /* in bytes; 0 if rows are never padded */
    int64_t max_alloc_bytes;
    bool is_gpu, has_float64;
    bool has_wgmma; /* Hopper's tensor core instructions */
    struct gm_profile *profile;
};

/* Whether gpumat's own operations run there as kernels. */
static inline bool gm_device_runs_kernels(const gm_device *device)
{
    return device->ops->upload != nullptr;
}

/* Ctrl-C ends these, with GM_ERR_HOST, and the device works on. Release the host's lock first. */
gm_status gm_device_wait(gm_device *);
gm_status gm_device_wait_fence(gm_device *, int fence);

extern gm_backend gm_cpu_backend, gm_cuda_backend, gm_opencl_backend;

gm_status gm_device_count(int *out, const char *backend);
/* Each call makes a new device. */
gm_status gm_device_open(gm_device **out, const char *backend, int index);
/* Fails in a child that was forked after the backend's driver had started. */
gm_status gm_backend_check(const gm_backend *);
