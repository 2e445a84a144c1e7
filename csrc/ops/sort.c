/* Running the sort kernels. Tiles are sorted and then merged in pairs until one piece is left,
 * unless a pass for each byte of the key is quicker. */
#include "ops/sort.h"

#include <math.h>

#include "array/evaluate.h"
#include "ops/scan.h"

typedef enum { SORT_TILES, SORT_CUTS, SORT_MERGE, SEARCH, RADIX_COUNT, RADIX_PLACE } stage;

typedef struct {
    uint8_t stage, dtype, is_indexed;
} variant_key;

/* As long as keeps a tile under 32 KiB. */
static int64_t run_length(gm_dtype dtype, bool is_indexed)
{
    int bytes = gm_itemsize(dtype) + 4 * is_indexed;
    return bytes <= 4 ? 15 : bytes <= 8 ? 11 : bytes <= 12 ? 9 : 5;
}

static void write_source(gm_text *source, const void *untyped_key)
{
    static const char *const stages[] = {"SORT_TILES", "SORT_CUTS",   "SORT_MERGE",
                                         "SEARCH",     "RADIX_COUNT", "RADIX_PLACE"};
    const variant_key *key = untyped_key;
    gm_text_append(source, gm_source_params);
    bool is_radix = key->stage >= RADIX_COUNT;
    int bits = 8 * gm_itemsize(key->dtype);
    if (is_radix) {
        gm_text_printf(source, "typedef u%d item;\n", bits);
        gm_define(source, "SIGNED", gm_dtypes[key->dtype].kind == 'i');
        if (gm_is_inexact(key->dtype))
            gm_define(source, "FRACTION_BITS", bits == 16 ? 10 : bits == 32 ? 23 : 52);
    } else {
        gm_text_printf(source, "typedef %s item;\n", gm_dtypes[key->dtype].kernel);
        gm_define(source,
                  key->dtype == GM_FLOAT16    ? "HALF"
                  : gm_is_complex(key->dtype) ? "COMPLEX"
                                              : "PLAIN",
                  1);
    }
    gm_define(source, stages[key->stage], 1);
    gm_define(source, "RUN", run_length(key->dtype, key->is_indexed));
    gm_define(source, "INDEXED", key->is_indexed);
    gm_text_append(source, gm_source_sort);
    if (is_radix)
        gm_text_append(source, gm_source_sort_radix);
}

static gm_status launch(gm_context *context, variant_key key, const gm_launch *launch)
{
    static const gm_recipe recipes[] = {
        {"gm_sort_tiles", write_source},  {"gm_sort_cuts", write_source},
        {"gm_sort_merge", write_source},  {"gm_search", write_source},
        {"gm_radix_count", write_source}, {"gm_radix_place", write_source}};
    return gm_kernels_run(&context->kernels, &(gm_variant){&recipes[key.stage], &key, sizeof key},
                          launch);
}

/* An item that nothing comes after. */
static gm_scalar last_item(gm_dtype dtype)
{
    /* With every bit set, each part of any floating-point type is a NaN, and a bool is the most. */
    return gm_dtypes[dtype].kind == 'i' ? gm_scalar_of(dtype, INFINITY) : (gm_scalar){{-1, -1}};
}

enum { KEYS, POSITIONS, SPARE_KEYS, SPARE_POSITIONS, CUTS, HELD_COUNT };

typedef struct {
    gm_context *context;
    gm_array held[HELD_COUNT];
    void *handles[5]; /* the keys and positions to read, those to write, and the cuts */
    gm_sort_params params;
    int64_t tiles;
    uint8_t dtype, is_indexed;
} sorting;

static gm_status run_stage(sorting *work, stage which, int64_t groups)
{
    return launch(work->context, (variant_key){(uint8_t)which, work->dtype, work->is_indexed},
                  &(gm_launch){groups, GM_GROUP_THREADS, GM_COUNT(work->handles), work->handles,
                               &work->params, sizeof work->params});
}

