/* Choosing how kernels/reduce.cl deals out a reduction to threads. */
#include "ops/reduce.h"

#include <math.h>

#include "array/evaluate.h"

enum {
    WARP = 32,
    THREADS_PER_PROCESSOR = 4096,      /* two full loads, so that a straggler costs little */
    PACK_THREADS_PER_PROCESSOR = 1024, /* enough, if each loads packs and does little with them */
    LONGEST_UNSPLIT_RUN = 32,          /* items for one thread; past this a second launch pays */
    SHORTEST_SPLIT_RUN = 8,
    MOST_ROWS = 4,         /* that a thread loads at a time */
    MOST_STATE_BYTES = 64, /* for one thread; a group keeps them all in shared memory */
};

typedef struct {
    const gm_array *out;
    const gm_reduction *reduction;
    const gm_layout *guide;
    int64_t itemsize; /* that the loads are planned for */
    gm_dtype dtype;   /* of the accumulator */
} request;

static double identity_of(gm_op op, gm_dtype dtype)
{
    switch (op) {
    case GM_OP_fmax:
        return gm_is_inexact(dtype) ? NAN : -INFINITY;
    case GM_OP_fmin:
        return gm_is_inexact(dtype) ? NAN : INFINITY;
    case GM_OP_multiply:
    case GM_OP_logical_and:
        return 1;
    case GM_OP_maximum:
    case GM_OP_greater:
        return -INFINITY;
    case GM_OP_minimum:
    case GM_OP_less:
        return INFINITY;
    default:
        return 0;
    }
}

/* At least the size of the kernel's `state`. */
static int64_t state_bytes_of(const request *asked)
{
    int64_t itemsize = gm_itemsize(asked->dtype);
    if (gm_reduction_finds_position(asked->reduction->op))
        return 2 * gm_max(itemsize, 8);
    return asked->reduction->op == GM_OP_add && gm_is_inexact(asked->dtype) ? 2 * itemsize
                                                                            : itemsize;
}

static int64_t threads_of(const request *asked, int per_processor)
{
    return (int64_t)gm_array_context(asked->out)->device->processors * per_processor;
}

static int add_positions(gm_program *program, const request *asked)
{
    gm_layout positions = *asked->guide;
    positions.offset = 0;
    int64_t stride = 1;
    for (int axis = positions.ndim - 1; axis >= 0; axis--) {
        bool is_reduced = asked->reduction->axes >> axis & 1;
        positions.strides[axis] = is_reduced ? stride : 0;
        stride *= is_reduced ? positions.shape[axis] : 1;
    }
    return gm_program_count(program, &positions);
}

/* Puts the kept axes before the reduced ones, each in the guide's order. Returns whether the axis
 * that is innermost in memory is kept. */
static bool arrange_axes(gm_program *program, const request *asked)
{
    const gm_layout *guide = asked->guide;
    gm_order order = gm_order_of_result(guide->ndim, &guide, 1);
    int axes[GM_MAX_LOOP_DIMS + 1], count = 0;
    bool innermost_is_kept = true;
    for (unsigned reduced = 0; reduced < 2; reduced++) {
        int first = count;
        for (int i = 0; i < guide->ndim; i++) {
            int axis = (int)order.axes[i];
            if (guide->shape[axis] == 1)
                continue;
            innermost_is_kept = !(asked->reduction->axes >> axis & 1);
            if (innermost_is_kept != reduced)
                axes[count++] = axis;
        }
        if (count == first)
            axes[count++] = -1;
        if (!reduced)
            program->key.reduction.kept = (uint8_t)count;
    }
    gm_program_select_axes(program, axes, count);
    return innermost_is_kept;
}

/* Merging renumbers nothing, unless a pack would then straddle two rows. */
static void merge_axes(gm_program *program)
{
    gm_program_key *key = &program->key;
    bool straddles = program->shape[key->lane_axis] % key->lanes;
    for (int axis = program->ndim - 1; axis > 0; axis--) {
        if (axis == key->reduction.kept || (axis == key->lane_axis && straddles) ||
            !gm_program_merge_axis(program, axis))
            continue;
        key->lane_axis -= axis <= key->lane_axis;
        key->reduction.kept -= axis < key->reduction.kept;
    }
}

/* How many rows a thread should take side by side, where one is too little work for it. */
static int64_t short_rows_each(const request *asked)
{
    int64_t results = gm_array_size(asked->out), items = gm_layout_size(asked->guide) / results;
    if (results < threads_of(asked, THREADS_PER_PROCESSOR) || items >= 2 * (int64_t)MOST_ROWS ||
        asked->itemsize > 4)
        return 1;
    /* Past a cache line for two threads, a warp's load would touch too many lines. */
    return 8 * items * asked->itemsize < GM_CACHE_LINE_BYTES ? 4 : 2;
}

/* An exact result does not depend on the order, which may then suit what is really loaded. */
static void suit_inputs(gm_program *program, request *asked)
{
    const gm_program_key *key = &program->key;
    merge_axes(program);
    for (int k = 0; k < key->input_count; k++)
        if (!gm_program_counts(program, k))
            asked->itemsize = gm_max(asked->itemsize, gm_itemsize(key->operands[k].dtype));
}

