/* What the paths of a product share. */
#include "ops/matmul/product.h"

#include "array/evaluate.h"

gm_stack gm_stack_of(const gm_array *array)
{
    gm_layout physical;
    gm_buffer_locate(&physical, array->buffer, &array->layout);
    return (gm_stack){{array->buffer->block->handle, physical.offset},
                      gm_layout_broadcast_stride(&physical, 3, GM_BATCH_AXIS),
                      gm_layout_broadcast_stride(&physical, 3, GM_ROW_AXIS),
                      gm_layout_broadcast_stride(&physical, 3, GM_COLUMN_AXIS)};
}

gm_gemm gm_product_gemm(const gm_product *product)
{
    gm_extents size = gm_product_extents(product);
    return (gm_gemm){product->a.dtype,
                     size.batch,
                     size.m,
                     size.n,
                     size.k,
                     gm_stack_of(&product->a),
                     gm_stack_of(&product->b),
                     gm_stack_of(&product->c),
                     product->alpha,
                     product->beta,
                     product->is_symmetric,
                     product->precision == GM_PRECISION_TF32};
}

bool gm_product_is_plain(const gm_product *product)
{
    gm_dtype dtype = gm_compute_dtype(product->a.dtype);
    return gm_scalar_equals(dtype, &product->alpha, 1) &&
           gm_scalar_equals(dtype, &product->beta, 0);
}

double gm_product_memory_seconds(const gm_product *product, const gm_device *device)
{
    double nbytes = (double)gm_array_bytes(&product->a) + (double)gm_array_bytes(&product->b) +
                    (double)gm_array_bytes(&product->c);
    return nbytes / (GM_BYTES_PER_SECOND * device->processors);
}

gm_status gm_product_blend(const gm_array *c, const gm_array *plain, gm_dtype dtype,
                           const gm_scalar *alpha, const gm_scalar *beta)
{
    gm_term fresh = plain ? gm_term_array(plain, dtype) : gm_term_scalar((gm_scalar){}, dtype);
    gm_term old = gm_term_array(c, dtype), by_alpha = gm_term_scalar(*alpha, dtype),
            by_beta = gm_term_scalar(*beta, dtype);
    gm_term scaled = gm_scalar_equals(dtype, alpha, 1) || !plain
                         ? fresh
                         : gm_term_binary(GM_OP_multiply, &by_alpha, &fresh);
    gm_term kept =
        gm_scalar_equals(dtype, beta, 1) ? old : gm_term_binary(GM_OP_multiply, &by_beta, &old);
    gm_term sum =
        gm_scalar_equals(dtype, beta, 0) ? scaled : gm_term_binary(GM_OP_add, &scaled, &kept);
    sum.dtype = c->dtype; /* a zero is a zero in any type */
    return gm_assign(c, &sum);
}

gm_status gm_product_through_temporary(const gm_product *product, gm_product_runner run,
                                       const void *choice)
{
    gm_dtype dtype = product->a.dtype, scalars = gm_compute_dtype(dtype);
    gm_product plain = *product;
    plain.alpha = gm_scalar_of(scalars, 1);
    plain.beta = gm_scalar_of(scalars, 0);
    GM_TRY(gm_array_temporary(&plain.c, gm_array_context(&product->c), dtype, &product->c.layout));
    gm_status status = run(&plain, choice);
    if (!status)
        status = gm_product_blend(&product->c, &plain.c, scalars, &product->alpha, &product->beta);
    gm_array_release(&plain.c);
    return status;
}

gm_dtype gm_product_number(gm_dtype dtype)
{
    return gm_is_inexact(dtype)     ? gm_compute_dtype(dtype)
           : gm_itemsize(dtype) > 4 ? GM_UINT64
                                    : GM_UINT32;
}

/* Whether packs along the axis with `unit_stride` are contiguous and aligned. */
static bool is_packed(const gm_stack *stack, int64_t unit_stride, int64_t other_stride,
                      int itemsize, int pack_bytes)
{
    return unit_stride == itemsize &&
           !((stack->start.offset | stack->batch_stride | other_stride) & (pack_bytes - 1));
}

static gm_factor_params factor_params(const gm_stack *stack, int64_t lines, int64_t line_stride,
                                      int64_t depth_stride, int itemsize, int pack_bytes)
{
    bool along_depth =
        !line_stride || (depth_stride && gm_abs(depth_stride) <= gm_abs(line_stride));
    bool packed = along_depth ? is_packed(stack, depth_stride, line_stride, itemsize, pack_bytes)
                              : is_packed(stack, line_stride, depth_stride, itemsize, pack_bytes);
    return (gm_factor_params){
        stack->start.offset, stack->batch_stride, line_stride, depth_stride, lines, packed,
        along_depth};
}

gm_product_params gm_product_params_of(const gm_gemm *gemm, int pack_bytes)
{
    int itemsize = gm_itemsize(gemm->dtype);
    gm_dtype scalars = gm_compute_dtype(gemm->dtype);
    const gm_stack *a = &gemm->a, *b = &gemm->b, *c = &gemm->c;
    return (gm_product_params){
        .a = factor_params(a, gemm->m, a->row_stride, a->column_stride, itemsize, pack_bytes),
        .b = factor_params(b, gemm->n, b->column_stride, b->row_stride, itemsize, pack_bytes),
        .c = {c->start.offset,
              c->batch_stride,
              c->row_stride,
              c->column_stride,
              {gemm->alpha.words[0], gemm->alpha.words[1]},
              {gemm->beta.words[0], gemm->beta.words[1]},
              .scales = !gm_scalar_equals(scalars, &gemm->alpha, 1),
              .accumulates = !gm_scalar_equals(scalars, &gemm->beta, 0),
              .packed = is_packed(c, c->column_stride, c->row_stride, itemsize, pack_bytes)},
        .k = gemm->k,
        .span = gemm->k};
}

void gm_product_write_arithmetic(gm_text *source, gm_dtype dtype)
{
    const char *kind = dtype == GM_BOOL       ? "BOOLEAN"
                       : dtype == GM_FLOAT16  ? "HALF"
                       : gm_is_complex(dtype) ? "COMPLEX"
                       : gm_is_inexact(dtype) ? "REAL"
                                              : "INTEGER";
    gm_define(source, kind, 1);
    gm_text_printf(source, "typedef %s item;\ntypedef %s number;\n", gm_dtypes[dtype].kernel,
                   gm_dtypes[gm_product_number(dtype)].kernel);
    gm_text_append(source, gm_source_params);
    gm_text_append(source, gm_source_product);
}

static void write_mirror(gm_text *source, const void *dtype)
{
    gm_product_write_arithmetic(source, *(const gm_dtype *)dtype);
    gm_text_append(source, gm_source_mirror);
}

gm_status gm_product_mirror(const gm_product *product)
{
    static const gm_recipe recipe = {.name = "gm_mirror", .write = write_mirror};
    gm_gemm gemm = gm_product_gemm(product);
    int64_t tiles = gm_ceil_div(gemm.n, GM_MIRROR_TILE);
    gm_mirror_params params = {gm_product_params_of(&gemm, 16).c, gemm.n, gm_divider_of(tiles)};
    return gm_kernels_run(&gm_array_context(&product->c)->kernels,
                          &(gm_variant){&recipe, &gemm.dtype, sizeof gemm.dtype},
                          &(gm_launch){gemm.batch * tiles * tiles, GM_GROUP_THREADS, 1,
                                       &gemm.c.start.handle, &params, sizeof params});
}
