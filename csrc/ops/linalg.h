/* Dense factorisations and Fourier transforms. Types are float32, float64 or complex. */
#pragma once

#include "array/array.h"

typedef enum { GM_SMALL_SOLVE, GM_SMALL_INVERT, GM_SMALL_PIVOTS, GM_SMALL_CHOLESKY } gm_small_task;

/* Whether our own kernel takes matrices of order n, beside so many right-hand sides. */
bool gm_small_linalg_fits(gm_dtype, int64_t n, int64_t sides);

/* One launch over stacks of three axes, none empty. `failures` is a dense bool vector that tells
 * which matrices were singular, or not positive definite. Only solving reads b. */
gm_status gm_small_linalg(const gm_array *x, const gm_array *failures, gm_small_task,
                          const gm_array *a, const gm_array *b);

/* Runs a vendor's routine on stacks of three axes whose rows are contiguous, and which it sees
 * transposed. It may write to any of them. */
gm_status gm_factorize(gm_routine, int option, const gm_array *const *operands, int count);

/* Transforms the last `rank` axes of a dense array, without scaling. A real `in` or `out` makes it
 * a real transform, and one to a real `out` destroys `in`. */
gm_status gm_transform(const gm_array *out, const gm_array *in, int rank, bool is_inverse);
