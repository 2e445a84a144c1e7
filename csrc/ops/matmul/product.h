/* A product in the one form that the planner and the paths know. */
#pragma once

#include <math.h>

#include "jit/program.h"
#include "ops/matmul/matmul.h"

/* Each array is a computed stack of three axes, of the product's type, and none is empty. c has
 * passed the write gate, overlaps neither input, and is not in column order. */
typedef struct {
    gm_array a, b, c;
    gm_scalar alpha, beta;
    gm_precision precision;
    bool is_symmetric; /* b is a's transpose, and beta is zero */
} gm_product;

enum { GM_BATCH_AXIS, GM_ROW_AXIS, GM_COLUMN_AXIS };

/* The same product in physical terms. */
gm_gemm gm_product_gemm(const gm_product *);
gm_stack gm_stack_of(const gm_array *);

bool gm_product_is_plain(const gm_product *);

/* For a path that cannot apply alpha and beta, or write to c as it is laid out. Runs the plain
 * product into a temporary, and blends that into c. */
typedef gm_status (*gm_product_runner)(const gm_product *, const void *choice);
gm_status gm_product_through_temporary(const gm_product *, gm_product_runner, const void *choice);

/* c <- alpha * plain + beta * c, with scalars of `dtype`. A null `plain` stands for zeros. */
gm_status gm_product_blend(const gm_array *c, const gm_array *plain, gm_dtype dtype,
                           const gm_scalar *alpha, const gm_scalar *beta);

/* Picks the fastest path and runs it. */
gm_status gm_product_run(const gm_product *);

/* ---- The paths. Each estimates its seconds, or gives INFINITY for a product that it cannot take,
 * and notes the choices behind that estimate. */

typedef struct {
    int shape; /* of the tiles; -1 on entry leaves it open */
    int64_t splits;
    const struct gm_tiles *tiles;
} gm_choice;

typedef struct {
    const char *name;
    double (*estimate)(gm_choice *, const gm_product *, const gm_device *);
    gm_product_runner run;
    bool is_symmetric_by_itself; /* for real types, it sums c[i, j] and c[j, i] alike */
} gm_path;

extern const gm_path gm_path_vector, gm_path_direct, gm_path_tiled, gm_path_tensor, gm_path_vendor,
    gm_path_planes;

/* What the estimates assume of one processor, measured on an H100. Other GPUs have other numbers,
 * but much the same ratios between them. */
constexpr double GM_LAUNCH_SECONDS = 3.5e-6;
constexpr double GM_BYTES_PER_SECOND = 22e9;
constexpr double GM_INSTRUCTIONS_PER_SECOND = 220e9;

/* The host's launches overlap the device's work. The last term lets the lesser work break a tie. */
static inline double gm_launch_seconds(int launches, double device_seconds)
{
    return fmax(launches * GM_LAUNCH_SECONDS, launches * GM_LAUNCH_SECONDS / 2 + device_seconds) +
           device_seconds / 100;
}

typedef struct {
    int64_t batch, m, n, k;
} gm_extents;

static inline gm_extents gm_product_extents(const gm_product *product)
{
    const int64_t *c = product->c.layout.shape;
    return (gm_extents){c[GM_BATCH_AXIS], c[GM_ROW_AXIS], c[GM_COLUMN_AXIS],
                        product->a.layout.shape[GM_COLUMN_AXIS]};
}

/* The time to read both inputs and write the result, once. */
double gm_product_memory_seconds(const gm_product *, const gm_device *);

/* ---- Shared by our own kernels */

/* `pack_bytes` is the size of the kernel's loads and stores. */
gm_product_params gm_product_params_of(const gm_gemm *, int pack_bytes);
/* The type of the sums. */
gm_dtype gm_product_number(gm_dtype);

/* Appends kernels/product.cl for a type. */
void gm_product_write_arithmetic(gm_text *, gm_dtype);

gm_status gm_product_mirror(const gm_product *);
