/* Running kernels/small_linalg.cl, and the device's own solvers and transforms. */
#include "ops/linalg.h"

#include "array/evaluate.h"
#include "jit/codegen.h"
#include "ops/matmul/product.h"

/* Stacks of the tiniest matrices get less, so that more groups share a processor. */
enum { SHARED_BYTES = 32 << 10, TINY_SHARED_BYTES = 8 << 10 };

typedef struct {
    uint8_t dtype, is_cholesky, is_tiny;
} variant_key;

static int64_t capacity_of(variant_key key)
{
    return (key.is_tiny ? TINY_SHARED_BYTES : SHARED_BYTES) / gm_itemsize(key.dtype);
}

static void write_source(gm_text *source, const void *untyped_key)
{
    const variant_key *key = untyped_key;
    gm_dtype dtype = key->dtype, real = gm_real_dtype(dtype), pair[] = {dtype, dtype};
    gm_writer writer = {.text = source};
    gm_text_append(source, gm_source_params);
    gm_text_printf(source, "typedef %s number;\ntypedef %s real;\n", gm_dtypes[dtype].kernel,
                   gm_dtypes[real].kernel);
    gm_write_operation(&writer, "minus", GM_OP_subtract, dtype, pair);
    gm_write_operation(&writer, "times", GM_OP_multiply, dtype, pair);
    gm_write_operation(&writer, "over", GM_OP_divide, dtype, pair);
    gm_write_operation(&writer, "conjugate", GM_OP_conjugate, dtype, pair);
    gm_write_operation(&writer, "size_of", GM_OP_absolute, real, pair);
    gm_write_cast(&writer, "from_real", dtype, real);
    gm_write_cast(&writer, "to_real", real, dtype);
    gm_define(source, "CAPACITY", capacity_of(*key));
    gm_define(source, "CHOLESKY", key->is_cholesky);
    gm_text_append(source, gm_source_small_linalg);
}

bool gm_small_linalg_fits(gm_dtype dtype, int64_t n, int64_t sides)
{
    return n <= SHARED_BYTES && sides <= SHARED_BYTES &&
           n * ((n + sides) | 1) * gm_itemsize(dtype) <= SHARED_BYTES;
}

static gm_stack_params stack_params(const gm_array *array)
{
    gm_stack stack = gm_stack_of(array);
    return (gm_stack_params){stack.start.offset, stack.batch_stride, stack.row_stride,
                             stack.column_stride};
}

gm_status gm_small_linalg(const gm_array *x, const gm_array *failures, gm_small_task task,
                          const gm_array *a, const gm_array *b)
{
    static const gm_recipe recipe = {.name = "gm_small_linalg", .write = write_source};
    GM_TRY(gm_begin_read(a));
    GM_TRY(gm_begin_read(b));
    GM_TRY(gm_begin_write(x));
    GM_TRY(gm_begin_write(failures));
    int64_t batch = a->layout.shape[0], n = a->layout.shape[1];
    int64_t sides = task == GM_SMALL_SOLVE || task == GM_SMALL_INVERT ? x->layout.shape[2] : 0,
            entries = n * ((n + sides) | 1);
    variant_key key = {(uint8_t)a->dtype, task == GM_SMALL_CHOLESKY,
                       batch > 1 && n <= 4 && sides <= 4};

    /* Teams are as small as lets every thread have a matrix to work on. */
    int64_t matrices = gm_min(gm_min(capacity_of(key) / entries, batch), GM_GROUP_THREADS);
    int64_t team = GM_GROUP_THREADS / gm_ceil_pow2(matrices);
    gm_small_linalg_params params = {
        stack_params(a), stack_params(b),
        stack_params(x), batch,
        (i32)n,          (i32)sides,
        (i32)team,       (i32)gm_min(gm_min(gm_ceil_pow2(n + sides), 16), team),
        (i32)matrices,   task == GM_SMALL_INVERT};
    void *handles[] = {gm_array_handle(a), gm_array_handle(b), gm_array_handle(x),
                       gm_array_handle(failures)};
    return gm_kernels_run(&gm_array_context(a)->kernels, &(gm_variant){&recipe, &key, sizeof key},
                          &(gm_launch){gm_ceil_div(batch, matrices), GM_GROUP_THREADS,
                                       GM_COUNT(handles), handles, &params, sizeof params});
}

/* The scratch memory of one vendor call. */
typedef struct {
    gm_workspace base;
    gm_context *context;
    gm_block *block;
} workspace;

static gm_status reserve(gm_workspace *base, void **handle, int64_t nbytes)
{
    workspace *self = (workspace *)base;
    if (!self->block || self->block->nbytes < nbytes) {
        gm_block_release(self->block);
        self->block = nullptr;
        GM_TRY(gm_pool_alloc(&self->block, &self->context->memory, nbytes));
    }
    *handle = self->block->handle;
    return GM_OK;
}

/* Makes a call that takes its scratch memory from the pool. */
#define RETURN_VENDOR_CALL(context, label, entry, call)                                        \
    workspace scratch = {{reserve}, context, nullptr};                                         \
    gm_status status;                                                                          \
    GM_LAUNCH(&(context)->kernels, label,                                                      \
              status = (context)->device->ops->entry((context)->device, call, &scratch.base)); \
    gm_block_release(scratch.block);                                                           \
    return status

static gm_status fail_unsupported(const gm_context *context)
{
    return gm_fail(GM_ERR_RUNTIME, "%s has no solvers or transforms of its own",
                   context->device->label);
}

gm_status gm_factorize(gm_routine routine, int option, const gm_array *const *operands, int count)
{
    gm_context *context = gm_array_context(operands[0]);
    if (!context->device->ops->factorize)
        return fail_unsupported(context);
    gm_factorization call = {routine, option, operands[0]->dtype, operands[0]->layout.shape[0]};
    for (int i = 0; i < count; i++) {
        GM_TRY(gm_begin_write(operands[i]));
        const int64_t *shape = operands[i]->layout.shape;
        gm_stack stack = gm_stack_of(operands[i]);
        call.operands[i] = (gm_columns){
            stack.start, stack.batch_stride, shape[2], shape[1],
            gm_max(stack.row_stride / gm_itemsize(operands[i]->dtype), gm_max(shape[2], 1))};
    }
#define ROUTINE_LABEL(name) "vendor " #name,
    static const char *const labels[] = {GM_ROUTINES(ROUTINE_LABEL)};
    RETURN_VENDOR_CALL(context, labels[routine], factorize, &call);
}

gm_status gm_transform(const gm_array *out, const gm_array *in, int rank, bool is_inverse)
{
    gm_context *context = gm_array_context(in);
    if (!context->device->ops->transform)
        return fail_unsupported(context);
    GM_TRY(gm_is_complex(out->dtype) ? gm_begin_read(in) : gm_begin_write(in));
    GM_TRY(gm_begin_write(out));
    const gm_layout *whole = gm_is_complex(in->dtype) ? &out->layout : &in->layout;
    gm_fourier call = {.plan = {in->dtype, out->dtype, rank, .batch = gm_layout_size(whole)},
                       .is_inverse = is_inverse,
                       .in = {gm_array_handle(in), in->layout.offset},
                       .out = {gm_array_handle(out), out->layout.offset}};
    for (int i = 0; i < rank; i++)
        call.plan.batch /= call.plan.lengths[i] = whole->shape[whole->ndim - rank + i];
    RETURN_VENDOR_CALL(context, "vendor FFT", transform, &call);
}
