/* Shapes and strides. */
#include "base/layout.h"

#include <string.h>

gm_order gm_order_c()
{
    return (gm_order){{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}};
}

gm_order gm_order_f(int ndim)
{
    gm_order order = gm_order_c();
    for (int i = 0; i < ndim; i++)
        order.axes[i] = (uint8_t)(ndim - 1 - i);
    return order;
}

gm_order gm_order_of_copy(const gm_layout *layout, int itemsize)
{
    gm_order order = gm_order_c();
    if (gm_layout_is_packed(layout, itemsize, &order))
        return order;
    for (int axis = 1; axis < layout->ndim; axis++) {
        int64_t stride = gm_abs(layout->strides[axis]);
        int place = axis;
        for (; place && gm_abs(layout->strides[order.axes[place - 1]]) < stride; place--)
            order.axes[place] = order.axes[place - 1];
        order.axes[place] = (uint8_t)axis;
    }
    return order;
}

typedef enum { NO_OPINION, STAYS_OUTSIDE, MOVES_INSIDE } verdict;

/* An axis moves inside another only if every operand that steps along both agrees. */
static verdict compare_axes(int axis, int other, int ndim, const gm_layout *const *operands,
                            int count)
{
    verdict result = NO_OPINION;
    for (int i = 0; i < count; i++) {
        int64_t stride = gm_abs(gm_layout_broadcast_stride(operands[i], ndim, axis));
        int64_t other_stride = gm_abs(gm_layout_broadcast_stride(operands[i], ndim, other));
        if (!stride || !other_stride)
            continue;
        if (stride >= other_stride)
            return STAYS_OUTSIDE;
        result = MOVES_INSIDE;
    }
    return result;
}

gm_order gm_order_of_result(int ndim, const gm_layout *const *operands, int count)
{
    gm_order order = gm_order_c();
    for (int axis = ndim - 2; axis >= 0; axis--) {
        int place = axis;
        for (int next = axis + 1; next < ndim; next++) {
            verdict result = compare_axes(axis, order.axes[next], ndim, operands, count);
            if (result == STAYS_OUTSIDE)
                break;
            if (result == MOVES_INSIDE)
                place = next;
        }
        for (int i = axis; i < place; i++)
            order.axes[i] = order.axes[i + 1];
        order.axes[place] = (uint8_t)axis;
    }
    return order;
}

gm_status gm_layout_check_shape(const gm_layout *layout, int itemsize)
{
    /* The factor leaves room for padding and rounding, so no later sum can overflow. */
    int64_t nbytes = 2 * (int64_t)itemsize;
    for (int axis = 0; axis < layout->ndim; axis++) {
        if (layout->shape[axis] < 0)
            return gm_fail(GM_ERR_VALUE, "negative dimensions are not allowed: %s",
                           gm_layout_describe(layout).text);
        if (ckd_mul(&nbytes, nbytes, gm_max(layout->shape[axis], 1)))
            return gm_fail(GM_ERR_VALUE, "a matrix of shape %s is too big: its size overflows",
                           gm_layout_describe(layout).text);
    }
    return GM_OK;
}

void gm_layout_pack(gm_layout *layout, int itemsize, const gm_order *order)
{
    int64_t stride = itemsize;
    layout->offset = 0;
    for (int i = layout->ndim - 1; i >= 0; i--) {
        layout->strides[order->axes[i]] = stride;
        stride *= gm_max(layout->shape[order->axes[i]], 1);
    }
}

bool gm_layout_is_packed(const gm_layout *layout, int itemsize, const gm_order *order)
{
    int64_t stride = itemsize;
    for (int i = layout->ndim - 1; i >= 0; i--) {
        int axis = order->axes[i];
        if (layout->shape[axis] != 1 && layout->strides[axis] != stride)
            return gm_layout_size(layout) == 0;
        stride *= layout->shape[axis];
    }
    return true;
}

bool gm_layout_same_shape(const gm_layout *a, const gm_layout *b)
{
    if (a->ndim != b->ndim)
        return false;
    for (int axis = 0; axis < a->ndim; axis++)
        if (a->shape[axis] != b->shape[axis])
            return false;
    return true;
}

bool gm_layout_equal(const gm_layout *a, const gm_layout *b)
{
    if (a->offset != b->offset || !gm_layout_same_shape(a, b))
        return false;
    for (int axis = 0; axis < a->ndim; axis++)
        if (a->shape[axis] != 1 && a->strides[axis] != b->strides[axis])
            return false;
    return true;
}

void gm_layout_bounds(int64_t *low, int64_t *high, const gm_layout *layout)
{
    *low = *high = layout->offset;
    for (int axis = 0; axis < layout->ndim; axis++) {
        int64_t reach = layout->strides[axis] * (layout->shape[axis] - 1);
        *(reach < 0 ? low : high) += reach;
    }
}

/* The bytes [start, start + length) that a layout can touch, counted modulo `period`. */
typedef struct {
    int64_t start, length;
} window;

static window window_in_period(const gm_layout *layout, int itemsize, int64_t period)
{
    window found = {layout->offset, itemsize};
    for (int axis = 0; axis < layout->ndim; axis++) {
        int64_t reach = layout->strides[axis] % period * (layout->shape[axis] - 1);
        found.start += gm_min(reach, 0);
        found.length += gm_abs(reach);
    }
    return found;
}

