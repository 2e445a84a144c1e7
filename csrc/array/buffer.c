/* A buffer's geometry and lifetime. */
#include "array/buffer.h"

#include <stdlib.h>

#include "array/expression.h"

/* Together these keep padding under an eighth of a buffer: a tenth for the pitch, and at most
 * seven spare rows in 512. Memory is read in whole sectors, padding too, so an alignment past the
 * 16 bytes that vector loads need is worth less. */
enum {
    PITCH_SHARE = 10,
    WIDER_PITCH_SHARE = 32,
    NARROWEST_PADDED_BYTES = 128,
    FEWEST_ROWS_WITH_SPARES = 512
};

static int64_t choose_pitch(int64_t width_bytes, int alignment)
{
    for (; alignment >= 16 && width_bytes >= NARROWEST_PADDED_BYTES; alignment /= 2) {
        int64_t pitch = (width_bytes + alignment - 1) & -(int64_t)alignment;
        if ((pitch - width_bytes) * (alignment > 16 ? WIDER_PITCH_SHARE : PITCH_SHARE) <=
            width_bytes)
            return pitch;
    }
    return width_bytes;
}

gm_status gm_buffer_create(gm_buffer **out, gm_context *context, const gm_layout *layout,
                           int itemsize)
{
    gm_buffer *buffer = malloc(sizeof *buffer);
    if (!buffer)
        return gm_fail_host_memory();
    *buffer = (gm_buffer){.context = context, .rows = 1, .width_bytes = itemsize, .owners = 1};
    gm_list_init(&buffer->readers);

    for (int axis = 0; axis < layout->ndim; axis++) {
        bool is_row = layout->strides[axis] == itemsize && layout->shape[axis] > 1;
        *(is_row ? &buffer->width_bytes : &buffer->rows) *= layout->shape[axis];
    }
    int alignment = buffer->rows > 1 ? context->device->pitch_alignment : 0;
    buffer->pitch_bytes = choose_pitch(buffer->width_bytes, alignment);
    if (alignment && buffer->rows >= FEWEST_ROWS_WITH_SPARES)
        buffer->spare_rows = -buffer->rows & 7;
    *out = buffer;
    return GM_OK;
}

/* Adds the buffer to the context's totals, or with -1 takes it out. */
static void account(const gm_buffer *buffer, int sign)
{
    if (buffer->pending && buffer->owners)
        buffer->context->promised_bytes += sign * gm_buffer_bytes(buffer);
    else if (buffer->block && !buffer->owners)
        buffer->context->hoarded_bytes += sign * buffer->block->nbytes;
}

void gm_buffer_set_contents(gm_buffer *buffer, gm_block *block, gm_expression *pending)
{
    gm_expression *replaced = buffer->pending;
    account(buffer, -1);
    gm_block_release(buffer->block);
    buffer->block = block;
    buffer->pending = pending;
    account(buffer, +1);
    if (replaced)
        gm_expression_destroy(replaced);
}

void gm_buffer_drop_padding(gm_buffer *buffer)
{
    account(buffer, -1);
    buffer->pitch_bytes = buffer->width_bytes;
    buffer->spare_rows = 0;
    account(buffer, +1);
}

static void destroy_if_unused(gm_buffer *buffer)
{
    if (buffer->owners || !gm_list_is_empty(&buffer->readers))
        return;
    gm_buffer_set_contents(buffer, nullptr, nullptr);
    free(buffer);
}

void gm_buffer_release(gm_buffer *buffer)
{
    account(buffer, -1);
    buffer->owners--;
    account(buffer, +1);
    destroy_if_unused(buffer);
}

void gm_buffer_abandon(gm_buffer *buffer)
{
    gm_context *context = buffer->context;
    if (buffer->owners > 1 || !context->is_held) {
        gm_buffer_release(buffer);
        return;
    }
    buffer->next_orphan = context->orphans;
    context->orphans = buffer;
}

void gm_buffer_remove_reader(gm_buffer *buffer, gm_link *reader)
{
    gm_list_remove(reader);
    destroy_if_unused(buffer);
}

bool gm_buffer_fits(const gm_buffer *buffer, const gm_layout *view, int itemsize)
{
    if (!gm_buffer_is_padded(buffer) || !gm_layout_size(view))
        return true;
    int64_t first = view->offset % buffer->width_bytes, low = first, high = first;
    for (int axis = 0; axis < view->ndim; axis++) {
        int64_t step = (view->offset + view->strides[axis]) % buffer->width_bytes - first;
        *(step < 0 ? &low : &high) += step * (view->shape[axis] - 1);
    }
    return low >= 0 && high + itemsize <= buffer->width_bytes &&
           buffer->width_bytes % itemsize == 0;
}

void gm_buffer_locate(gm_layout *physical, const gm_buffer *buffer, const gm_layout *view)
{
    int64_t padding = buffer->pitch_bytes - buffer->width_bytes;
    int64_t row = padding ? view->offset / buffer->width_bytes : 0;
    for (int axis = 0; axis < view->ndim; axis++) {
        int64_t stride = view->strides[axis];
        int64_t rows = padding ? (view->offset + stride) / buffer->width_bytes - row : 0;
        physical->shape[axis] = view->shape[axis];
        physical->strides[axis] = stride + rows * padding;
    }
    physical->offset = view->offset + row * padding;
    physical->ndim = view->ndim;
}
