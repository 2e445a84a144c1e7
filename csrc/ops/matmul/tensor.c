/* Products on kernels/cuda/product_tensor.cu. It takes any view in one launch, where cuBLAS costs
 * three and needs round sizes, but it is slower on the largest products. */
#include <math.h>

#include "ops/matmul/tiles.h"

/* Each has eight warps of 8 by 4 threads. */
static const gm_tile_shape shapes[] = {
    {8, 4, 2, 4, 8, 512},   /* 16 by 16 */
    {16, 4, 2, 4, 4, 512},  /* 32 by 16 */
    {8, 8, 2, 4, 4, 512},   /* 16 by 32 */
    {16, 4, 2, 8, 4, 256},  /* 32 by 32 */
    {16, 16, 4, 4, 1, 128}, /* 64 by 64 */
    {32, 8, 4, 8, 1, 128},  /* 128 by 64 */
    {64, 4, 2, 4, 1, 128},  /* 128 by 16 */
    {8, 32, 2, 4, 1, 128},  /* 16 by 128 */
    {64, 4, 2, 8, 1, 64},   /* 128 by 32 */
    {8, 32, 4, 4, 1, 64},   /* 32 by 128 */
};

static gm_tile_loads loads_of(const gm_tile_shape *shape, gm_dtype dtype)
{
    return (gm_tile_loads){shape->depth_bytes >> gm_ceil_log2(gm_itemsize(dtype)), 16};
}

enum { LARGEST_CLUSTER = 8 };

/* The weights come from timings of the fastest shapes on 54 random products. */
static double busy_seconds(const gm_tile_work *work)
{
    const gm_tile_shape *shape = work->shape;
    gm_dtype dtype = work->product->c.dtype;
    gm_extents size = gm_product_extents(work->product);
    int64_t rows = gm_tile_rows(shape), columns = gm_tile_columns(shape);
    double rounds = (double)gm_pieces(work->depth, loads_of(shape, dtype).depth);
    double sums = (double)(rows * columns * gm_itemsize(gm_product_number(dtype)));
    double loaded = (double)((gm_min(rows, size.m) + gm_min(columns, size.n)) * work->depth *
                             gm_itemsize(dtype));
    double staged = rounds * (double)((rows + columns) * shape->depth_bytes);
    double loose = rounds * (double)((work->is_loose[0] * rows + work->is_loose[1] * columns) *
                                     shape->depth_bytes);
    double instructions = 4.9 * sums + 4.4 * loaded + 0.4 * staged + 6 * loose;

    /* What nothing hides: a group's first loads and last stores, its rounds, and its cluster. */
    double waiting =
        1e-6 + rounds * (43e-9 + 84e-9 * (double)(work->is_loose[0] + work->is_loose[1]));
    if (work->splits > 1 && work->splits <= LARGEST_CLUSTER)
        waiting += 66e-9 * (double)work->splits;
    return (double)work->groups * instructions / GM_INSTRUCTIONS_PER_SECOND +
           (double)work->waves * waiting;
}

static gm_tiles tiles = {
    .recipe = {"gm_product_tiled", gm_tiles_write_kernel, .shared_bytes = GM_TENSOR_SHARED_BYTES},
    .source = gm_source_product_tensor,
    .shapes = shapes,
    .shape_count = GM_COUNT(shapes),
    .most_sum_bytes = 128,
    .largest_cluster = LARGEST_CLUSTER,
    .loads_of = loads_of,
    .busy_seconds = busy_seconds};

static double estimate(gm_choice *choice, const gm_product *product, const gm_device *device)
{
    gm_dtype dtype = product->c.dtype;
    if (!device->has_wgmma || (dtype != GM_FLOAT16 && dtype != GM_FLOAT64))
        return INFINITY;
    gm_tile_work work = {product};
    if (dtype == GM_FLOAT16) { /* which the kernel must wait for, unless it comes in packs */
        gm_gemm gemm = gm_product_gemm(product);
        gm_product_params params = gm_product_params_of(&gemm, 16);
        work = (gm_tile_work){product, {!params.a.packed, !params.b.packed}};
    }
    return gm_tiles_estimate(&tiles, choice, &work, device);
}

const gm_path gm_path_tensor = {"tensor", estimate, gm_tiles_run, true};
