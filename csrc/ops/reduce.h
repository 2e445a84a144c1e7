/* Reductions, fused with the expression that feeds them. */
#pragma once

#include "array/term.h"

/* `op` is add, multiply, maximum, minimum, fmax, fmin, logical_or or logical_and, which fold the
 * items; or it is greater or less, which find the position of the first best item, in C order. */
typedef struct {
    gm_op op;
    gm_axes axes;
    double divisor; /* of an inexact sum */
} gm_reduction;

static inline bool gm_reduction_finds_position(gm_op op)
{
    return op == GM_OP_greater || op == GM_OP_less;
}

/* `guide` has the term's shape. Its strides and `guide_itemsize` alone decide the order in which
 * items are combined, so neither fusion nor padding changes a bit of the result. `out` has the same
 * number of axes, with the reduced ones of length one, and shares no memory with the term. */
gm_status gm_reduce(const gm_array *out, const gm_reduction *, const gm_term *,
                    const gm_layout *guide, int guide_itemsize);
