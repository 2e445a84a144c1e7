/* float32 and complex64 products on Hopper's tensor cores. docs/matmul.md explains the method, and
 * kernels/cuda/ has the kernels. Nothing here waits for the device. */
#include <math.h>

#include "array/evaluate.h"
#include "ops/matmul/tiles.h"

#include "kernels/cuda/planes_params.h"

enum {
    /* Below this the guard's test for few nonzeros flags ordinary data. */
    SHALLOWEST = 256,
    /* A deeper product is a sum of slabs, which bounds the planes of the smallest panel. */
    DEEPEST_SLAB = 32768,
    FEWEST_BLOCKS_PER_SPLIT = 4,
    MOST_SCAN_PARTS = 64,
    PAIR_LINES = GM_CLUSTER * GM_PLANE_LINES,
};

static const int64_t most_workspace_bytes = 2 * GM_GIB;

/* One group's time for a block of depth, and for starting and storing a tile. */
static const double block_seconds = 1e-6, tile_seconds = 3e-6;

/* Small and deep, since most repairs are of a line or two, and take as long as one tile does. */
static const gm_tile_shape repair_shape = {2, 4, 4, 4, 32, 1024};

/* ---- kernels */

typedef enum { SCAN, JUDGE, SPLIT, GEMM, FINISH, REPAIR, STAGE_COUNT } stage;

typedef struct {
    uint8_t stage, dtype, b_along_depth;
} variant_key;

static void write_source(gm_text *source, const void *untyped_key)
{
    static const char *const names[] = {"SCAN", "JUDGE", "SPLIT", "GEMM", "FINISH", "LISTED"};
    const variant_key *key = untyped_key;
    gm_define(source, names[key->stage], 1);
    if (!gm_is_complex(key->dtype))
        gm_define(source, "COMPLEX", 0);
    gm_product_write_arithmetic(source, key->dtype);
    gm_text_append(source, gm_source_planes_params);
    gm_text_append(source, gm_source_planes);
    if (key->stage == REPAIR)
        gm_tiles_write(source, &gm_portable_tiles, key->dtype, &repair_shape, true,
                       key->b_along_depth, false);
    gm_text_append(source, key->stage == REPAIR ? gm_source_planes_repair
                           : key->stage >= GEMM ? gm_source_planes_gemm
                                                : gm_source_planes_split);
}

static const gm_recipe recipes[STAGE_COUNT] = {
    {"gm_planes_scan", write_source},
    {"gm_planes_judge", write_source},
    {"gm_planes_split", write_source},
    {"gm_planes_gemm", write_source, .shared_bytes = GM_GEMM_SHARED_BYTES},
    {"gm_planes_finish", write_source},
    {"gm_planes_repair", write_source},
};

/* One slab of a product, and the workspace that it runs in. */
typedef struct {
    gm_context *context;
    gm_gemm gemm;
    gm_planes_params params;
    int parts;          /* of an item: 2 if complex */
    bool shares_planes; /* b's planes and guard are a's */
    int64_t panel_batch, panel_lines[2];
    gm_block *guard, *planes;
} job;

static gm_status launch(const job *work, stage which, const gm_planes_params *params,
                        int64_t groups)
{
    const gm_gemm *gemm = &work->gemm;
    void *inputs[] = {gemm->a.start.handle, gemm->b.start.handle};
    void *handles[] = {inputs[params->repairs_columns], inputs[!params->repairs_columns],
                       gemm->c.start.handle, work->guard->handle, work->planes->handle};
    variant_key key = {(uint8_t)which, (uint8_t)gemm->dtype,
                       which == REPAIR && params->product.b.along_depth};
    return gm_kernels_run(&work->context->kernels, &(gm_variant){&recipes[which], &key, sizeof key},
                          &(gm_launch){groups, which == GEMM ? GM_GEMM_THREADS : GM_GROUP_THREADS,
                                       GM_COUNT(handles), handles, params, sizeof *params});
}

/* ---- sizes */

static int64_t slab_depth(int64_t k, int parts)
{
    int64_t slabs = gm_ceil_div(k * parts, DEEPEST_SLAB);
    return gm_min(gm_round_up(gm_ceil_div(k, slabs), GM_PLANE_DEPTH), k);
}