/* Makes what the last pass wrote the input of the next. */
static void turn_over(sorting *work)
{
    for (int i = KEYS; i <= POSITIONS; i++) {
        gm_array done = work->held[i];
        work->held[i] = work->held[SPARE_KEYS + i];
        work->held[SPARE_KEYS + i] = done;
        work->handles[i] = gm_array_handle(&done);
        work->handles[SPARE_KEYS + i] = gm_array_handle(&work->held[i]);
    }
    work->params.offset = 0;
    work->params.step = gm_itemsize(work->dtype);
    work->params.row_stride = work->params.n * work->params.step;
}

static gm_status sort_by_merging(sorting *work)
{
    gm_sort_params *params = &work->params;
    GM_TRY(run_stage(work, SORT_TILES, work->tiles));
    for (; params->tiles_per_piece < params->tiles_per_row; params->tiles_per_piece *= 2) {
        turn_over(work);
        GM_TRY(run_stage(work, SORT_CUTS, gm_ceil_div(work->tiles, GM_GROUP_THREADS)));
        GM_TRY(run_stage(work, SORT_MERGE, work->tiles));
    }
    return GM_OK;
}

static gm_status sort_by_bytes(sorting *work)
{
    gm_layout cuts;
    gm_buffer_locate(&cuts, work->held[CUTS].buffer, &work->held[CUTS].layout);
    work->params.cuts_per_digit = cuts.strides[0] / (int64_t)sizeof(i32);
    for (int byte = 0; byte < gm_itemsize(work->dtype); byte++) {
        if (byte)
            turn_over(work);
        work->params.shift = 8 * (u32)byte;
        work->handles[CUTS] = gm_array_handle(&work->held[CUTS]);
        GM_TRY(run_stage(work, RADIX_COUNT, work->tiles));
        gm_array ends = {};
        GM_TRY(gm_scan(&ends, &work->held[CUTS], GM_OP_add, GM_INT32, nullptr));
        work->handles[CUTS] = gm_array_handle(&ends);
        gm_status status = run_stage(work, RADIX_PLACE, work->tiles);
        gm_array_release(&ends);
        GM_TRY(status);
    }
    return GM_OK;
}

static gm_status sort(sorting *work, const gm_array *rows)
{
    int64_t count = rows->layout.shape[0], n = rows->layout.shape[1],
            run = run_length(rows->dtype, work->is_indexed);
    int64_t team = gm_min(gm_ceil_pow2(gm_ceil_div(n, run)), GM_GROUP_THREADS);
    int64_t tiles_per_row = gm_ceil_div(n, GM_GROUP_THREADS * run);
    work->tiles = gm_ceil_div(count, GM_GROUP_THREADS / team) * tiles_per_row;
    /* A pass of the radix sort costs more than one of merging, unless launches are the cost. */
    bool is_long = work->tiles > 8 * (int64_t)work->context->device->processors;
    bool by_bytes = !gm_is_complex(rows->dtype) &&
                    gm_ceil_log2(tiles_per_row) >= gm_itemsize(rows->dtype) + 3 * is_long;

    gm_layout items = {.ndim = 1, .shape = {count * n}};
    gm_layout cuts = {.ndim = 3, .shape = {count * (by_bytes ? 256 : 1), tiles_per_row, 1}};
    for (int i = 0; i < (tiles_per_row > 1 ? HELD_COUNT : SPARE_KEYS); i++) {
        bool holds_keys = i == KEYS || i == SPARE_KEYS;
        if (holds_keys || work->is_indexed || i == CUTS)
            GM_TRY(gm_array_temporary(&work->held[i], work->context,
                                      holds_keys ? rows->dtype : GM_INT32,
                                      i == CUTS ? &cuts : &items));
    }
    if (!work->tiles)
        return GM_OK;

    gm_layout physical;
    gm_buffer_locate(&physical, rows->buffer, &rows->layout);
    gm_scalar last = last_item(rows->dtype);
    work->params = (gm_sort_params){.offset = physical.offset,
                                    .row_stride = physical.strides[0],
                                    .step = physical.strides[1],
                                    .rows = count,
                                    .n = n,
                                    .last = {last.words[0], last.words[1]},
                                    .places = gm_divider_of(team * run),
                                    .team = (i32)team,
                                    .tiles_per_row = (u32)tiles_per_row,
                                    .tiles_per_piece = 1};
    work->handles[KEYS] = gm_array_handle(rows);
    work->handles[SPARE_KEYS] = gm_array_handle(&work->held[KEYS]);
    work->handles[SPARE_POSITIONS] = gm_array_handle(&work->held[POSITIONS]);
    work->handles[CUTS] = gm_array_handle(&work->held[CUTS]);
    return by_bytes ? sort_by_bytes(work) : sort_by_merging(work);
}

