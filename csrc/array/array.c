/* Making, comparing, unpadding and freeing arrays. */
#include "array/array.h"

#include "array/evaluate.h"

gm_status gm_array_create(gm_array *out, gm_context *context, gm_dtype dtype,
                          const gm_layout *shape, const gm_order *order)
{
    int itemsize = gm_itemsize(dtype);
    out->buffer = nullptr;
    GM_TRY(gm_context_check_dtype(context, dtype));
    GM_TRY(gm_layout_check_shape(shape, itemsize));
    out->dtype = dtype;
    out->layout.ndim = shape->ndim;
    for (int axis = 0; axis < shape->ndim; axis++)
        out->layout.shape[axis] = shape->shape[axis];
    gm_layout_pack(&out->layout, itemsize, order);
    return gm_buffer_create(&out->buffer, context, &out->layout, itemsize);
}

gm_status gm_array_empty(gm_array *out, gm_context *context, gm_dtype dtype, const gm_layout *shape,
                         const gm_order *order)
{
    GM_TRY(gm_array_create(out, context, dtype, shape, order));
    int64_t nbytes = gm_buffer_bytes(out->buffer);
    gm_block *block;
    gm_status status;
    if ((status = gm_make_room(context, nbytes)) ||
        (status = gm_pool_alloc(&block, &context->memory, nbytes))) {
        gm_array_release(out);
        return status;
    }
    gm_buffer_set_contents(out->buffer, block, nullptr);
    return GM_OK;
}

gm_status gm_array_temporary(gm_array *out, gm_context *context, gm_dtype dtype,
                             const gm_layout *shape)
{
    gm_order order = gm_order_c();
    return gm_array_empty(out, context, dtype, shape, &order);
}

gm_status gm_array_adopt(gm_array *out, gm_context *context, gm_dtype dtype,
                         const gm_layout *layout, gm_block *block)
{
    *out = (gm_array){nullptr, dtype, *layout};
    gm_status status = gm_buffer_create(&out->buffer, context, layout, gm_itemsize(dtype));
    if (status) {
        gm_block_release(block);
        return status;
    }
    gm_buffer_drop_padding(out->buffer);
    gm_buffer_set_contents(out->buffer, block, nullptr);
    return GM_OK;
}

bool gm_array_is_whole(const gm_array *array)
{
    int itemsize = gm_itemsize(array->dtype);
    gm_order order = gm_order_of_copy(&array->layout, itemsize);
    return gm_array_bytes(array) == array->buffer->rows * array->buffer->width_bytes &&
           gm_layout_is_packed(&array->layout, itemsize, &order);
}

bool gm_array_equal(const gm_array *a, const gm_array *b)
{
    return a->buffer == b->buffer && a->dtype == b->dtype &&
           gm_layout_equal(&a->layout, &b->layout);
}

static bool share_addresses(const gm_array *a, const gm_array *b)
{
    gm_layout from_a = b->layout;
    from_a.offset +=
        (int64_t)((uintptr_t)b->buffer->block->handle - (uintptr_t)a->buffer->block->handle);
    return gm_layout_may_overlap(&a->layout, gm_itemsize(a->dtype), &from_a, gm_itemsize(b->dtype));
}

bool gm_array_may_overlap(const gm_array *a, const gm_array *b)
{
    /* Another library can lend us the same memory twice, or lend us back our own. */
    if (a->buffer != b->buffer)
        return a->buffer->is_shared && b->buffer->is_shared && a->buffer->block &&
               b->buffer->block && share_addresses(a, b);
    return gm_layout_may_overlap(&a->layout, gm_itemsize(a->dtype), &b->layout,
                                 gm_itemsize(b->dtype));
}

static void stand_in_for(gm_buffer *stand_in, gm_context *context, gm_block *block)
{
    *stand_in = (gm_buffer){.context = context,
                            .block = block,
                            .rows = 1,
                            .width_bytes = block->nbytes,
                            .pitch_bytes = block->nbytes,
                            .owners = 1};
    gm_list_init(&stand_in->readers);
}

void gm_array_expose(gm_array *out, gm_buffer *stand_in, const gm_array *array)
{
    stand_in_for(stand_in, gm_array_context(array), array->buffer->block);
    out->buffer = stand_in;
    out->dtype = array->dtype;
    gm_buffer_locate(&out->layout, array->buffer, &array->layout);
}

gm_array gm_array_of_rows(gm_buffer *buffer, gm_dtype dtype)
{
    int itemsize = gm_itemsize(dtype);
    gm_layout rows = {
        2, 0, {buffer->rows, buffer->width_bytes / itemsize}, {buffer->width_bytes, itemsize}};
    return (gm_array){buffer, dtype, rows};
}

static gm_status unpad(const gm_array *view)
{
    gm_buffer *buffer = view->buffer;
    gm_context *context = buffer->context;
    GM_TRY(gm_make_room(context, buffer->pending ? 0 : gm_buffer_bytes(buffer)));
    if (buffer->pending) {
        gm_buffer_drop_padding(buffer);
        return GM_OK;
    }

    gm_block *block;
    GM_TRY(gm_pool_alloc(&block, &context->memory, buffer->rows * buffer->width_bytes));
    gm_dtype dtype = buffer->width_bytes % gm_itemsize(view->dtype) ? GM_UINT8 : view->dtype;
    gm_buffer stand_in;
    stand_in_for(&stand_in, context, block);
    gm_array all = gm_array_of_rows(buffer, dtype);
    gm_status status = gm_copy(&(gm_array){&stand_in, dtype, all.layout}, &all);
    if (status) {
        gm_block_release(block);
        return status;
    }
    gm_buffer_drop_padding(buffer);
    gm_buffer_set_contents(buffer, block, nullptr);
    return GM_OK;
}

gm_status gm_array_make_fit(const gm_array *view)
{
    GM_TRY(gm_array_check_alive(view));
    return gm_buffer_fits(view->buffer, &view->layout, gm_itemsize(view->dtype)) ? GM_OK
                                                                                 : unpad(view);
}

gm_status gm_array_unpad(const gm_array *array)
{
    GM_TRY(gm_array_check_alive(array));
    return gm_buffer_is_padded(array->buffer) ? unpad(array) : GM_OK;
}

gm_status gm_array_share(const gm_array *array)
{
    GM_TRY(gm_array_unpad(array));
    GM_TRY(gm_begin_write(array));
    gm_buffer_note_shared(array->buffer);
    return gm_kernels_settle(&gm_array_context(array)->kernels);
}

gm_status gm_array_free(const gm_array *array)
{
    GM_TRY(gm_compute_readers(array->buffer));
    gm_buffer_set_contents(array->buffer, nullptr, nullptr);
    return GM_OK;
}
