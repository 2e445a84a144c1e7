/* Products on kernels/product_tile.cl: any type and view, on any device. */
#include <math.h>

#include "ops/matmul/tiles.h"

/* Each has 256 threads and takes less than the 32 KiB of shared memory that OpenCL guarantees. */
static const gm_tile_shape shapes[] = {
    {4, 4, 2, 2, 16, 1024}, /* 8 by 8 */
    {8, 8, 2, 2, 4, 512},   /* 16 by 16 */
    {8, 8, 4, 4, 4, 256},   /* 32 by 32 */
    {16, 16, 4, 4, 1, 128}, /* 64 by 64 */
    {16, 16, 8, 8, 1, 64},  /* 128 by 128 */
    {32, 2, 4, 4, 4, 128},  /* 128 by 8 */
    {2, 32, 4, 4, 4, 128},  /* 8 by 128 */
    {32, 4, 4, 4, 2, 128},  /* 128 by 16 */
    {4, 32, 4, 4, 2, 128},  /* 16 by 128 */
    {8, 2, 4, 4, 16, 512},  /* 32 by 8, which reads long runs of each row */
    {2, 8, 4, 4, 16, 512},  /* 8 by 32 */
    {64, 4, 4, 4, 1, 64},   /* 256 by 16, for a short k */
    {4, 64, 4, 4, 1, 64},   /* 16 by 256 */
};

static gm_tile_loads loads_of(const gm_tile_shape *shape, gm_dtype dtype)
{
    return (gm_tile_loads){shape->depth_bytes >>
                               gm_ceil_log2(gm_itemsize(gm_product_number(dtype))),
                           (int)gm_min(16, 4 * (int64_t)gm_itemsize(dtype))};
}

/* The weights are a least-squares fit to timings of every shape on random products, good to about
 * 12%. */
static double busy_seconds(const gm_tile_work *work)
{
    const double round_seconds = 0.37e-6; /* the part of a load's latency that nothing hides */
    const gm_tile_shape *shape = work->shape;
    gm_dtype dtype = work->product->c.dtype;
    double words = gm_itemsize(gm_product_number(dtype)) / 4., sums = shape->tm * shape->tn * words;
    double multiplies = gm_is_complex(dtype) ? 2 : gm_is_inexact(dtype) ? 1 : 2 * words;
    double step = fmax(1.2 * sums * multiplies, 0.5 * sums + 2.2 * words * (shape->tm + shape->tn));
    int64_t block = loads_of(shape, dtype).depth;
    double rounds = (double)gm_pieces(work->depth, block);
    double staged = rounds * (double)((gm_tile_rows(shape) + gm_tile_columns(shape)) * block);
    double instructions = GM_GROUP_THREADS * (step * (double)gm_pieces(work->depth, shape->slices) +
                                              22 * sums + 240) +
                          6 * staged;

    return (double)work->groups * instructions / GM_INSTRUCTIONS_PER_SECOND +
           (double)work->waves * rounds * round_seconds;
}

gm_tiles gm_portable_tiles = {.recipe = {"gm_product_tiled", gm_tiles_write_kernel},
                              .source = gm_source_product_tile,
                              .shapes = shapes,
                              .shape_count = GM_COUNT(shapes),
                              .most_sum_bytes = 256,
                              .largest_cluster = 1,
                              .loads_of = loads_of,
                              .busy_seconds = busy_seconds};

static double estimate(gm_choice *choice, const gm_product *product, const gm_device *device)
{
    return gm_tiles_estimate(&gm_portable_tiles, choice, &(gm_tile_work){product}, device);
}

const gm_path gm_path_tiled = {"tiled", estimate, gm_tiles_run, true};