gm_status gm_sort(gm_array *items, gm_array *positions, const gm_array *rows)
{
    if (rows->layout.shape[1] > INT32_MAX - GM_MIB)
        return gm_fail(GM_ERR_VALUE,
                       "cannot sort %lld items along one axis: the limit is 2^31 - 2^20",
                       (long long)rows->layout.shape[1]);
    GM_TRY(gm_begin_read(rows));
    sorting work = {.context = gm_array_context(rows),
                    .dtype = (uint8_t)rows->dtype,
                    .is_indexed = positions != nullptr};
    gm_array *held = work.held;
    gm_status status = sort(&work, rows);
    if (!status) {
        *items = held[KEYS];
        if (positions)
            *positions = held[POSITIONS];
    }
    for (int i = status ? 0 : SPARE_KEYS; i < HELD_COUNT; i++)
        gm_array_release(&held[i]);
    return status;
}

gm_status gm_search(gm_array *out, const gm_array *sorted, const gm_array *wanted, bool from_right)
{
    gm_context *context = gm_array_context(sorted);
    if (sorted->layout.shape[0] > 128 * GM_GIB) /* the kernel counts between samples in 32 bits */
        return gm_fail(GM_ERR_VALUE, "cannot search %lld sorted items: the limit is 2^37",
                       (long long)sorted->layout.shape[0]);
    GM_TRY(gm_begin_read(sorted));
    GM_TRY(gm_begin_read(wanted));
    GM_TRY(gm_array_temporary(out, context, GM_INT64, &wanted->layout));
    gm_layout haystack, needles;
    gm_buffer_locate(&haystack, sorted->buffer, &sorted->layout);
    gm_buffer_locate(&needles, wanted->buffer, &wanted->layout);
    /* A group takes enough items to repay the loading of its samples, if the device stays full. */
    enum { RESIDENT_GROUPS = 8, MOST_ROUNDS = 8 };
    int64_t filling = (int64_t)context->device->processors * RESIDENT_GROUPS * GM_GROUP_THREADS;
    int64_t rounds = gm_clamp(needles.shape[0] / filling, 1, MOST_ROUNDS);
    int64_t samples = GM_SEARCH_SAMPLES * rounds / MOST_ROUNDS;
    gm_search_params params = {.sorted_offset = haystack.offset,
                               .sorted_step = haystack.strides[0],
                               .n = haystack.shape[0],
                               .wanted_offset = needles.offset,
                               .wanted_step = needles.strides[0],
                               .count = needles.shape[0],
                               .from_right = from_right,
                               .span = rounds * GM_GROUP_THREADS,
                               .gap = haystack.shape[0] / (samples + 1) + 1};
    void *handles[] = {gm_array_handle(sorted), gm_array_handle(wanted), gm_array_handle(out)};
    gm_status status =
        !params.count
            ? GM_OK
            : launch(context, (variant_key){SEARCH, (uint8_t)sorted->dtype, false},
                     &(gm_launch){gm_ceil_div(params.count, params.span), GM_GROUP_THREADS,
                                  GM_COUNT(handles), handles, &params, sizeof params});
    if (status)
        gm_array_release(out);
    return status;
}
