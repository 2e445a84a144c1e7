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

static double busy_seconds(const gm_tile_work *work, const gm_device *device)
{
    return 10. / (double)work->splits;
}

static const gm_tiles tiles = {
    .recipe = {"gm_product_tiled", gm_tiles_write_kernel, .shared_bytes = GM_TENSOR_SHARED_BYTES},
    .source = gm_source_product_tensor,
    .shapes = shapes,
    .shape_count = GM_COUNT(shapes),
    .most_sum_bytes = 128,
    .resident_groups = 3,
    .largest_cluster = 8,
    .loads_of = loads_of,
    .busy_seconds = busy_seconds};

static double estimate(gm_choice *choice, const gm_product *product, const gm_device *device)
{
    gm_dtype dtype = product->c.dtype;
    if (!device->has_wgmma || (dtype != GM_FLOAT16 && dtype != GM_FLOAT64))
        return INFINITY;
    return gm_tiles_estimate(&tiles, choice, product, device);
}

const gm_path gm_path_tensor = {"tensor", estimate, gm_tiles_run, true};
