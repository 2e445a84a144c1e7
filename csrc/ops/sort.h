/* Sorting and searching, in NumPy's order. */
#pragma once

#include "array/array.h"

/* Sorts each row of a matrix, stably. The results are flat: the items, and unless `positions` is
 * null, the int32 place in its row that each came from. */
gm_status gm_sort(gm_array *items, gm_array *positions, const gm_array *rows);

/* Where each item of the vector `wanted` would go in the vector `sorted`, of the same type. */
gm_status gm_search(gm_array *out, const gm_array *sorted, const gm_array *wanted, bool from_right);
