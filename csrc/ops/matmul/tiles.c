/* Choosing a shape of tile and the splits of k, and launching kernels/product_tiled.cl. */
#include "ops/matmul/tiles.h"

#include <math.h>
#include <string.h>

#include "ops/reduce.h"

enum { FEWEST_ROUNDS_PER_SPLIT = 2, MOST_RESIDENT_GROUPS = 3 };

/* Of one thread. */
static int sum_bytes(const gm_tile_shape *shape, gm_dtype dtype)
{
    return shape->tm * shape->tn * gm_itemsize(gm_product_number(dtype));
}

/* On one processor, whose registers must hold their sums. */
static int resident_groups(const gm_tile_shape *shape, gm_dtype dtype)
{
    return sum_bytes(shape, dtype) <= 64 ? MOST_RESIDENT_GROUPS : dtype == GM_COMPLEX128 ? 1 : 2;
}

static int64_t tile_count(const gm_tile_shape *shape, const gm_extents *size)
{
    return size->batch * gm_pieces(size->m, gm_tile_rows(shape)) *
           gm_pieces(size->n, gm_tile_columns(shape));
}

static double seconds_of(const gm_choice *choice, gm_tile_work *work, const gm_device *device)
{
    gm_extents size = gm_product_extents(work->product);
    work->shape = &choice->tiles->shapes[choice->shape];
    work->splits = choice->splits;
    work->groups = gm_ceil_div(tile_count(work->shape, &size) * choice->splits, device->processors);
    work->waves = gm_ceil_div(work->groups, resident_groups(work->shape, work->product->c.dtype));
    work->depth = gm_ceil_div(size.k, choice->splits);
    double busy = choice->tiles->busy_seconds(work),
           memory = 0.85 * gm_product_memory_seconds(work->product, device);
    return gm_launch_seconds(1 + (choice->splits > choice->tiles->largest_cluster),
                             sqrt(busy * busy + memory * memory));
}

static double search(const gm_tiles *tiles, gm_choice *choice, gm_tile_work *work,
                     const gm_device *device)
{
    gm_extents size = gm_product_extents(work->product);
    gm_dtype dtype = work->product->c.dtype;
    double best = INFINITY;
    int wanted = choice->shape;
    for (int i = 0; i < tiles->shape_count; i++) {
        const gm_tile_shape *shape = &tiles->shapes[i];
        if (sum_bytes(shape, dtype) > tiles->most_sum_bytes || (wanted >= 0 && wanted != i))
            continue;
        int64_t rounds = gm_pieces(size.k, tiles->loads_of(shape, dtype).depth);
        int64_t filling =
            gm_min((int64_t)MOST_RESIDENT_GROUPS * device->processors / tile_count(shape, &size),
                   rounds / FEWEST_ROUNDS_PER_SPLIT);
        /* Each size of cluster, and then as many splits as fill the device. */
        for (int64_t splits = 1; splits <= gm_max(tiles->largest_cluster, filling);
             splits = splits < tiles->largest_cluster ? 2 * splits : gm_max(filling, splits + 1)) {
            gm_choice option = {i, splits, tiles};
            double seconds = seconds_of(&option, work, device);
            if (seconds < best) {
                best = seconds;
                *choice = option;
            }
        }
    }
    return best;
}

double gm_tiles_estimate(gm_tiles *tiles, gm_choice *choice, gm_tile_work *work,
                         const gm_device *device)
{
    gm_extents size = gm_product_extents(work->product);
    const int64_t key[] = {size.batch,
                           size.m,
                           size.n,
                           size.k,
                           work->product->c.dtype,
                           work->is_loose[0],
                           work->is_loose[1],
                           choice->shape,
                           device->processors};
    auto known = &tiles->known[gm_hash(key, sizeof key) % GM_COUNT(tiles->known)];
    if (memcmp(known->key, key, sizeof key) != 0) {
        known->seconds = search(tiles, choice, work, device);
        known->choice = *choice;
        memcpy(known->key, key, sizeof key);
    }
    *choice = known->choice;
    return known->seconds;
}