bool gm_layout_may_overlap(const gm_layout *a, int a_itemsize, const gm_layout *b, int b_itemsize)
{
    if (!gm_layout_size(a) || !gm_layout_size(b))
        return false;
    int64_t a_low, a_high, b_low, b_high;
    gm_layout_bounds(&a_low, &a_high, a);
    gm_layout_bounds(&b_low, &b_high, b);
    if (a_high + a_itemsize <= b_low || b_high + b_itemsize <= a_low)
        return false;

    /* Different columns of one matrix interleave, yet never meet modulo the row stride. */
    for (int axis = 0; axis < a->ndim; axis++) {
        int64_t period = gm_abs(a->strides[axis]);
        if (!period)
            continue;
        window in_a = window_in_period(a, a_itemsize, period);
        window in_b = window_in_period(b, b_itemsize, period);
        int64_t gap = ((in_b.start - in_a.start) % period + period) % period;
        if (gap >= in_a.length && gap + in_b.length <= period)
            return false;
    }
    return true;
}

gm_status gm_layout_broadcast_shapes(gm_layout *into, const gm_layout *other)
{
    int ndim = into->ndim > other->ndim ? into->ndim : other->ndim;
    int64_t shape[GM_MAX_DIMS];
    for (int back = 1; back <= ndim; back++) {
        int64_t ours = back <= into->ndim ? into->shape[into->ndim - back] : 1;
        int64_t theirs = back <= other->ndim ? other->shape[other->ndim - back] : 1;
        if (ours != theirs && ours != 1 && theirs != 1)
            return gm_fail(GM_ERR_VALUE,
                           "operands could not be broadcast together with shapes %s %s",
                           gm_layout_describe(into).text, gm_layout_describe(other).text);
        shape[ndim - back] = ours == 1 ? theirs : ours;
    }
    into->ndim = ndim;
    for (int axis = 0; axis < ndim; axis++)
        into->shape[axis] = shape[axis];
    return GM_OK;
}

bool gm_layout_broadcasts_to(const gm_layout *layout, const gm_layout *shape)
{
    int added = shape->ndim - layout->ndim;
    if (added < 0)
        return false;
    for (int axis = 0; axis < layout->ndim; axis++)
        if (layout->shape[axis] != 1 && layout->shape[axis] != shape->shape[axis + added])
            return false;
    return true;
}

void gm_layout_broadcast(gm_layout *layout, const gm_layout *shape)
{
    /* From the last axis, so that no entry is overwritten before it is read. */
    for (int axis = shape->ndim - 1; axis >= 0; axis--) {
        layout->strides[axis] = gm_layout_broadcast_stride(layout, shape->ndim, axis);
        layout->shape[axis] = shape->shape[axis];
    }
    layout->ndim = shape->ndim;
}

void gm_layout_permute(gm_layout *layout, const gm_order *order)
{
    gm_layout before = *layout;
    for (int i = 0; i < layout->ndim; i++) {
        layout->shape[i] = before.shape[order->axes[i]];
        layout->strides[i] = before.strides[order->axes[i]];
    }
}

void gm_layout_swap(gm_layout *layout, int axis, int other)
{
    int64_t length = layout->shape[axis], stride = layout->strides[axis];
    layout->shape[axis] = layout->shape[other];
    layout->strides[axis] = layout->strides[other];
    layout->shape[other] = length;
    layout->strides[other] = stride;
}

void gm_layout_insert(gm_layout *layout, int axis)
{
    for (int i = layout->ndim++; i > axis; i--) {
        layout->shape[i] = layout->shape[i - 1];
        layout->strides[i] = layout->strides[i - 1];
    }
    layout->shape[axis] = 1;
    layout->strides[axis] = 0;
}

void gm_layout_remove(gm_layout *layout, int axis)
{
    for (layout->ndim--; axis < layout->ndim; axis++) {
        layout->shape[axis] = layout->shape[axis + 1];
        layout->strides[axis] = layout->strides[axis + 1];
    }
}

void gm_layout_narrow(gm_layout *layout, int axis, int64_t start, int64_t length)
{
    layout->offset += start * layout->strides[axis];
    layout->shape[axis] = length;
}

void gm_layout_collapse(gm_layout *layout)
{
    int kept = 0;
    for (int axis = 0; axis < layout->ndim; axis++) {
        int64_t length = layout->shape[axis], stride = layout->strides[axis];
        if (length == 1)
            continue;
        if (kept && layout->strides[kept - 1] == stride * length)
            length *= layout->shape[--kept];
        layout->shape[kept] = length;
        layout->strides[kept++] = stride;
    }
    layout->ndim = kept;
}

bool gm_layout_reshape(gm_layout *shape, const gm_layout *from, int itemsize)
{
    if (!gm_layout_size(from)) {
        gm_order order = gm_order_c();
        gm_layout_pack(shape, itemsize, &order);
        return true;
    }
    /* Once collapsed, no two runs can be joined, so each must split into whole new axes. */
    gm_layout runs = *from;
    gm_layout_collapse(&runs);
    int run = runs.ndim;
    int64_t left = 1, stride = itemsize;
    for (int axis = shape->ndim - 1; axis >= 0; axis--) {
        int64_t length = shape->shape[axis];
        if (left == 1 && length != 1) {
            left = runs.shape[--run];
            stride = runs.strides[run];
        }
        if (left % length)
            return false;
        shape->strides[axis] = stride;
        stride *= length;
        left /= length;
    }
    shape->offset = from->offset;
    return true;
}