/* Tiles of real lines. Rows come in whole clusters. */
static int64_t tiles_of(int side, int64_t lines, int parts)
{
    return side ? gm_ceil_div(lines * parts, GM_PLANE_LINES)
                : gm_ceil_div(lines, PAIR_LINES) * GM_CLUSTER;
}

static int64_t pairs_of(int64_t m, int64_t n, int parts, bool lower_only)
{
    int64_t rows = tiles_of(0, m, parts) / GM_CLUSTER;
    return rows * (lower_only ? rows + 1 : tiles_of(1, n, parts));
}

static double estimate(gm_choice *choice, const gm_product *product, const gm_device *device)
{
    gm_extents size = gm_product_extents(product);
    int parts = gm_is_complex(product->c.dtype) ? 2 : 1;
    if (!device->has_wgmma || gm_real_dtype(product->c.dtype) != GM_FLOAT32 ||
        size.k * parts < SHALLOWEST || product->precision == GM_PRECISION_NATIVE ||
        gm_max(size.m, size.n) > GM_GIB / 4)
        return INFINITY;

    bool lower_only = product->is_symmetric && parts == 1;
    int64_t depth = slab_depth(size.k, parts), blocks = gm_ceil_div(depth * parts, GM_PLANE_DEPTH);
    double pairs = (double)size.batch * (double)pairs_of(size.m, size.n, parts, lower_only);
    double bandwidth = GM_BYTES_PER_SECOND * device->processors,
           clusters = (double)device->processors / GM_CLUSTER;

    /* Splitting k fills the device, or evens out its last wave, at the price of more sums to add.
     */
    double best = INFINITY;
    for (int64_t splits = 1; splits == 1 || (splits * FEWEST_BLOCKS_PER_SPLIT <= blocks &&
                                             (double)splits * pairs < 16 * clusters);
         splits += 1 + splits / 8) {
        double seconds = ceil(pairs * (double)splits / clusters) *
                         ((double)gm_ceil_div(blocks, splits) * block_seconds + tile_seconds);
        if (splits > 1)
            seconds += GM_LAUNCH_SECONDS +
                       (double)splits * pairs * PAIR_LINES * GM_PLANE_LINES * 8 / bandwidth;
        if (seconds < best) {
            best = seconds;
            choice->splits = splits;
        }
    }
    /* Each input is read twice and written once. */
    double lines = (double)size.batch * (double)(size.m + (lower_only ? 0 : size.n * parts));
    double preparing = 4 * GM_LAUNCH_SECONDS + 12 * lines * (double)(depth * parts) / bandwidth;
    /* Among some tens of millions of normal numbers, one is small enough to flag its line. */
    double repairing = fmin(lines * (double)depth / 1e7, 2) * (double)(depth * parts) * 8e-9;
    return (1.1 * (best + preparing) + repairing) * (double)size.k / (double)depth;
}

/* Lays out the planes of the largest panel, and returns their size. */
static int64_t lay_out_planes(job *work)
{
    gm_planes_params *params = &work->params;
    int64_t nbytes = 0, tiles[2];
    for (int side = 0; side < 2; side++) {
        tiles[side] =
            tiles_of(work->shares_planes ? 0 : side, work->panel_lines[side], work->parts);
        params->sides[side].planes = work->shares_planes ? 0 : nbytes;
        nbytes = params->sides[side].planes + work->panel_batch * tiles[side] * params->blocks *
                                                  GM_MAX_PLANES * GM_PLANE_TILE_BYTES;
    }
    params->partials = nbytes;
    int64_t partial_tiles =
        params->splits > 1 ? work->panel_batch * params->splits * tiles[0] * tiles[1] : 0;
    return nbytes + partial_tiles * GM_PLANE_LINES * GM_PLANE_LINES * (int64_t)sizeof(float);
}

static int64_t lay_out_guard(job *work)
{
    gm_planes_params *params = &work->params;
    int64_t nbytes = 0;
    for (int side = 0; side < 2; side++) {
        int64_t words =
            gm_round_up(work->panel_batch * (side ? work->gemm.n : work->gemm.m), 4) * 4;
        gm_guard_offsets *offsets = &params->guard[side];
        offsets->summaries = work->shares_planes ? 0 : nbytes;
        offsets->verdicts = offsets->summaries + 4 * words * params->parts;
        offsets->shifts = offsets->verdicts + words;
        offsets->lists = offsets->shifts + words;
        offsets->counts = offsets->lists + 2 * words;
        nbytes = offsets->counts + gm_round_up(8 * work->panel_batch, 16);
    }
    return nbytes;
}

