/* Products with an extent of one. They move memory and little else, which the elementwise and
 * reduction kernels already do at full speed. */
#include <math.h>

#include "array/evaluate.h"
#include "ops/matmul/product.h"
#include "ops/reduce.h"

static double estimate(gm_choice *choice, const gm_product *product, const gm_device *device)
{
    gm_extents size = gm_product_extents(product);
    if (size.m > 1 && size.n > 1 && size.k > 1)
        return INFINITY;
    /* Few long sums need a second launch. */
    bool splits = size.k > 256 && size.batch * size.m * size.n < 4096;
    return gm_launch_seconds(1 + splits + !gm_product_is_plain(product),
                             gm_product_memory_seconds(product, device));
}

static gm_status run(const gm_product *product, const void *choice)
{
    if (!gm_product_is_plain(product))
        return gm_product_through_temporary(product, run, choice);
    gm_extents size = gm_product_extents(product);
    gm_dtype dtype = gm_compute_dtype(product->c.dtype);
    gm_array a = product->a, b = product->b;
    gm_term from_a = gm_term_array(&a, dtype), from_b = gm_term_array(&b, dtype);
    gm_term terms = gm_term_binary(GM_OP_multiply, &from_a, &from_b);
    if (size.k == 1) {
        terms.dtype = product->c.dtype;
        return gm_assign(&product->c, &terms);
    }

    /* The vector is turned to broadcast against the matrix. */
    bool sums_rows = size.n == 1;
    gm_layout_swap(sums_rows ? &b.layout : &a.layout, GM_ROW_AXIS, GM_COLUMN_AXIS);
    gm_reduction sum = {GM_OP_add, 1u << (sums_rows ? GM_COLUMN_AXIS : GM_ROW_AXIS), 1};
    return gm_reduce(&product->c, &sum, &terms, sums_rows ? &a.layout : &b.layout,
                     gm_itemsize(a.dtype));
}

const gm_path gm_path_vector = {"vector", estimate, run, true};
