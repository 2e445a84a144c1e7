/* Gathers and scatters are elementwise kernels with one operand whose address is computed. */
#include "ops/index.h"

#include "array/evaluate.h"
#include "array/transfer.h"
#include "ops/reduce.h"

static gm_status find_extremes(const gm_array *pair, const gm_array *indices)
{
    gm_dtype dtype = pair->dtype;
    gm_term term = gm_term_array(indices, dtype);
    for (int i = 0; i < 2; i++) {
        gm_array one = {pair->buffer, dtype, {.offset = 8 * (int64_t)i}};
        while (one.layout.ndim < indices->layout.ndim)
            gm_layout_insert(&one.layout, 0);
        gm_reduction extreme = {i ? GM_OP_maximum : GM_OP_minimum, ~0u, 1};
        GM_TRY(gm_reduce(&one, &extreme, &term, &indices->layout, gm_itemsize(indices->dtype)));
    }
    return GM_OK;
}

/* The buffer remembers them, if they are those of all its items. */
static gm_status measure_bounds(gm_bounds *out, const gm_array *indices)
{
    gm_array pair;
    GM_TRY(gm_begin_read(indices));
    GM_TRY(gm_array_temporary(&pair, gm_array_context(indices), GM_INT64,
                              &(gm_layout){.ndim = 1, .shape = {2}}));
    int64_t found[2] = {};
    gm_status status = find_extremes(&pair, indices);
    if (!status)
        status = gm_download(&(gm_host_array){(char *)found, pair.layout, 8}, &pair, 0);
    gm_array_release(&pair);
    *out = (gm_bounds){true, false, indices->dtype, found[0], found[1]};
    if (!status && gm_array_is_whole(indices) && !indices->buffer->is_shared)
        indices->buffer->bounds = *out;
    return status;
}

static bool is_within(const gm_bounds *bounds, gm_dtype dtype, int64_t lowest, int64_t highest)
{
    return bounds->are_known && bounds->dtype == dtype && bounds->lowest >= lowest &&
           bounds->highest <= highest;
}

/* A view of all the buffer's items, if the array is enough of them that measuring the others costs
 * little: one column of a table of edges, say. */
static bool widen(gm_array *all, const gm_array *array)
{
    enum { LEAST_SHARE = 8 };
    const gm_buffer *buffer = array->buffer;
    *all = gm_array_of_rows(array->buffer, array->dtype);
    return !buffer->is_shared && buffer->width_bytes % gm_itemsize(array->dtype) == 0 &&
           gm_array_size(all) / LEAST_SHARE <= gm_array_size(array);
}

gm_status gm_find_outlier(bool *is_found, int64_t *outlier, const gm_array *integers,
                          int64_t lowest, int64_t highest)
{
    const gm_bounds *known = &integers->buffer->bounds;
    gm_bounds bounds;
    gm_array all;
    *is_found = false;
    if (!gm_array_size(integers))
        return GM_OK;
    if (!known->are_known && !gm_array_is_whole(integers) && widen(&all, integers))
        GM_TRY(measure_bounds(&bounds, &all));
    if (is_within(known, integers->dtype, lowest, highest))
        return GM_OK;
    GM_TRY(measure_bounds(&bounds, integers));
    *is_found = !is_within(&bounds, integers->dtype, lowest, highest);
    *outlier = bounds.highest > highest ? bounds.highest : bounds.lowest;
    return GM_OK;
}

gm_status gm_check_indices(const gm_array *indices, int64_t length, int axis)
{
    bool is_found;
    int64_t outlier;
    GM_TRY(gm_find_outlier(&is_found, &outlier, indices, -length, length - 1));
    if (!is_found)
        return GM_OK;
    return gm_fail(GM_ERR_INDEX, "index %lld is out of bounds for axis %d with size %lld",
                   (long long)outlier, axis, (long long)length);
}

/* The term for a selection's items, and what it is made of. */
typedef struct {
    gm_term picked;
    gm_array rest;
    struct {
        gm_term index, length, stride, offset, sum;
    } axes[GM_MAX_DIMS];
} selection_term;

static void build(selection_term *out, const gm_selection *selection)
{
    const gm_array *array = selection->array;
    gm_layout physical;
    gm_buffer_locate(&physical, array->buffer, &array->layout);
    out->rest = *array;
    for (int i = 0; i < selection->count; i++) {
        gm_layout_remove(&out->rest.layout, 0);
        out->axes[i].index = gm_term_array(&selection->indices[i], GM_INT64);
        out->axes[i].length = gm_term_scalar((gm_scalar){{physical.shape[i]}}, GM_INT64);
        out->axes[i].stride = gm_term_scalar((gm_scalar){{physical.strides[i]}}, GM_INT64);
        out->axes[i].offset =
            (gm_term){GM_TERM_CALL, GM_INT64, .op = GM_OP_offset, .result = GM_INT64,
                      .inputs = {&out->axes[i].index, &out->axes[i].length, &out->axes[i].stride}};
        out->axes[i].sum =
            i ? gm_term_binary(GM_OP_add, &out->axes[i - 1].sum, &out->axes[i].offset)
              : out->axes[i].offset;
    }
    out->picked = (gm_term){GM_TERM_PICK, array->dtype, .base = &out->rest,
                            .offset = &out->axes[selection->count - 1].sum};
}