/* Halves the panel. No entry's arithmetic depends on it. False if it is as small as can be. */
static bool shrink_panel(job *work)
{
    int64_t *lines = work->panel_lines, units[] = {PAIR_LINES, GM_PLANE_LINES / work->parts};
    int side = lines[0] <= units[0] || (lines[1] > units[1] && lines[1] * work->parts > lines[0]);
    if (work->panel_batch > 1) {
        work->panel_batch = gm_ceil_div(work->panel_batch, 2);
    } else if (lines[side] > units[side]) {
        lines[side] = gm_round_up(gm_ceil_div(lines[side], 2), units[side]);
        work->shares_planes = false;
    } else {
        return false;
    }
    return true;
}

static gm_status allocate(job *work)
{
    gm_pool *pool = &work->context->memory;
    while (lay_out_planes(work) > most_workspace_bytes && shrink_panel(work)) {
    }
    GM_TRY(gm_make_room(work->context, lay_out_planes(work)));
    for (;;) {
        gm_status status = gm_pool_alloc(&work->guard, pool, lay_out_guard(work));
        if (!status && (status = gm_pool_alloc(&work->planes, pool, lay_out_planes(work))))
            gm_block_release(work->guard);
        if (status != GM_ERR_MEMORY || !shrink_panel(work))
            return status;
    }
}

/* ---- running */

static int64_t strips_of(int64_t lines)
{
    return gm_ceil_div(lines, GM_SOURCE_LINES);
}

/* Launches a pass over both inputs. */
static gm_status run_pass(job *work, stage which, int64_t a_groups, int64_t b_groups)
{
    work->params.sides[0].groups = (i32)a_groups;
    return launch(work, which, &work->params, a_groups + (work->shares_planes ? 0 : b_groups));
}

static gm_status run_panel(job *work, int64_t first_row, int64_t first_column)
{
    gm_planes_params *params = &work->params;
    int64_t first[] = {first_row, first_column}, all[] = {work->gemm.m, work->gemm.n}, groups[2];
    for (int side = 0; side < 2; side++) {
        gm_panel_side *panel = &params->sides[side];
        panel->first_line = (i32)first[side];
        panel->lines = (i32)gm_min(work->panel_lines[side], all[side] - first[side]);
        panel->tiles = (i32)tiles_of(work->shares_planes ? 0 : side, panel->lines, work->parts);
        /* The product reads whole tiles, so the split fills them. */
        int64_t lines = (int64_t)panel->tiles * GM_PLANE_LINES / (side ? work->parts : 1);
        groups[side] = params->batch * strips_of(lines) * params->blocks;
    }
    params->lower_only = work->shares_planes;
    params->tile_pairs = (i32)pairs_of(params->sides[0].lines, params->sides[1].lines, work->parts,
                                       params->lower_only);

    /* The rows' planes are still there from the panel to the left. */
    GM_TRY(run_pass(work, SPLIT, first_column ? 0 : groups[0], groups[1]));
    int64_t jobs = (int64_t)params->tile_pairs * params->splits * params->batch;
    GM_TRY(launch(work, GEMM, params,
                  GM_CLUSTER * gm_min(jobs, work->context->device->processors / GM_CLUSTER)));
    if (params->splits == 1)
        return GM_OK;
    int64_t threads = (int64_t)params->batch * params->sides[0].lines * params->sides[1].tiles *
                      GM_PLANE_LINES / 2;
    return launch(work, FINISH, params, gm_ceil_div(threads, GM_GROUP_THREADS));
}

