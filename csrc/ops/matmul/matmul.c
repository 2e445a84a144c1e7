/* From NumPy's matmul to a gm_product: vectors, casts, overlap, broadcasting and stacks. */
#include "array/evaluate.h"
#include "ops/matmul/product.h"

/* Stacks that no single stride describes are copied up to this size, and looped over beyond it. */
static const int64_t largest_restacked_bytes = 64 * GM_MIB;

static int stack_ndim(const gm_layout *operand)
{
    return operand->ndim > 2 ? operand->ndim - 2 : 0;
}

gm_status gm_matmul_shape(gm_layout *out, const gm_layout *a, const gm_layout *b)
{
    if (!a->ndim || !b->ndim)
        return gm_fail(
            GM_ERR_VALUE,
            "matmul needs operands of at least one dimension, not shapes %s and %s; use * to scale",
            gm_layout_describe(a).text, gm_layout_describe(b).text);
    int64_t a_depth = a->shape[a->ndim - 1], b_depth = b->shape[stack_ndim(b)];
    if (a_depth != b_depth)
        return gm_fail(
            GM_ERR_VALUE,
            "matmul cannot multiply shapes %s and %s: the inner sizes %lld and %lld differ",
            gm_layout_describe(a).text, gm_layout_describe(b).text, (long long)a_depth,
            (long long)b_depth);
    out->ndim = 0;
    if (stack_ndim(a) || stack_ndim(b)) {
        gm_layout other = *b;
        *out = *a;
        out->ndim = stack_ndim(a);
        other.ndim = stack_ndim(b);
        if (gm_layout_broadcast_shapes(out, &other))
            return gm_fail(GM_ERR_VALUE,
                           "matmul cannot broadcast the stacks of shapes %s and %s together",
                           gm_layout_describe(a).text, gm_layout_describe(b).text);
    }
    if (a->ndim > 1)
        out->shape[out->ndim++] = a->shape[a->ndim - 2];
    if (b->ndim > 1)
        out->shape[out->ndim++] = b->shape[b->ndim - 1];
    return GM_OK;
}

gm_status gm_matmul_check_destination(const gm_layout *destination, const gm_layout *a,
                                      const gm_layout *b)
{
    gm_layout shape;
    GM_TRY(gm_matmul_shape(&shape, a, b));
    int core = (a->ndim > 1) + (b->ndim > 1);
    bool fits =
        gm_layout_broadcasts_to(&shape, destination) && destination->ndim - core + 2 <= GM_MAX_DIMS;
    for (int back = 1; fits && back <= core; back++)
        fits = shape.shape[shape.ndim - back] == destination->shape[destination->ndim - back];
    if (fits)
        return GM_OK;
    return gm_fail(GM_ERR_VALUE,
                   "matmul cannot write a result of shape %s to a destination of shape %s",
                   gm_layout_describe(&shape).text, gm_layout_describe(destination).text);
}

static void transpose(gm_array *array)
{
    gm_layout_swap(&array->layout, array->layout.ndim - 2, array->layout.ndim - 1);
}

/* Views the array with a new shape of three axes, if that needs no copy. */
static bool view_as_stack(gm_array *array, int64_t batch, int64_t rows, int64_t columns)
{
    gm_layout stack = {.ndim = 3, .shape = {batch, rows, columns}};
    if (!gm_layout_reshape(&stack, &array->layout, gm_itemsize(array->dtype)) ||
        !gm_buffer_fits(array->buffer, &stack, gm_itemsize(array->dtype)))
        return false;
    array->layout = stack;
    return true;
}

/* Takes a product whose arrays have three axes. */
static gm_status run_stack(gm_product *product)
{
    gm_extents size = gm_product_extents(product);
    if (size.batch > 1 && !product->b.layout.strides[GM_BATCH_AXIS]) {
        /* Many matrices times one are a single taller matrix times that one. */
        gm_array a = product->a, c = product->c;
        if (view_as_stack(&a, 1, size.batch * size.m, size.k) &&
            view_as_stack(&c, 1, size.batch * size.m, size.n)) {
            product->a = a;
            product->c = c;
            product->b.layout.shape[GM_BATCH_AXIS] = 1;
            product->is_symmetric = false;
        }
    }
    const int64_t *strides = product->c.layout.strides;
    if (size.m > 1 && size.n > 1 &&
        gm_abs(strides[GM_ROW_AXIS]) < gm_abs(strides[GM_COLUMN_AXIS])) {
        gm_array a = product->a;
        product->a = product->b;
        product->b = a;
        transpose(&product->a);
        transpose(&product->b);
        transpose(&product->c);
    }
    return gm_product_run(product);
}

static gm_status run_stacks(const gm_product *, const void *unused);

static gm_status loop_over_shortest_axis(const gm_product *product)
{
    const gm_layout *c = &product->c.layout;
    int shortest = 0;
    for (int axis = 1; axis < c->ndim - 2; axis++)
        if (c->shape[axis] < c->shape[shortest])
            shortest = axis;
    for (int64_t i = 0; i < c->shape[shortest]; i++) {
        gm_product part = *product;
        gm_layout *layouts[] = {&part.a.layout, &part.b.layout, &part.c.layout};
        for (int j = 0; j < 3; j++) {
            gm_layout_narrow(layouts[j], shortest, i, 1);
            gm_layout_remove(layouts[j], shortest);
        }
        GM_TRY(run_stacks(&part, nullptr));
    }
    return GM_OK;
}