gm_status gm_gather(gm_array *out, const gm_selection *selection)
{
    GM_TRY(gm_begin_read(selection->array));
    selection_term term;
    build(&term, selection);
    gm_layout shape;
    gm_order unused;
    GM_TRY(gm_term_shape(&shape, &unused, &term.picked));
    GM_TRY(gm_array_temporary(out, gm_array_context(selection->array), selection->array->dtype,
                              &shape));
    gm_status status = gm_assign(out, &term.picked);
    if (status)
        gm_array_release(out);
    return status;
}

typedef struct {
    const gm_array *rest;
    gm_scatter_mode mode;
} scatter_job;

/* The program's value is where(mask, value, offset), which is taken apart here and never run. */
static gm_status run_scatter(gm_program *program, int packed, void *untyped_job)
{
    const scatter_job *job = untyped_job;
    const gm_buffer *buffer = job->rest->buffer;
    if (program->overflowed)
        return GM_DECLINED;
    gm_step parts = program->key.steps[packed];
    program->key.step_count--;
    gm_layout physical;
    gm_buffer_locate(&physical, buffer, &job->rest->layout);
    gm_program_put(program, GM_STEP_PUT + (int)job->mode, &parts, buffer->block->handle, &physical);
    return gm_program_map(program, &buffer->context->kernels);
}

/* What overlaps the destination could be overwritten before it is read. */
static gm_status detach(gm_array *copy, gm_array *input, const gm_array *destination)
{
    if (!input->buffer || !gm_array_may_overlap(input, destination))
        return GM_OK;
    GM_TRY(gm_array_temporary(copy, gm_array_context(input), input->dtype, &input->layout));
    GM_TRY(gm_copy(copy, input));
    *input = *copy;
    return GM_OK;
}

gm_status gm_fetch(const gm_array *out, const gm_selection *selection)
{
    gm_array source = *selection->array, copy = {};
    gm_selection detached = {&source, 1, {selection->indices[0]}};
    gm_status status = gm_begin_read(&source);
    if (!status)
        status = detach(&copy, &source, out);
    if (!status) {
        selection_term term;
        build(&term, &detached);
        gm_term zero = gm_term_scalar((gm_scalar){}, GM_INT64),
                kept = gm_term_array(out, out->dtype);
        gm_term keeps = {GM_TERM_CALL, GM_BOOL, .op = GM_OP_less, .result = GM_BOOL,
                         .inputs = {&term.axes[0].index, &zero}};
        status = gm_assign(out, &(gm_term){GM_TERM_CALL, out->dtype, .op = GM_OP_where,
                                           .result = out->dtype,
                                           .inputs = {&keeps, &kept, &term.picked}});
    }
    gm_array_release(&copy);
    return status;
}

static gm_status scatter(gm_array *copies, gm_selection *selection, gm_array values,
                         const gm_array *given_mask, gm_scatter_mode mode)
{
    const gm_array *array = selection->array;
    gm_array mask = given_mask ? *given_mask : (gm_array){};
    for (int i = 0; i < selection->count + 2; i++)
        GM_TRY(detach(&copies[i],
                      i == 0   ? &values
                      : i == 1 ? &mask
                               : &selection->indices[i - 2],
                      array));
    GM_TRY(gm_begin_write(array));

    selection_term term;
    build(&term, selection);
    gm_term chosen =
        given_mask ? gm_term_array(&mask, GM_BOOL) : gm_term_scalar((gm_scalar){{1}}, GM_BOOL);
    gm_term value = gm_term_array(&values, array->dtype);
    gm_term packed = {GM_TERM_CALL, array->dtype, .op = GM_OP_where, .result = array->dtype,
                      .inputs = {&chosen, &value, term.picked.offset}};
    gm_layout shape;
    gm_order unused;
    GM_TRY(gm_term_shape(&shape, &unused, &term.picked));
    if (!gm_layout_broadcasts_to(&values.layout, &shape) ||
        (given_mask && !gm_layout_broadcasts_to(&mask.layout, &shape)))
        return gm_fail(GM_ERR_VALUE,
                       "a value of shape %s cannot be broadcast to the indexed shape %s",
                       gm_layout_describe(&values.layout).text, gm_layout_describe(&shape).text);
    if (!gm_layout_size(&shape))
        return GM_OK;
    if (mode == GM_SCATTER_LAST && gm_layout_size(&shape) > GM_MAP_SINGLES)
        return gm_fail(GM_ERR_VALUE, "one launch orders at most %d writes", GM_MAP_SINGLES);
    return gm_consume(gm_array_context(array), &packed, &shape, run_scatter,
                      &(scatter_job){&term.rest, mode});
}

gm_status gm_scatter(const gm_selection *selection, const gm_array *values, const gm_array *mask,
                     gm_scatter_mode mode)
{
    gm_array copies[GM_MAX_DIMS + 2];
    for (int i = 0; i < GM_COUNT(copies); i++)
        copies[i].buffer = nullptr;
    gm_selection detached = *selection;
    gm_status status = scatter(copies, &detached, *values, mask, mode);
    for (int i = 0; i < GM_COUNT(copies); i++)
        gm_array_release(&copies[i]);
    return status;
}
