/* Making, comparing, unpadding and freeing arrays. */
#include "array/array.h"

#include "array/evaluate.h"

gm_status gm_array_create(gm_array *out, gm_context *context, gm_dtype dtype,
                          const gm_layout *shape, const gm_order *order)
{
    int itemsize = gm_itemsize(dtype);
    out->buffer = NULL;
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
    gm_buffer_set_contents(out->buffer, block, NULL);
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
    *out = (gm_array){NULL, dtype, *layout};
    gm_status status = gm_buffer_create(&out->buffer, context, layout, gm_itemsize(dtype));
    if (status) {
        gm_block_release(block);
        return status;
    }
    gm_buffer_drop_padding(out->buffer);
    gm_buffer_set_contents(out->buffer, block, NULL);
    return GM_OK;
}

bool gm_array_equal(const gm_array *a, const gm_array *b)
{
    return a->buffer == b->buffer && a->dtype == b->dtype &&
           gm_layout_equal(&a->layout, &b->layout);
}

bool gm_array_may_overlap(const gm_array *a, const gm_array *b)
{
    return a->buffer == b->buffer && gm_layout_may_overlap(&a->layout, gm_itemsize(a->dtype),
                                                           &b->layout, gm_itemsize(b->dtype));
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

gm_status gm_array_make_fit(const gm_array *view)
{
    gm_buffer *buffer = view->buffer;
    gm_context *context = buffer->context;
    GM_TRY(gm_array_check_alive(view));
    if (gm_buffer_fits(buffer, &view->layout))
        return GM_OK;
    GM_TRY(gm_make_room(context, buffer->pending ? 0 : gm_buffer_bytes(buffer)));
    if (buffer->pending) {
        gm_buffer_drop_padding(buffer);
        return GM_OK;
    }

    gm_block *block;
    GM_TRY(gm_pool_alloc(&block, &context->memory, buffer->rows * buffer->width_bytes));
    int itemsize = gm_itemsize(view->dtype);
    gm_buffer stand_in;
    stand_in_for(&stand_in, context, block);
    gm_layout all = {
        2, 0, {buffer->rows, buffer->width_bytes / itemsize}, {buffer->width_bytes, itemsize}};
    gm_status status =
        gm_copy(&(gm_array){&stand_in, view->dtype, all}, &(gm_array){buffer, view->dtype, all});
    if (status) {
        gm_block_release(block);
        return status;
    }
    gm_buffer_drop_padding(buffer);
    gm_buffer_set_contents(buffer, block, NULL);
    return GM_OK;
}

gm_status gm_array_free(const gm_array *array)
{
    GM_TRY(gm_compute_readers(array->buffer));
    gm_buffer_set_contents(array->buffer, NULL, NULL);
    return GM_OK;
}