void gm_tiles_write(gm_text *source, const gm_tiles *tiles, gm_dtype dtype,
                    const gm_tile_shape *shape, bool a_along_depth, bool b_along_depth,
                    bool is_partial)
{
    gm_tile_loads loads = tiles->loads_of(shape, dtype);
    gm_define(source, "TY", shape->ty);
    gm_define(source, "TX", shape->tx);
    gm_define(source, "TM", shape->tm);
    gm_define(source, "TN", shape->tn);
    gm_define(source, "SLICES", shape->slices);
    gm_define(source, "RESIDENT_GROUPS", resident_groups(shape, dtype));
    gm_define(source, "BK", loads.depth);
    gm_define(source, "PACK_BYTES", loads.pack_bytes);
    gm_define(source, "PACK_ITEMS", loads.pack_bytes / gm_itemsize(dtype));
    gm_define(source, "A_ALONG_DEPTH", a_along_depth);
    gm_define(source, "B_ALONG_DEPTH", b_along_depth);
    gm_define(source, "PARTIAL", is_partial);
    gm_text_append(source, gm_source_product_store);
    gm_text_append(source, tiles->source);
}

typedef struct {
    const gm_tiles *tiles;
    uint8_t dtype, shape, a_along_depth, b_along_depth, is_partial, cluster, unused[2];
} variant_key;

void gm_tiles_write_kernel(gm_text *source, const void *untyped_key)
{
    const variant_key *key = untyped_key;
    gm_product_write_arithmetic(source, key->dtype);
    gm_define(source, "CLUSTER", key->cluster);
    gm_tiles_write(source, key->tiles, key->dtype, &key->tiles->shapes[key->shape],
                   key->a_along_depth, key->b_along_depth, key->is_partial);
    gm_text_append(source, gm_source_product_tiled);
}

/* The depth of one split. In a cluster, the last ones may be empty. */
static int64_t span_of(const gm_choice *choice, const gm_product *product)
{
    const gm_tiles *tiles = choice->tiles;
    int64_t unit = choice->splits <= tiles->largest_cluster
                       ? GM_CACHE_LINE_BYTES / gm_itemsize(product->c.dtype)
                       : tiles->loads_of(&tiles->shapes[choice->shape], product->c.dtype).depth;
    return gm_round_up(gm_ceil_div(gm_product_extents(product).k, choice->splits), unit);
}

/* With a `split_stride`, each split stores its own sums. Without, the splits form a cluster. */
static gm_status launch(gm_context *context, const gm_gemm *gemm, const gm_choice *choice,
                        int64_t span, int64_t split_stride)
{
    const gm_tile_shape *shape = &choice->tiles->shapes[choice->shape];
    gm_product_params params =
        gm_product_params_of(gemm, choice->tiles->loads_of(shape, gemm->dtype).pack_bytes);
    params.span = span;
    params.split_stride = split_stride;
    params.rows = gm_divider_of(gm_pieces(gemm->m, gm_tile_rows(shape)));
    params.columns = gm_divider_of(gm_pieces(gemm->n, gm_tile_columns(shape)));
    params.splits = gm_divider_of(split_stride ? gm_ceil_div(gemm->k, span) : choice->splits);

    variant_key key = {choice->tiles,
                       (uint8_t)gemm->dtype,
                       (uint8_t)choice->shape,
                       (uint8_t)params.a.along_depth,
                       (uint8_t)params.b.along_depth,
                       split_stride != 0,
                       (uint8_t)(split_stride ? 1 : choice->splits)};
    void *handles[] = {gemm->a.start.handle, gemm->b.start.handle, gemm->c.start.handle};
    int64_t groups =
        gemm->batch * params.splits.length * params.rows.length * params.columns.length;
    return gm_kernels_run(
        &context->kernels, &(gm_variant){&choice->tiles->recipe, &key, sizeof key},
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
    int64_t span = span_of(choice, product);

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
    gm_status status = launch(context, &gemm, choice, span, physical.strides[0]);
    if (!status) {
        gm_array c = product->c;
        gm_layout_insert(&c.layout, 0);
        gm_term term = gm_term_array(&sums, number);
        status = gm_reduce(&c, &(gm_reduction){GM_OP_add, 1, 1}, &term, &sums.layout, 16);
    }
    gm_array_release(&sums);
    return status;
}

gm_status gm_tiles_run(const gm_product *product, const void *untyped_choice)
{
    const gm_choice *choice = untyped_choice;
    if (choice->splits > choice->tiles->largest_cluster)
        return run_in_splits(product, choice);
    gm_gemm gemm = gm_product_gemm(product);
    return launch(gm_array_context(&product->c), &gemm, choice, span_of(choice, product), 0);
}
