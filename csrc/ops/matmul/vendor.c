/* Products on the device's own library.
 *
 * Its fast kernels need every pitch and extent to be a multiple of 16 bytes. An odd-sized operand
 * is stretched over its buffer's padding where it reaches that, and copied where it does not. */
#include <math.h>

#include "array/evaluate.h"
#include "ops/matmul/product.h"

/* Below this order, one triangle has too few tiles to fill the device. */
enum { SMALLEST_TRIANGLE = 2048 };

/* An operand as the library will see it: `view`, through `stand_in`, and perhaps of a `copy`. */
typedef struct {
    gm_array view, copy;
    gm_buffer stand_in;
} operand;

/* The axis whose items are contiguous, or 0 if the library cannot take the view. */
static int unit_axis(const gm_array *array, int alignment)
{
    gm_stack stack = gm_stack_of(array);
    const int64_t *shape = array->layout.shape,
                  strides[] = {stack.batch_stride, stack.row_stride, stack.column_stride};
    int itemsize = gm_itemsize(array->dtype);
    for (int unit = GM_COLUMN_AXIS, other = GM_ROW_AXIS; unit; unit--, other++)
        if ((strides[unit] == itemsize || (shape[unit] == 1 && unit == GM_COLUMN_AXIS)) &&
            stack.batch_stride >= 0 &&
            (strides[other] >= shape[unit] * itemsize || shape[other] == 1) &&
            !((stack.start.offset | stack.batch_stride | strides[other]) & (alignment - 1)))
            return unit;
    return 0;
}

/* Whether all that lies between the view and `shape` is padding. */
static bool can_stretch(const gm_array *array, int unit, const int64_t *shape)
{
    const gm_layout *view = &array->layout;
    const gm_buffer *buffer = array->buffer;
    int other = GM_ROW_AXIS + GM_COLUMN_AXIS - unit, itemsize = gm_itemsize(array->dtype);
    bool widens = shape[unit] > view->shape[unit], lengthens = shape[other] > view->shape[other];
    if (!widens && !lengthens)
        return true;
    bool is_stack = view->shape[GM_BATCH_AXIS] > 1;
    if ((is_stack && (lengthens || view->strides[GM_BATCH_AXIS] % buffer->width_bytes)) ||
        view->strides[other] != buffer->width_bytes || view->strides[unit] != itemsize)
        return false;
    int64_t left = view->offset % buffer->width_bytes, top = view->offset / buffer->width_bytes;
    return (!widens || (left + view->shape[unit] * itemsize == buffer->width_bytes &&
                        left + shape[unit] * itemsize <= buffer->pitch_bytes)) &&
           (!lengthens || (top + view->shape[other] == buffer->rows &&
                           top + shape[other] <= buffer->rows + buffer->spare_rows));
}

/* The part of the prepared operand that stands for `array`. */
static gm_array inner_part(const operand *prepared, const gm_array *array)
{
    gm_array part = prepared->view;
    part.layout.shape[GM_ROW_AXIS] = array->layout.shape[GM_ROW_AXIS];
    part.layout.shape[GM_COLUMN_AXIS] = array->layout.shape[GM_COLUMN_AXIS];
    return part;
}

/* A stack has no spare rows. The library does without them if a and c are both in row order. */
static bool keeps_rows(const gm_product *product)
{
    return gm_product_extents(product).batch > 1 && !product->is_symmetric;
}

/* Finds the shape that the library will see, and returns whether the array can serve as it lies.
 * `depth_axis` is the axis along k, past whose end there must be zeros; 0 for c. */
static bool serves_in_place(gm_layout *shape, gm_array *array, int depth_axis, bool rounds,
                            bool keeps_m)
{
    int itemsize = gm_itemsize(array->dtype), multiple = rounds ? 16 / itemsize : 1;
    if (!array->layout.strides[GM_BATCH_AXIS])
        array->layout.shape[GM_BATCH_AXIS] = 1;
    *shape = array->layout;
    bool has_m = depth_axis != GM_ROW_AXIS;
    for (int axis = GM_ROW_AXIS + (has_m && keeps_m); axis <= GM_COLUMN_AXIS; axis++)
        shape->shape[axis] = gm_round_up(shape->shape[axis], multiple);
    int unit = unit_axis(array, multiple * itemsize);
    return unit && (depth_axis || unit == GM_COLUMN_AXIS) && shape->shape[unit] % multiple == 0 &&
           can_stretch(array, unit, shape->shape);
}

