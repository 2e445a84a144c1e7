/* Running kernels/scan.cl. A long line is split: the splits' totals are scanned, and become their
 * carries. No group waits for another, so the order of the operations is fixed. */
#include "ops/scan.h"

#include "array/evaluate.h"
#include "jit/codegen.h"

enum { WARP = 32, GROUPS_PER_PROCESSOR = 12, MOST_UNSPLIT_ROUNDS = 4 };

typedef struct {
    uint8_t op, item, value, is_segmented, gives_totals;
} variant_key;

static int run_length(gm_dtype item, gm_dtype value)
{
    return item == GM_COMPLEX128 || value == GM_COMPLEX128 ? 4 : 8;
}

static void write_source(gm_text *source, const void *untyped_key)
{
    const variant_key *key = untyped_key;
    int64_t run = run_length(key->item, key->value);
    gm_writer writer = {.text = source};
    gm_text_append(source, gm_source_params);
    gm_text_printf(source, "typedef %s item;\ntypedef %s value;\n", gm_dtypes[key->item].kernel,
                   gm_dtypes[key->value].kernel);
    gm_write_cast(&writer, "widen", key->value, key->item);
    gm_write_operation(&writer, "combine", key->op, key->value,
                       (gm_dtype[]){key->value, key->value});
    gm_define(source, "RUN", run);
    gm_define(source, "ITEM_BYTES", run * gm_itemsize(key->item));
    gm_define(source, "VALUE_BYTES", run * gm_itemsize(key->value));
    gm_define(source, "SEGMENTED", key->is_segmented);
    gm_define(source, "TOTALS", key->gives_totals);
    gm_text_append(source, gm_source_scan);
}

static gm_scan_operand operand_of(const gm_array *array)
{
    gm_layout physical;
    gm_buffer_locate(&physical, array->buffer, &array->layout);
    gm_scan_operand operand = {physical.offset, gm_layout_broadcast_stride(&physical, 3, 0),
                               physical.strides[1], gm_layout_broadcast_stride(&physical, 3, 2)};
    operand.packed = operand.step == gm_itemsize(array->dtype) &&
                     !((operand.offset | operand.outer_stride | operand.inner_stride) & 15);
    return operand;
}

typedef struct {
    const gm_array *in, *heads;
    gm_op op;
    gm_scan_params params;
    int64_t splits;
} scan;

static gm_status launch(const scan *work, const gm_array *out, const gm_array *carries,
                        const gm_array *split_heads, bool gives_totals)
{
    static const gm_recipe recipe = {.name = "gm_scan", .write = write_source};
    gm_scan_params params = work->params;
    params.out = operand_of(out);
    params.carries = operand_of(carries ? carries : out);
    variant_key key = {(uint8_t)work->op, (uint8_t)work->in->dtype, (uint8_t)out->dtype,
                       work->heads != nullptr, gives_totals};
    void *handles[] = {gm_array_handle(work->in), gm_array_handle(out), gm_array_handle(carries),
                       gm_array_handle(work->heads), gm_array_handle(split_heads)};
    return gm_kernels_run(&gm_array_context(out)->kernels, &(gm_variant){&recipe, &key, sizeof key},
                          &(gm_launch){params.tiles * work->splits, GM_GROUP_THREADS,
                                       GM_COUNT(handles), handles, &params, sizeof params});
}

static void deal_out(scan *work, gm_dtype dtype)
{
    const int64_t *shape = work->in->layout.shape;
    gm_scan_params *params = &work->params;
    *params = (gm_scan_params){.in = operand_of(work->in),
                               .lines = shape[0] * shape[2],
                               .inner = shape[2],
                               .n = shape[1],
                               .along_lines = shape[2] > 1};
    int64_t run = run_length(work->in->dtype, dtype),
            wanted = (int64_t)gm_array_context(work->in)->device->processors * GROUPS_PER_PROCESSOR;
    int64_t most = GM_GROUP_THREADS / (params->along_lines ? gm_min(params->lines, WARP) : 1);
    int64_t team = gm_min(gm_ceil_div(params->n, run), most);
    params->team = (i32)team;
    params->side_by_side = (i32)gm_min(GM_GROUP_THREADS / team, params->lines);
    params->tiles = (u32)gm_ceil_div(params->lines, params->side_by_side);

    /* Splitting reads the input twice, so it pays only if most of the device would stand idle. */
    int64_t rounds = gm_ceil_div(params->n, team * run);
    int64_t splits = rounds > MOST_UNSPLIT_ROUNDS && 8 * (int64_t)params->tiles < wanted
                         ? gm_min(wanted / params->tiles, rounds)
                         : 1;
    params->span = gm_ceil_div(rounds, splits) * team * run;
    work->splits = gm_ceil_div(params->n, params->span);
}

/* `held` receives the totals, their heads and the carries. */
static gm_status run_in_splits(gm_array held[3], const scan *work, const gm_array *out)
{
    gm_context *context = gm_array_context(out);
    gm_layout shape = out->layout;
    shape.shape[1] = work->splits;
    GM_TRY(gm_array_temporary(&held[0], context, out->dtype, &shape));
    if (work->heads)
        GM_TRY(gm_array_temporary(&held[1], context, GM_BOOL,
                                  &(gm_layout){.ndim = 1, .shape = {work->splits}}));
    GM_TRY(launch(work, &held[0], nullptr, &held[1], true));
    GM_TRY(gm_scan(&held[2], &held[0], work->op, out->dtype, work->heads ? &held[1] : nullptr));
    return launch(work, out, &held[2], nullptr, false);
}

gm_status gm_scan(gm_array *out, const gm_array *in, gm_op op, gm_dtype dtype,
                  const gm_array *heads)
{
    GM_TRY(gm_begin_read(in));
    if (heads)
        GM_TRY(gm_begin_read(heads));
    GM_TRY(gm_array_temporary(out, gm_array_context(in), dtype, &in->layout));
    if (!gm_array_size(in))
        return GM_OK;
    scan work = {.in = in, .heads = heads, .op = op};
    deal_out(&work, dtype);
    gm_array held[3] = {};
    gm_status status = work.splits > 1 ? run_in_splits(held, &work, out)
                                       : launch(&work, out, nullptr, nullptr, false);
    for (int i = 0; i < GM_COUNT(held); i++)
        gm_array_release(&held[i]);
    if (status)
        gm_array_release(out);
    return status;
}
