/* Running kernels/sort.cl: tiles are sorted, and then merged in pairs until one piece is left. */
#include "ops/sort.h"

#include <math.h>

#include "array/evaluate.h"

typedef enum { SORT_TILES, SORT_CUTS, SORT_MERGE, SEARCH } stage;

typedef struct {
    uint8_t stage, dtype, is_indexed;
} variant_key;

/* As long as keeps a tile under 32 KiB. */
static int64_t run_length(gm_dtype dtype, bool is_indexed)
{
    int bytes = gm_itemsize(dtype) + 4 * is_indexed;
    return bytes <= 8 ? 11 : bytes <= 12 ? 9 : 5;
}

static void write_source(gm_text *source, const void *untyped_key)
{
    static const char *const stages[] = {"SORT_TILES", "SORT_CUTS", "SORT_MERGE", "SEARCH"};
    const variant_key *key = untyped_key;
    gm_text_append(source, gm_source_params);
    gm_text_printf(source, "typedef %s item;\n", gm_dtypes[key->dtype].kernel);
    gm_define(source,
              key->dtype == GM_FLOAT16    ? "HALF"
              : gm_is_complex(key->dtype) ? "COMPLEX"
                                          : "PLAIN",
              1);
    gm_define(source, stages[key->stage], 1);
    gm_define(source, "RUN", run_length(key->dtype, key->is_indexed));
    gm_define(source, "INDEXED", key->is_indexed);
    gm_text_append(source, gm_source_sort);
}

static gm_status launch(gm_context *context, variant_key key, const gm_launch *launch)
{
    static const gm_recipe recipes[] = {{"gm_sort_tiles", write_source},
                                        {"gm_sort_cuts", write_source},
                                        {"gm_sort_merge", write_source},
                                        {"gm_search", write_source}};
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

static void *handle_of(const gm_array *array)
{
    return array->buffer ? array->buffer->block->handle : NULL;
}

static gm_status sort(gm_array held[HELD_COUNT], const gm_array *rows, bool is_indexed)
{
    gm_context *context = gm_array_context(rows);
    int64_t n = rows->layout.shape[1], run = run_length(rows->dtype, is_indexed);
    int64_t team = gm_min(gm_ceil_pow2(gm_ceil_div(n, run)), GM_GROUP_THREADS),
            tiles_per_row = gm_ceil_div(n, GM_GROUP_THREADS * run);
    int64_t tiles = gm_ceil_div(rows->layout.shape[0], GM_GROUP_THREADS / team) * tiles_per_row;
    for (int i = 0; i < (tiles_per_row > 1 ? HELD_COUNT : SPARE_KEYS); i++) {
        bool holds_keys = i == KEYS || i == SPARE_KEYS;
        if (holds_keys || is_indexed || i == CUTS)
            GM_TRY(gm_array_temporary(
                &held[i], context, holds_keys ? rows->dtype : GM_INT32,
                &(gm_layout){.ndim = 1, .shape = {i == CUTS ? tiles : gm_array_size(rows)}}));
    }
    if (!tiles)
        return GM_OK;

    gm_layout physical;
    gm_buffer_locate(&physical, rows->buffer, &rows->layout);
    gm_scalar last = last_item(rows->dtype);
    gm_sort_params params = {physical.offset,
                             physical.strides[0],
                             physical.strides[1],
                             physical.shape[0],
                             n,
                             {last.words[0], last.words[1]},
                             gm_divider_of(team * run),
                             (i32)team,
                             (u32)tiles_per_row,
                             1};
    void *handles[] = {handle_of(rows), NULL, handle_of(&held[KEYS]), handle_of(&held[POSITIONS]),
                       handle_of(&held[CUTS])};
    gm_launch each_tile = {tiles,   GM_GROUP_THREADS, GM_COUNT(handles),
                           handles, &params,          sizeof params},
              each_cut = each_tile;
    each_cut.groups = gm_ceil_div(tiles, GM_GROUP_THREADS);
    uint8_t dtype = (uint8_t)rows->dtype;
    GM_TRY(launch(context, (variant_key){SORT_TILES, dtype, is_indexed}, &each_tile));
    for (; params.tiles_per_piece < tiles_per_row; params.tiles_per_piece *= 2) {
        for (int i = KEYS; i <= POSITIONS; i++) {
            gm_array done = held[i];
            held[i] = held[SPARE_KEYS + i];
            held[SPARE_KEYS + i] = done;
            handles[i] = handle_of(&done);
            handles[2 + i] = handle_of(&held[i]);
        }
        GM_TRY(launch(context, (variant_key){SORT_CUTS, dtype, is_indexed}, &each_cut));
        GM_TRY(launch(context, (variant_key){SORT_MERGE, dtype, is_indexed}, &each_tile));
    }
    return GM_OK;
}

gm_status gm_sort(gm_array *items, gm_array *positions, const gm_array *rows)
{
    if (rows->layout.shape[1] > INT32_MAX - GM_MIB)
        return gm_fail(GM_ERR_VALUE,
                       "cannot sort %lld items along one axis: the limit is 2^31 - 2^20",
                       (long long)rows->layout.shape[1]);
    GM_TRY(gm_begin_read(rows));
    gm_array held[HELD_COUNT] = {0};
    gm_status status = sort(held, rows, positions != NULL);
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
    GM_TRY(gm_begin_read(sorted));
    GM_TRY(gm_begin_read(wanted));
    GM_TRY(gm_array_temporary(out, context, GM_INT64, &wanted->layout));
    gm_layout haystack, needles;
    gm_buffer_locate(&haystack, sorted->buffer, &sorted->layout);
    gm_buffer_locate(&needles, wanted->buffer, &wanted->layout);
    gm_search_params params = {haystack.offset, haystack.strides[0], haystack.shape[0],
                               needles.offset,  needles.strides[0],  needles.shape[0],
                               from_right};
    void *handles[] = {handle_of(sorted), handle_of(wanted), handle_of(out)};
    gm_status status =
        !params.count
            ? GM_OK
            : launch(context, (variant_key){SEARCH, (uint8_t)sorted->dtype, false},
                     &(gm_launch){gm_ceil_div(params.count, GM_GROUP_THREADS), GM_GROUP_THREADS,
                                  GM_COUNT(handles), handles, &params, sizeof params});
    if (status)
        gm_array_release(out);
    return status;
}
