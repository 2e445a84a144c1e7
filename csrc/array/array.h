/* An array: a typed view of a buffer. */
#pragma once

#include "array/buffer.h"

/* An array either owns a share of its buffer, and is released, or is a plain copy of one that does,
 * with its layout changed at will. Functions that fill `out` make the first kind. */
typedef struct {
    gm_buffer *buffer;
    gm_dtype dtype;
    gm_layout layout;
} gm_array;

static inline void gm_array_copy_view(gm_array *to, const gm_array *from)
{
    to->buffer = from->buffer;
    to->dtype = from->dtype;
    gm_layout_copy(&to->layout, &from->layout);
}

static inline gm_context *gm_array_context(const gm_array *array)
{
    return array->buffer->context;
}

/* The memory of a computed array, as a kernel takes it. Null if there is no array or no buffer. */
static inline void *gm_array_handle(const gm_array *array)
{
    return array && array->buffer ? array->buffer->block->handle : nullptr;
}

static inline int64_t gm_array_size(const gm_array *array)
{
    return gm_layout_size(&array->layout);
}

static inline int64_t gm_array_bytes(const gm_array *array)
{
    return gm_array_size(array) * gm_itemsize(array->dtype);
}

static inline gm_status gm_array_check_alive(const gm_array *array)
{
    if (!gm_buffer_is_freed(array->buffer))
        return GM_OK;
    return gm_fail(GM_ERR_VALUE, "this matrix of shape %s has been freed",
                   gm_layout_describe(&array->layout).text);
}

/* Does nothing to an array whose buffer is null. */
static inline void gm_array_release(gm_array *array)
{
    if (array->buffer)
        gm_buffer_release(array->buffer);
    array->buffer = nullptr;
}

/* With no memory yet. Only the shape of `shape` counts. */
gm_status gm_array_create(gm_array *out, gm_context *, gm_dtype, const gm_layout *shape,
                          const gm_order *);
gm_status gm_array_empty(gm_array *out, gm_context *, gm_dtype, const gm_layout *shape,
                         const gm_order *);
/* In C order. */
gm_status gm_array_temporary(gm_array *out, gm_context *, gm_dtype, const gm_layout *shape);

/* Over a block that is already filled, and that the array takes over even if this fails. */
gm_status gm_array_adopt(gm_array *out, gm_context *, gm_dtype, const gm_layout *, gm_block *);

/* A view of the buffer's rows, without their padding. It takes no reference. */
gm_array gm_array_of_rows(gm_buffer *, gm_dtype);
/* Whether it reaches every item of its buffer. */
bool gm_array_is_whole(const gm_array *);
/* Whether both are the same items of the same buffer. */
bool gm_array_equal(const gm_array *, const gm_array *);
bool gm_array_may_overlap(const gm_array *, const gm_array *);

/* Makes the buffer able to serve a new view that may cut across its rows, by unpadding it. */
gm_status gm_array_make_fit(const gm_array *view);

/* Removes the padding of its buffer. Every view stays valid. */
gm_status gm_array_unpad(const gm_array *);

/* Readies the buffer for another library: computed, unpadded for good, and never deferred over. */
gm_status gm_array_share(const gm_array *);

/* Gives the memory back now, whatever views remain. */
gm_status gm_array_free(const gm_array *);

/* A view of the same computed items, through a dense stand-in for their buffer, so that its layout
 * is physical and can be stretched over the padding. It bypasses the write gate. */
void gm_array_expose(gm_array *out, gm_buffer *stand_in, const gm_array *);
