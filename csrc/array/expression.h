/* An expression: one operation, recorded now and computed when its result is needed. */
#pragma once

#include "array/term.h"

typedef struct {
    gm_link link; /* among the readers of the array's buffer */
    gm_expression *expression;
    gm_array array;
} gm_reader;

struct gm_expression {
    gm_link link; /* among the context's pending expressions */
    gm_buffer *result;
    gm_layout layout; /* the result's own. Only through this view can it be inlined. */
    gm_term root, inputs[GM_MAX_INPUTS];
    int operations, leaves; /* in the tree below it, when it was recorded */
    gm_expression *twin;    /* another result of the same call, which is stored with this one */
    bool was_inlined;       /* and not stored; a second use stores it */

    /* Notes of the plan with the number `plan`. */
    uint64_t plan;
    int step;
    bool is_direct, reads_destination;

    int reader_count;
    gm_reader readers[];
};

/* Records a term that is an array, a scalar, or one call on those. `shape` and `order` are those of
 * the result. */
gm_status gm_defer(gm_array *out, gm_context *, const gm_term *, const gm_layout *shape,
                   const gm_order *);

/* Makes twins of two expressions, if they are there and read the same arrays into the same shape.
 */
void gm_expression_pair(gm_expression *, gm_expression *);

void gm_expression_destroy(gm_expression *);