static gm_status run_with_restacked(const gm_product *product, bool restacks_a)
{
    gm_product copied = *product;
    gm_array *input = restacks_a ? &copied.a : &copied.b, original = *input;
    GM_TRY(
        gm_array_temporary(input, gm_array_context(&original), original.dtype, &original.layout));
    gm_status status = gm_copy(input, &original);
    if (!status)
        status = run_stacks(&copied, nullptr);
    gm_array_release(input);
    return status;
}

/* Takes a product whose arrays have one stack shape, of any number of axes. */
static gm_status run_stacks(const gm_product *product, const void *unused)
{
    const gm_layout *c = &product->c.layout;
    int64_t m = c->shape[c->ndim - 2], n = c->shape[c->ndim - 1];
    int64_t k = product->a.layout.shape[c->ndim - 1], batch = gm_layout_size(c) / (m * n);
    gm_product stack = *product;
    bool has_a = view_as_stack(&stack.a, batch, m, k), has_b = view_as_stack(&stack.b, batch, k, n);
    bool has_c = view_as_stack(&stack.c, batch, m, n);
    if (has_a && has_b && has_c)
        return run_stack(&stack);

    double copied = (double)batch * (double)(!has_a * m * k + !has_b * k * n + !has_c * m * n);
    if (copied * gm_itemsize(product->c.dtype) > (double)largest_restacked_bytes)
        return loop_over_shortest_axis(product);
    return has_c ? run_with_restacked(product, !has_a)
                 : gm_product_through_temporary(product, run_stacks, nullptr);
}

static gm_status run(const gm_product *product, const void *unused)
{
    gm_product full = *product;
    gm_layout *layouts[] = {&full.a.layout, &full.b.layout, &full.c.layout};
    int ndim = full.c.layout.ndim;
    if (ndim == 2) {
        for (int i = 0; i < 3; i++)
            gm_layout_insert(layouts[i], GM_BATCH_AXIS);
        return run_stack(&full);
    }
    for (int i = 0; i < 2; i++) {
        gm_layout shape = full.c.layout;
        shape.shape[ndim - 2] = layouts[i]->shape[layouts[i]->ndim - 2];
        shape.shape[ndim - 1] = layouts[i]->shape[layouts[i]->ndim - 1];
        gm_layout_broadcast(layouts[i], &shape);
    }
    return run_stacks(&full, nullptr);
}

/* Replaces the input with a copy of the right type, if it has another. `copy` then owns that. */
static gm_status convert(gm_array *copy, gm_array *input, gm_dtype dtype)
{
    if (input->dtype == dtype)
        return gm_begin_read(input);
    gm_order order = gm_order_of_copy(&input->layout, gm_itemsize(input->dtype));
    GM_TRY(gm_array_empty(copy, gm_array_context(input), dtype, &input->layout, &order));
    GM_TRY(gm_copy(copy, input));
    *input = *copy;
    return GM_OK;
}

static gm_status convert_and_run(gm_array copies[2], gm_product *product, gm_dtype dtype)
{
    GM_TRY(convert(&copies[0], &product->a, dtype));
    if (product->is_symmetric) {
        product->b = product->a;
        transpose(&product->b);
    } else {
        GM_TRY(convert(&copies[1], &product->b, dtype));
    }
    GM_TRY(gm_begin_write(&product->c));
    if (product->c.dtype != dtype || gm_array_may_overlap(&product->c, &product->a) ||
        gm_array_may_overlap(&product->c, &product->b))
        return gm_product_through_temporary(product, run, nullptr);
    return run(product, nullptr);
}

gm_status gm_matmul_into(const gm_array *c, const gm_matmul *matmul)
{
    gm_context *context = gm_array_context(c);
    gm_term a = gm_term_array(matmul->a, matmul->dtype),
            b = gm_term_array(matmul->b, matmul->dtype);
    GM_TRY(gm_term_check(&a, context));
    GM_TRY(gm_term_check(&b, context));
    GM_TRY(gm_array_check_alive(c));
    gm_dtype scalars = gm_compute_dtype(matmul->dtype);
    if (!gm_array_size(c) || !gm_array_size(matmul->a))
        return gm_product_blend(c, nullptr, scalars, &matmul->alpha, &matmul->beta);

    gm_product product = {*matmul->a,   *matmul->b,        *c,   matmul->alpha,
                          matmul->beta, matmul->precision, false};
    if (matmul->b->layout.ndim == 1) {
        gm_layout_insert(&product.b.layout, 1);
        gm_layout_insert(&product.c.layout, product.c.layout.ndim);
    }
    if (matmul->a->layout.ndim == 1) {
        gm_layout_insert(&product.a.layout, 0);
        gm_layout_insert(&product.c.layout, product.c.layout.ndim - 1);
    }
    if (product.a.buffer == product.b.buffer && gm_scalar_equals(scalars, &matmul->beta, 0)) {
        gm_array turned = product.b;
        transpose(&turned);
        product.is_symmetric = gm_array_equal(&product.a, &turned);
    }

    gm_array copies[2];
    copies[0].buffer = copies[1].buffer = nullptr;
    gm_status status = convert_and_run(copies, &product, matmul->dtype);
    gm_array_release(&copies[0]);
    gm_array_release(&copies[1]);
    return status;
}
