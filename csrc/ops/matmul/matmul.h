/* Matrix products, with NumPy's rules for vectors and stacks. */
#pragma once

#include "array/array.h"

typedef enum {
    GM_PRECISION_DEFAULT, /* the fastest way that loses no accuracy */
    GM_PRECISION_NATIVE,  /* only the type's own arithmetic */
    GM_PRECISION_TF32,    /* float32 inputs may be rounded to 11 bits */
} gm_precision;

/* alpha * a @ b + beta * c, computed in `dtype`. */
typedef struct {
    const gm_array *a, *b;
    gm_dtype dtype;
    gm_scalar alpha, beta; /* of gm_compute_dtype(dtype) */
    gm_precision precision;
} gm_matmul;

/* The shape of a @ b. */
gm_status gm_matmul_shape(gm_layout *out, const gm_layout *a, const gm_layout *b);

/* Refuses a destination that cannot hold a result of that shape, stacked as often as it likes. */
gm_status gm_matmul_check_destination(const gm_layout *destination, const gm_layout *a,
                                      const gm_layout *b);

/* c may be of another type, and may overlap the inputs. */
gm_status gm_matmul_into(const gm_array *c, const gm_matmul *);
