/* A buffer: the memory that views share, or the expression that will fill it.
 *
 * Views address a buffer as if it were dense. Its rows of `width_bytes` really lie `pitch_bytes`
 * apart, so the dense offset i is at i / width * pitch + i % width. */
#pragma once

#include "array/context.h"
#include "base/layout.h"

typedef struct gm_expression gm_expression;

/* What is known of a buffer of integers since it was last written, which spares checking them as
 * indices, and so a wait. */
typedef struct {
    bool are_known, are_distinct;
    gm_dtype dtype;
    int64_t lowest, highest;
} gm_bounds;

typedef struct gm_buffer {
    gm_context *context;
    gm_block *block;        /* at most one of these two is set; */
    gm_expression *pending; /* with neither, the buffer has been freed */
    int64_t rows, width_bytes, pitch_bytes;
    int64_t spare_rows; /* allocated past the last row, so that a product can round up its sizes */
    bool is_shared;     /* another library can read and write it at any time */
    gm_bounds bounds;
    uint64_t edition; /* 0 until someone asks for it, and again after each write */

    /* It lives while it has either. */
    int owners;
    gm_link readers; /* of the pending expressions that read it */
    struct gm_buffer *next_orphan;
} gm_buffer;

/* Has one owner and no memory yet. Its rows are those of the packed `layout`. */
gm_status gm_buffer_create(gm_buffer **out, gm_context *, const gm_layout *layout, int itemsize);

static inline int64_t gm_buffer_bytes(const gm_buffer *buffer)
{
    return (buffer->rows + buffer->spare_rows) * buffer->pitch_bytes;
}

static inline bool gm_buffer_is_padded(const gm_buffer *buffer)
{
    return buffer->pitch_bytes != buffer->width_bytes;
}

static inline bool gm_buffer_is_freed(const gm_buffer *buffer)
{
    return !buffer->block && !buffer->pending;
}

static inline void gm_buffer_note_write(gm_buffer *buffer)
{
    buffer->bounds.are_known = false;
    buffer->edition = 0;
}

static inline void gm_buffer_note_shared(gm_buffer *buffer)
{
    gm_buffer_note_write(buffer);
    buffer->is_shared = buffer->context->kernels.launches_at_once = true;
}

/* Takes over the block or the expression, and releases whatever the buffer had. */
void gm_buffer_set_contents(gm_buffer *, gm_block *, gm_expression *);
/* For a pending buffer, or one whose block is about to be replaced by a dense copy. */
void gm_buffer_drop_padding(gm_buffer *);

/* For code that holds the context. */
void gm_buffer_release(gm_buffer *);
/* For code that does not, such as a deallocator. */
void gm_buffer_abandon(gm_buffer *);
void gm_buffer_remove_reader(gm_buffer *, gm_link *);

/* Whether the view steps evenly through memory despite the padding. Only a reshape or explicit
 * strides can make one that does not. */
bool gm_buffer_fits(const gm_buffer *, const gm_layout *view, int itemsize);
/* The offset and strides in real memory of a view that fits. */
void gm_buffer_locate(gm_layout *physical, const gm_buffer *, const gm_layout *view);