static gm_status prepare(operand *out, gm_array array, int depth_axis, bool rounds, bool keeps_m,
                         bool is_read)
{
    gm_layout shape;
    if (serves_in_place(&shape, &array, depth_axis, rounds, keeps_m)) {
        gm_array_expose(&out->view, &out->stand_in, &array);
        out->view.layout.shape[GM_ROW_AXIS] = shape.shape[GM_ROW_AXIS];
        out->view.layout.shape[GM_COLUMN_AXIS] = shape.shape[GM_COLUMN_AXIS];
    } else {
        const int64_t *strides = array.layout.strides;
        bool by_columns = depth_axis &&
                          gm_abs(strides[GM_ROW_AXIS]) < gm_abs(strides[GM_COLUMN_AXIS]) &&
                          !(rounds && keeps_m && depth_axis == GM_COLUMN_AXIS);
        gm_order order =
            by_columns ? (gm_order){{GM_BATCH_AXIS, GM_COLUMN_AXIS, GM_ROW_AXIS}} : gm_order_c();
        GM_TRY(gm_array_empty(&out->copy, gm_array_context(&array), array.dtype, &shape, &order));
        gm_array_expose(&out->view, &out->stand_in, &out->copy);
        gm_array part = inner_part(out, &array);
        if (is_read)
            GM_TRY(gm_copy(&part, &array));
    }

    int64_t depth = array.layout.shape[depth_axis];
    if (!depth_axis || depth == shape.shape[depth_axis])
        return GM_OK;
    gm_array excess = out->view;
    gm_layout_narrow(&excess.layout, depth_axis, depth, shape.shape[depth_axis] - depth);
    return gm_fill_zero(&excess);
}

/* The rows [row, row + rows) and columns [column, column + columns) of c. */
static gm_gemm block_of(gm_gemm gemm, int64_t row, int64_t rows, int64_t column, int64_t columns)
{
    gemm.a.start.offset += row * gemm.a.row_stride;
    gemm.b.start.offset += column * gemm.b.column_stride;
    gemm.c.start.offset += row * gemm.c.row_stride + column * gemm.c.column_stride;
    gemm.m = rows;
    gemm.n = columns;
    gemm.lower_only &= row == column;
    return gemm;
}

static gm_status call(gm_kernels *kernels, gm_gemm gemm)
{
    gemm.lower_only &= gemm.n >= SMALLEST_TRIANGLE;
    if (gemm.lower_only && gemm.dtype == GM_FLOAT16) {
        /* The library has no triangular product in float16: leave out the upper right quarter. */
        int64_t half = gm_round_up(gemm.n / 2, 256), rest = gemm.n - half;
        GM_TRY(call(kernels, block_of(gemm, 0, half, 0, half)));
        GM_TRY(call(kernels, block_of(gemm, half, rest, 0, half)));
        return call(kernels, block_of(gemm, half, rest, half, rest));
    }
    gm_status status;
    GM_LAUNCH(kernels, "vendor product",
              status = kernels->device->ops->gemm(kernels->device, &gemm));
    return status;
}

static gm_status prepare_and_call(operand *a, operand *b, operand *c, const gm_product *product,
                                  bool rounds)
{
    bool reads_c = !gm_scalar_equals(gm_compute_dtype(product->c.dtype), &product->beta, 0);
    bool keeps_m = keeps_rows(product);
    GM_TRY(prepare(c, product->c, 0, rounds, keeps_m, reads_c));
    GM_TRY(prepare(a, product->a, GM_COLUMN_AXIS, rounds, keeps_m, true));
    if (product->is_symmetric) {
        b->view = a->view;
        gm_layout_swap(&b->view.layout, GM_ROW_AXIS, GM_COLUMN_AXIS);
    } else {
        GM_TRY(prepare(b, product->b, GM_ROW_AXIS, rounds, keeps_m, true));
    }

    gm_product prepared = {a->view,
                           b->view,
                           c->view,
                           product->alpha,
                           product->beta,
                           product->precision,
                           product->is_symmetric};
    gm_context *context = gm_array_context(&product->c);
    gm_status status = call(&context->kernels, gm_product_gemm(&prepared));
    if (status == GM_ERR_MEMORY && context->memory.cached) { /* the library allocates for itself */
        GM_TRY(gm_pool_trim(&context->memory));
        status = call(&context->kernels, gm_product_gemm(&prepared));
    }
    if (status || !c->copy.buffer)
        return status;
    gm_array part = inner_part(c, &product->c);
    return gm_copy(&product->c, &part);
}