static void choose_lanes(gm_program *program, request *asked, bool innermost_is_kept)
{
    gm_program_key *key = &program->key;
    key->lanes = 1;
    if (!gm_is_inexact(asked->dtype) || key->reduction.finds_position)
        suit_inputs(program, asked);

    int64_t results = innermost_is_kept ? 16 : short_rows_each(asked), lanes = 16 / asked->itemsize;
    key->lane_axis = (uint8_t)((results > 1 ? key->reduction.kept : program->ndim) - 1);
    if (results > 1)
        lanes = gm_min(lanes, gm_min(results, MOST_STATE_BYTES / state_bytes_of(asked)));
    int64_t length = program->shape[key->lane_axis];
    while (length % lanes && length < 4 * lanes)
        lanes /= 2;
    key->lanes = (uint8_t)lanes;
    merge_axes(program);
}

/* Whether the reduced axes are walked in the order of the positions, which are the last input. */
static bool counts_upward(const gm_program *program)
{
    const int64_t *strides = program->operands[program->key.input_count - 1].strides;
    for (int axis = program->key.reduction.kept + 1; axis < program->ndim; axis++)
        if (strides[axis] > strides[axis - 1])
            return false;
    return true;
}

typedef struct {
    gm_reduce_head head;
    int64_t lengths[GM_MAX_LOOP_DIMS], splits;
} geometry;

static geometry deal_out(const gm_program *program, const request *asked, bool may_split)
{
    const gm_program_key *key = &program->key;
    gm_scalar identity =
        gm_scalar_of(asked->dtype, identity_of(asked->reduction->op, asked->dtype));
    geometry plan = {
        .head = {.outputs = 1,
                 .items = 1,
                 .lane_extent = program->shape[key->lane_axis],
                 .identity = {identity.words[0], identity.words[1]},
                 .divisor = gm_scalar_of(asked->dtype, asked->reduction->divisor).words[0]}};
    gm_reduce_head *head = &plan.head;
    for (int axis = 0; axis < program->ndim; axis++) {
        plan.lengths[axis] =
            gm_ceil_div(program->shape[axis], axis == key->lane_axis ? key->lanes : 1);
        *(axis < key->reduction.kept ? &head->outputs : &head->items) *= plan.lengths[axis];
    }

    /* A team is no larger than gives each thread a few items, or than filling the device takes. */
    bool along_kept = key->lane_axis < key->reduction.kept;
    bool loads_packs = asked->itemsize >= 4 && (key->lanes == 2 || key->lanes == 4);
    int64_t most = threads_of(asked, THREADS_PER_PROCESSOR),
            wanted = loads_packs ? threads_of(asked, PACK_THREADS_PER_PROCESSOR) : most;
    int64_t filling =
        gm_ceil_pow2(gm_ceil_div(along_kept ? gm_min(2 * wanted, most) : most, head->outputs));
    int64_t side_by_side = WARP;
    /* Merging two positions costs as much as several items do. */
    int64_t few = key->reduction.finds_position && !along_kept && filling < WARP ? 8 : 4;
    int64_t team = gm_clamp(gm_ceil_div(head->items, few), 1, GM_GROUP_THREADS);
    if (along_kept) {
        if (key->reduction.merging) /* its input is in the cache, and threads are what it lacks */
            side_by_side = gm_clamp(head->outputs / 256, 1, WARP);
        else if (head->outputs < 8 * (int64_t)WARP) /* so that no tile is nearly empty */
            side_by_side = gm_ceil_div(head->outputs, gm_max(head->outputs / WARP, 1));
        team = gm_min(team, gm_min(GM_GROUP_THREADS / side_by_side, filling));
    } else if (team > WARP) {
        team = gm_min(gm_ceil_pow2(team), gm_max(filling, WARP));
        /* The fewest threads that need no more rounds, so that few loads are idle. */
        int64_t rounds = gm_ceil_div(head->items, MOST_ROWS * team);
        if (team == WARP)
            team = gm_round_up(gm_ceil_div(head->items, MOST_ROWS * rounds), 4);
    }
    head->item_threads = (i32)team;
    head->tiles = gm_divider_of(gm_ceil_div(head->outputs, GM_GROUP_THREADS / team));
    head->output_threads = (i32)gm_min(GM_GROUP_THREADS / team, head->outputs);
    head->neighbours = gm_divider_of(along_kept ? head->output_threads : team);

    int64_t run = head->items / team, splits = 1;
    if (may_split && run > LONGEST_UNSPLIT_RUN)
        splits =
            gm_clamp(wanted / GM_GROUP_THREADS / head->tiles.length, 1, run / SHORTEST_SPLIT_RUN);
    head->span = gm_round_up(gm_max(gm_ceil_div(head->items, splits), 1),
                             team * (splits > 1 ? MOST_ROWS : 1));
    plan.splits = gm_max(gm_ceil_div(head->items, head->span), 1);
    return plan;
}

