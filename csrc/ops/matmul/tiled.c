/* Products on kernels/product_tiled.cl: any type and view, on any device. */
#include <math.h>
#include <string.h>

#include "ops/matmul/product.h"
#include "ops/reduce.h"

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

enum { RESIDENT_GROUPS = 3, FEWEST_ROUNDS_PER_SPLIT = 2 };

static int64_t tile_rows(const gm_tile_shape *shape)
{
    return (int64_t)shape->ty * shape->tm;
}

static int64_t tile_columns(const gm_tile_shape *shape)
{
    return (int64_t)shape->tx * shape->tn;
}

static int64_t tile_depth(const gm_tile_shape *shape, gm_dtype dtype)
{
    return shape->depth_bytes >> gm_ceil_log2(gm_itemsize(gm_product_number(dtype)));
}

/* By a power of two. */
static int64_t pieces(int64_t length, int64_t piece)
{
    return (length + piece - 1) >> gm_ceil_log2(piece);
}

/* The time that processors spend on `groups` tiles, each `depth` deep. The weights are a
 * least-squares fit to timings of every shape on random products, good to about 12%. */
static double busy_seconds(const gm_tile_shape *shape, gm_dtype dtype, double groups, int64_t depth,
                           const gm_device *device)
{
    const double round_seconds = 0.37e-6; /* the part of a load's latency that nothing hides */
    double words = gm_itemsize(gm_product_number(dtype)) / 4., sums = shape->tm * shape->tn * words;
    double multiplies = gm_is_complex(dtype) ? 2 : gm_is_inexact(dtype) ? 1 : 2 * words;
    double step = fmax(1.2 * sums * multiplies, 0.5 * sums + 2.2 * words * (shape->tm + shape->tn));
    double rounds = (double)pieces(depth, tile_depth(shape, dtype));
    double staged =
        rounds * (double)((tile_rows(shape) + tile_columns(shape)) * tile_depth(shape, dtype));
    double instructions =
        GM_GROUP_THREADS * (step * (double)pieces(depth, shape->slices) + 22 * sums + 240) +
        6 * staged;

    double each = ceil(groups / device->processors),
           waves = ceil(each / (sums > 16 ? 2 : RESIDENT_GROUPS));
    return each * instructions / GM_INSTRUCTIONS_PER_SECOND + waves * rounds * round_seconds;
}

static double search(gm_choice *choice, const gm_product *product, const gm_device *device)
{
    gm_extents size = gm_product_extents(product);
    gm_dtype dtype = product->c.dtype;
    double best = INFINITY, memory = 0.85 * gm_product_memory_seconds(product, device);
    int wanted = choice->shape;
    for (int i = 0; i < GM_COUNT(shapes); i++) {
        const gm_tile_shape *shape = &shapes[i];
        bool fits_registers = shape->tm * shape->tn * gm_itemsize(gm_product_number(dtype)) <= 256;
        if (!fits_registers || (wanted >= 0 && wanted != i))
            continue;
        int64_t tiles =
            size.batch * pieces(size.m, tile_rows(shape)) * pieces(size.n, tile_columns(shape));
        int64_t most = pieces(size.k, tile_depth(shape, dtype)) / FEWEST_ROUNDS_PER_SPLIT;
        int64_t options[] = {
            1, most > 1 ? gm_min((int64_t)RESIDENT_GROUPS * device->processors / tiles, most) : 1};
        for (int j = 0; j < 1 + (options[1] > 1); j++) {
            int64_t splits = options[j];
            double busy = busy_seconds(shape, dtype, (double)(tiles * splits),
                                       j ? gm_ceil_div(size.k, splits) : size.k, device);
            double seconds = gm_launch_seconds(1 + j, sqrt(busy * busy + memory * memory));
            if (seconds < best) {
                best = seconds;
                *choice = (gm_choice){i, splits};
            }
        }
    }
    return best;
}

