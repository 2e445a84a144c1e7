/* Shapes and strides, with NumPy's rules for ordering, broadcasting and reshaping them. */
#pragma once

#include "base/integers.h"
#include "base/status.h"
#include "base/text.h"

constexpr int GM_MAX_DIMS = 16;

/* Offset and strides are in bytes. */
typedef struct {
    int ndim;
    int64_t offset;
    int64_t shape[GM_MAX_DIMS], strides[GM_MAX_DIMS];
} gm_layout;

/* Axes from the outermost in memory to the innermost. */
typedef struct {
    uint8_t axes[GM_MAX_DIMS];
} gm_order;

/* A set of axes, one bit each. */
typedef uint32_t gm_axes;

static inline int64_t gm_layout_size(const gm_layout *layout)
{
    int64_t size = 1;
    for (int axis = 0; axis < layout->ndim; axis++)
        size *= layout->shape[axis];
    return size;
}

/* Quicker than assigning the whole struct, most of which is unused. */
static inline void gm_layout_copy(gm_layout *to, const gm_layout *from)
{
    enum { USUAL_DIMS = 4 };
    to->ndim = from->ndim;
    to->offset = from->offset;
    __builtin_memcpy(to->shape, from->shape, USUAL_DIMS * sizeof *to->shape);
    __builtin_memcpy(to->strides, from->strides, USUAL_DIMS * sizeof *to->strides);
    if (from->ndim > USUAL_DIMS)
        *to = *from;
}

static inline gm_phrase gm_layout_describe(const gm_layout *layout)
{
    return gm_describe_shape(layout->ndim, layout->shape);
}

/* The stride along `axis` once the layout is broadcast to `ndim` dimensions. */
static inline int64_t gm_layout_broadcast_stride(const gm_layout *layout, int ndim, int axis)
{
    axis -= ndim - layout->ndim;
    return axis < 0 || layout->shape[axis] == 1 ? 0 : layout->strides[axis];
}

gm_order gm_order_c();
gm_order gm_order_f(int ndim);
/* NumPy's order="K" for a copy of one array. */
gm_order gm_order_of_copy(const gm_layout *, int itemsize);
/* NumPy's order="K" for the result of a ufunc on operands that broadcast to `ndim` dimensions. */
gm_order gm_order_of_result(int ndim, const gm_layout *const *operands, int count);

/* Refuses a negative extent, and a size whose bytes could overflow. */
gm_status gm_layout_check_shape(const gm_layout *, int itemsize);
/* Gives a shape the strides of a dense array. */
void gm_layout_pack(gm_layout *, int itemsize, const gm_order *);
bool gm_layout_is_packed(const gm_layout *, int itemsize, const gm_order *);

bool gm_layout_same_shape(const gm_layout *, const gm_layout *);
/* Whether both name the same bytes for every index. */
bool gm_layout_equal(const gm_layout *, const gm_layout *);
/* False only if no byte belongs to both. */
bool gm_layout_may_overlap(const gm_layout *a, int a_itemsize, const gm_layout *b, int b_itemsize);
/* The first byte of the lowest item and of the highest. The layout must not be empty. */
void gm_layout_bounds(int64_t *low, int64_t *high, const gm_layout *);

/* Widens the shape of `into` so that `other` broadcasts to it. */
gm_status gm_layout_broadcast_shapes(gm_layout *into, const gm_layout *other);
bool gm_layout_broadcasts_to(const gm_layout *, const gm_layout *shape);
/* `shape` must be one that the layout broadcasts to. */
void gm_layout_broadcast(gm_layout *, const gm_layout *shape);

void gm_layout_permute(gm_layout *, const gm_order *);
void gm_layout_swap(gm_layout *, int axis, int other);
/* Adds an axis of length one. The caller has checked that there is room. */
void gm_layout_insert(gm_layout *, int axis);
void gm_layout_remove(gm_layout *, int axis);
void gm_layout_narrow(gm_layout *, int axis, int64_t start, int64_t length);
/* Drops axes of length one and merges neighbours that step as one axis would. */
void gm_layout_collapse(gm_layout *);
/* Gives `shape`, of the same size, strides that walk `from` in C order, if any exist. */
bool gm_layout_reshape(gm_layout *shape, const gm_layout *from, int itemsize);