static gm_status repair(const job *work, bool columns)
{
    gm_planes_params params = work->params;
    if (columns) {
        const gm_planes_params *upright = &work->params;
        params.repairs_columns = true;
        params.product.a = upright->product.b;
        params.product.b = upright->product.a;
        params.product.c.row_stride = upright->product.c.column_stride;
        params.product.c.column_stride = upright->product.c.row_stride;
        params.guard[0] = upright->guard[1];
        params.guard[1] = upright->guard[0];
    }
    params.product.a.packed &= params.product.a.along_depth; /* listed rows are not neighbours */
    int64_t groups = gm_ceil_div(3 * (int64_t)work->context->device->processors, params.batch);
    return launch(work, REPAIR, &params, groups * params.batch);
}

/* The matrices [first, first + panel_batch) of the stack. */
static gm_status run_matrices(job *work, int64_t first)
{
    gm_planes_params *params = &work->params;
    gm_gemm gemm = work->gemm;
    gemm.a.start.offset += first * gemm.a.batch_stride;
    gemm.b.start.offset += first * gemm.b.batch_stride;
    gemm.c.start.offset += first * gemm.c.batch_stride;
    params->product = gm_product_params_of(&gemm, 16);
    params->batch = (i32)gm_min(work->panel_batch, gemm.batch - first);

    int64_t batch = params->batch;
    GM_TRY(run_pass(work, SCAN, batch * params->parts * strips_of(gemm.m),
                    batch * params->parts * strips_of(gemm.n)));
    GM_TRY(run_pass(work, JUDGE, gm_ceil_div(batch * gemm.m, GM_GROUP_THREADS),
                    gm_ceil_div(batch * gemm.n, GM_GROUP_THREADS)));
    for (int64_t row = 0; row < gemm.m; row += work->panel_lines[0]) {
        int64_t columns = gemm.lower_only ? gm_min(row + work->panel_lines[0], gemm.n) : gemm.n;
        for (int64_t column = 0; column < columns; column += work->panel_lines[1])
            GM_TRY(run_panel(work, row, column));
    }
    GM_TRY(repair(work, false));
    return repair(work, true);
}

static void set_depth(job *work, int64_t k, int64_t splits)
{
    gm_planes_params *params = &work->params;
    work->gemm.k = k;
    params->blocks = (i32)gm_ceil_div(k * work->parts, GM_PLANE_DEPTH);
    params->span = (i32)gm_ceil_div(params->blocks, splits);
    params->splits = (i32)gm_ceil_div(params->blocks, params->span);
    params->part_span = (i32)gm_ceil_div(params->blocks, params->parts);
}

static gm_status run_slabs(job *work, int64_t k)
{
    int64_t depth = work->gemm.k, splits = work->params.splits;
    for (int64_t done = 0; done < k; done += depth) {
        set_depth(work, gm_min(depth, k - done), splits);
        for (int64_t first = 0; first < work->gemm.batch; first += work->panel_batch)
            GM_TRY(run_matrices(work, first));
        work->gemm.a.start.offset += depth * work->gemm.a.column_stride;
        work->gemm.b.start.offset += depth * work->gemm.b.row_stride;
        work->gemm.beta = gm_scalar_of(work->gemm.dtype, 1);
    }
    return GM_OK;
}

static gm_status run(const gm_product *product, const void *choice)
{
    job work = {.context = gm_array_context(&product->c), .gemm = gm_product_gemm(product)};
    gm_extents size = gm_product_extents(product);
    work.parts = gm_is_complex(work.gemm.dtype) ? 2 : 1;
    work.shares_planes = product->is_symmetric && work.parts == 1;
    work.panel_batch = size.batch;
    work.panel_lines[0] = size.m;
    work.panel_lines[1] = size.n;

    /* The scan is divided along k until it has several waves of groups. */
    int64_t depth = slab_depth(size.k, work.parts),
            strips = size.batch * (strips_of(size.m) + strips_of(size.n));
    int64_t wanted = gm_ceil_div(16 * (int64_t)work.context->device->processors, strips);
    work.params.parts = (i32)gm_min(gm_min(wanted, MOST_SCAN_PARTS),
                                    gm_ceil_div(depth * work.parts, GM_PLANE_DEPTH));
    set_depth(&work, depth, ((const gm_choice *)choice)->splits);

    GM_TRY(allocate(&work));
    gm_status status = run_slabs(&work, size.k);
    gm_block_release(work.guard);
    gm_block_release(work.planes);
    return status;
}

const gm_path gm_path_planes = {"planes", estimate, run, false};
