/* Running sums, products and the like. */
#pragma once

#include "array/array.h"
#include "base/operations.h"

/* Accumulates an associative operation along the middle one of three axes, in `dtype`, which is
 * not float16. `heads` may be null, or a dense bool vector that marks where to start afresh. */
gm_status gm_scan(gm_array *out, const gm_array *in, gm_op, gm_dtype dtype, const gm_array *heads);