static gm_status run(const gm_product *product, const void *choice)
{
    /* With alpha zero the library would not read a and b, and so would miss their NaNs. */
    if (gm_scalar_equals(gm_compute_dtype(product->c.dtype), &product->alpha, 0))
        return gm_product_through_temporary(product, run, choice);
    operand operands[3];
    for (int i = 0; i < 3; i++)
        operands[i].copy.buffer = nullptr;
    gm_status status = prepare_and_call(&operands[0], &operands[1], &operands[2], product,
                                        ((const gm_choice *)choice)->shape);
    for (int i = 0; i < 3; i++)
        gm_array_release(&operands[i].copy);
    return status;
}

/* What `prepare` would add. */
static double preparing_seconds(const gm_product *product, const gm_device *device, bool rounds)
{
    const gm_array *arrays[] = {&product->c, &product->b, &product->a};
    double seconds = 0;
    for (int depth_axis = 0; depth_axis < 3; depth_axis++) {
        gm_array array = *arrays[depth_axis];
        gm_layout shape;
        if (!serves_in_place(&shape, &array, depth_axis, rounds, keeps_rows(product)))
            seconds += GM_LAUNCH_SECONDS + 2.4 * (double)gm_layout_size(&shape) *
                                               gm_itemsize(array.dtype) /
                                               (GM_BYTES_PER_SECOND * device->processors);
        if (depth_axis && shape.shape[depth_axis] > array.layout.shape[depth_axis])
            seconds += GM_LAUNCH_SECONDS;
    }
    return seconds;
}

/* Multiply-adds per second and processor. */
static double rate_of(const gm_product *product)
{
    gm_dtype dtype = product->c.dtype;
    double real = dtype == GM_FLOAT16                       ? 2800e9
                  : gm_needs_float64(dtype)                 ? 220e9
                  : product->precision == GM_PRECISION_TF32 ? 1200e9
                                                            : 180e9;
    return gm_is_complex(dtype) ? real / 4 : real;
}

/* The weights come from timings of cuBLAS on random products. */
static double estimate(gm_choice *choice, const gm_product *product, const gm_device *device)
{
    const double call_seconds = 11e-6, start_seconds = 7e-6;
    gm_dtype dtype = product->c.dtype;
    if (!device->ops->gemm || !gm_is_inexact(dtype))
        return INFINITY;
    gm_extents size = gm_product_extents(product);
    double terms = (double)size.batch * (double)gm_round_up(size.m, 32) *
                   (double)gm_round_up(size.n, 32) * (double)gm_round_up(size.k, 8);
    if (product->is_symmetric && size.n >= SMALLEST_TRIANGLE)
        terms /= 2;
    double multiply = terms / (rate_of(product) * device->processors),
           memory = 0.9 * gm_product_memory_seconds(product, device);
    double tiles = (double)(size.batch * gm_ceil_div(size.m, 64) * gm_ceil_div(size.n, 64));
    double busy = hypot(multiply, memory), starting = tiles * 0.1e-6 / device->processors;
    if (size.batch > 1) /* it then does not split k, and so has to walk all of it */
        busy = hypot(busy, 3 * starting) + (double)size.k * (dtype == GM_FLOAT32 ? 15e-9 : 4e-9);
    else
        busy += starting;

    /* Odd sizes cost float16 most of its rate, and float64 a quarter and the splitting of k. */
    double unsplit = gm_min(size.m, size.n) > 16 ? (double)size.k * 5e-9 : 0;
    double loss = dtype == GM_FLOAT16   ? 3 * multiply + 1.5 * memory
                  : dtype == GM_FLOAT64 ? multiply / 4 + unsplit
                                        : multiply / 20;
    choice->shape = false; /* whether to round up */
    if (loss > GM_LAUNCH_SECONDS) {
        double rounding = preparing_seconds(product, device, true);
        choice->shape = rounding < loss;
        busy += fmin(rounding, loss);
    }
    return fmax(call_seconds, start_seconds + busy);
}

const gm_path gm_path_vendor = {"vendor", estimate, run, false};