/* The search takes a tenth as long as a small product, and programs repeat their shapes. */
static double estimate(gm_choice *choice, const gm_product *product, const gm_device *device)
{
    static struct {
        int64_t key[7];
        gm_choice choice;
        double seconds;
    } known[64];
    gm_extents size = gm_product_extents(product);
    const int64_t key[] = {
        size.batch, size.m, size.n, size.k, product->c.dtype, choice->shape, device->processors};
    uint64_t slot = gm_hash(key, sizeof key) % GM_COUNT(known);
    if (memcmp(known[slot].key, key, sizeof key) != 0) {
        known[slot].seconds = search(choice, product, device);
        known[slot].choice = *choice;
        memcpy(known[slot].key, key, sizeof key);
    }
    *choice = known[slot].choice;
    return known[slot].seconds;
}

typedef struct {
    uint8_t dtype, shape, a_along_depth, b_along_depth, is_partial;
} variant_key;

static void write_source(gm_text *source, const void *untyped_key)
{
    const variant_key *key = untyped_key;
    gm_product_write_arithmetic(source, key->dtype);
    gm_product_write_tile(source, key->dtype, &shapes[key->shape], key->a_along_depth,
                          key->b_along_depth, key->is_partial);
    gm_text_append(source, gm_source_product_tiled);
}

static gm_status launch(gm_context *context, const gm_gemm *gemm, int shape, int64_t span,
                        int64_t split_stride)
{
    static const gm_recipe recipe = {.name = "gm_product_tiled", .write = write_source};
    gm_product_params params = gm_product_params_of(gemm, gm_product_pack_bytes(gemm->dtype));
    params.span = span;
    params.split_stride = split_stride;
    params.rows = gm_divider_of(pieces(gemm->m, tile_rows(&shapes[shape])));
    params.columns = gm_divider_of(pieces(gemm->n, tile_columns(&shapes[shape])));
    params.splits = gm_divider_of(gm_ceil_div(gemm->k, span));

    variant_key key = {(uint8_t)gemm->dtype, (uint8_t)shape, (uint8_t)params.a.along_depth,
                       (uint8_t)params.b.along_depth, split_stride != 0};
    void *handles[] = {gemm->a.start.handle, gemm->b.start.handle, gemm->c.start.handle};
    int64_t groups =
        gemm->batch * params.splits.length * params.rows.length * params.columns.length;
    return gm_kernels_run(
        &context->kernels, &(gm_variant){&recipe, &key, sizeof key},
        &(gm_launch){groups, GM_GROUP_THREADS, 3, handles, &params, sizeof params});
}

/* Each split of k writes its own sums, which a reduction then adds. */
static gm_status run_in_splits(const gm_product *product, const void *untyped_choice)
{
    if (!gm_product_is_plain(product))
        return gm_product_through_temporary(product, run_in_splits, untyped_choice);
    const gm_choice *choice = untyped_choice;
    gm_context *context = gm_array_context(&product->c);
    gm_extents size = gm_product_extents(product);
    int64_t span = gm_round_up(gm_ceil_div(size.k, choice->splits),
                               tile_depth(&shapes[choice->shape], product->c.dtype));

    gm_dtype number = gm_product_number(product->c.dtype);
    gm_array sums;
    GM_TRY(gm_array_temporary(
        &sums, context, number,
        &(gm_layout){.ndim = 4, .shape = {gm_ceil_div(size.k, span), size.batch, size.m, size.n}}));
    gm_layout physical;
    gm_buffer_locate(&physical, sums.buffer, &sums.layout);
    gm_gemm gemm = gm_product_gemm(product);
    gemm.c = (gm_stack){{sums.buffer->block->handle, 0},
                        physical.strides[1],
                        physical.strides[2],
                        physical.strides[3]};
    gm_status status = launch(context, &gemm, choice->shape, span, physical.strides[0]);
    if (!status) {
        gm_array c = product->c;
        gm_layout_insert(&c.layout, 0);
        gm_term term = gm_term_array(&sums, number);
        status = gm_reduce(&c, &(gm_reduction){GM_OP_add, 1, 1}, &term, &sums.layout, 16);
    }
    gm_array_release(&sums);
    return status;
}

static gm_status run(const gm_product *product, const void *untyped_choice)
{
    const gm_choice *choice = untyped_choice;
    if (choice->splits > 1)
        return run_in_splits(product, choice);
    gm_gemm gemm = gm_product_gemm(product);
    return launch(gm_array_context(&product->c), &gemm, choice->shape, gemm.k, 0);
}

const gm_path gm_path_tiled = {"tiled", estimate, run, true};