static gm_status launch(gm_program *program, const request *asked, const geometry *plan)
{
    gm_program_key *key = &program->key;
    /* Enough rows to keep up to 64 bytes of loads in flight, if a thread has that many. */
    int64_t items = (int64_t)key->lanes * key->input_count,
            run = gm_ceil_div(plan->head.span, plan->head.item_threads);
    int64_t rows = items > 16 ? 1 : items > 8 ? 2 : MOST_ROWS;
    /* A short row is loaded whole. Few of them would not repay a kernel for each length. */
    bool is_short_row = plan->head.item_threads == 1 &&
                        plan->head.outputs >= threads_of(asked, PACK_THREADS_PER_PROCESSOR);
    key->rows = (uint8_t)(run == 1 || (is_short_row && run < 2 * rows) ? run : rows);
    gm_program_choose_access(program);
    for (int k = 0; k < key->operand_count; k++) {
        bool too_long = key->lanes * gm_itemsize(key->operands[k].dtype) > 64;
        if (key->operands[k].access == GM_ACCESS_PACKED &&
            (too_long || (k == key->input_count && key->reduction.partial)))
            key->operands[k].access = GM_ACCESS_STRIDED;
    }
    return gm_program_launch(program, &gm_array_context(asked->out)->kernels, &gm_reduce_recipe,
                             &plan->head, sizeof plan->head, plan->lengths,
                             plan->head.tiles.length * plan->splits);
}

/* The first stage leaves a state for each split and result, and the second reduces the splits. */
static gm_status run_in_two_stages(gm_program *program, const request *asked, geometry *plan)
{
    int output = program->key.input_count, kept = program->key.reduction.kept;
    int64_t state_bytes = state_bytes_of(asked);

    gm_layout shape = {.ndim = kept + 1}, states = shape, results = shape;
    results.offset = program->operands[output].offset;
    for (int axis = kept - 1; axis >= 0; axis--) {
        shape.shape[axis] = states.shape[axis] = results.shape[axis] = program->shape[axis];
        results.strides[axis] = program->operands[output].strides[axis];
        states.strides[axis] = program->operands[output].strides[axis] = state_bytes;
        state_bytes *= program->shape[axis];
    }
    shape.shape[kept] = states.shape[kept] = plan->splits;
    states.strides[kept] = plan->head.split_stride = state_bytes;

    gm_block *block;
    GM_TRY(
        gm_pool_alloc(&block, &gm_array_context(asked->out)->memory, state_bytes * plan->splits));
    gm_program merging;
    gm_program_init(&merging, &shape);
    gm_program_load(&merging, asked->dtype, block->handle, &states);
    gm_program_output(&merging, asked->out->dtype, program->handles[output], &results);
    merging.key.reduction = program->key.reduction;
    merging.key.reduction.item = merging.key.reduction.position = 0;
    merging.key.reduction.merging = true;
    merging.key.wide = program->key.wide;
    merging.key.lanes = 1;
    merging.key.lane_axis = (uint8_t)(kept - 1);

    program->key.reduction.partial = true;
    program->handles[output] = block->handle;
    program->operands[output].offset = 0;
    gm_status status = launch(program, asked, plan);
    if (!status) {
        geometry second = deal_out(&merging, asked, false);
        status = launch(&merging, asked, &second);
    }
    gm_block_release(block);
    return status;
}

static gm_status run(gm_program *program, int value, void *job)
{
    request copy = *(const request *)job, *asked = &copy;
    gm_program_key *key = &program->key;
    key->reduction.op = (uint8_t)asked->reduction->op;
    key->reduction.dtype = (uint8_t)asked->dtype;
    key->reduction.item = (uint8_t)gm_program_cast(program, value, asked->dtype);
    key->reduction.finds_position = gm_reduction_finds_position(asked->reduction->op);
    if (key->reduction.finds_position)
        key->reduction.position = (uint8_t)add_positions(program, asked);

    const gm_array *out = asked->out;
    gm_layout physical;
    gm_buffer_locate(&physical, out->buffer, &out->layout);
    gm_program_output(program, out->dtype, out->buffer->block->handle, &physical);
    if (program->overflowed)
        return GM_DECLINED;

    choose_lanes(program, asked, arrange_axes(program, asked));
    key->wide = gm_program_is_wide(program);
    key->reduction.in_order = key->reduction.finds_position && counts_upward(program);
    geometry plan = deal_out(program, asked, key->reduction.kept < GM_MAX_DIMS);
    return plan.splits > 1 ? run_in_two_stages(program, asked, &plan)
                           : launch(program, asked, &plan);
}

gm_status gm_reduce(const gm_array *out, const gm_reduction *reduction, const gm_term *term,
                    const gm_layout *guide, int guide_itemsize)
{
    GM_TRY(gm_begin_write(out));
    if (!gm_array_size(out))
        return gm_term_check(term, gm_array_context(out));
    request asked = {out, reduction, guide, guide_itemsize, gm_compute_dtype(term->dtype)};
    return gm_consume(gm_array_context(out), term, guide, run, &asked);
}
