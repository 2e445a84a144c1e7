/* Choosing how kernels/map.cl walks a program's shape. */
#include "jit/program.h"

/* Below this many items a kernel takes no longer than its launch, whatever its access pattern. */
enum { LAUNCH_BOUND_ITEMS = 1 << 14, LONG_ITEMS = 1 << 22, SHORTEST_TILED_AXIS = 8 };

/* Past this many steps, arithmetic is a thread's main cost, and more rows only lengthen the code.
 */
enum { LIGHT_STEPS = 20 };

/* Walks in the order of the first output, if there is one, in as few axes as the operands allow. */
static void simplify(gm_program *program)
{
    static const int64_t none[GM_MAX_LOOP_DIMS];
    int first = program->key.input_count;
    const int64_t *strides =
        first < program->key.operand_count ? program->operands[first].strides : none;
    int axes[GM_MAX_LOOP_DIMS] = {-1}, count = 0;
    bool changed = false;
    for (int axis = 0; axis < program->ndim; axis++) {
        if (program->shape[axis] == 1)
            continue;
        int place = count++;
        for (; place && gm_abs(strides[axes[place - 1]]) < gm_abs(strides[axis]); place--)
            axes[place] = axes[place - 1];
        axes[place] = axis;
        changed |= place != axis;
    }
    if (changed || !count || count != program->ndim)
        gm_program_select_axes(program, axes, count ? count : 1);
    for (int axis = program->ndim - 1; axis > 0; axis--)
        gm_program_merge_axis(program, axis);
}

/* The axis along which some operand is closer-knit than along the last, or -1. */
static int transposed_axis(const gm_program *program)
{
    int last = program->ndim - 1;
    for (int k = 0; k < program->key.operand_count; k++) {
        const int64_t *strides = program->operands[k].strides;
        int best = last;
        for (int axis = 0; axis < last; axis++)
            if (strides[axis] && gm_abs(strides[axis]) < gm_abs(strides[best]) &&
                program->shape[axis] >= SHORTEST_TILED_AXIS)
                best = axis;
        if (best != last && program->shape[last] >= SHORTEST_TILED_AXIS)
            return best;
    }
    return -1;
}

/* The operands that are not broadcast, and so really cross the memory bus. */
static int count_streams(const gm_program *program)
{
    int count = 0;
    for (int k = 0; k < program->key.operand_count; k++) {
        bool is_stream = !gm_program_counts(program, k);
        for (int axis = 0; axis < program->ndim; axis++)
            is_stream &= program->operands[k].strides[axis] != 0;
        count += is_stream;
    }
    return count;
}

static void use_tiles(gm_program *program, int across)
{
    gm_program_key *key = &program->key;
    int last = program->ndim - 1, axes[GM_MAX_LOOP_DIMS];
    for (int axis = 0; axis <= last; axis++)
        axes[axis] = axis < across || axis == last ? axis : axis == last - 1 ? across : axis + 1;
    gm_program_select_axes(program, axes, program->ndim);

    key->tiled = true;
    key->rows = key->lanes = gm_program_widest_item(program) > 4 ? 2 : 4;
    gm_program_choose_access(program);
    for (int k = 0; k < key->input_count; k++)
        if (key->operands[k].access == GM_ACCESS_STRIDED &&
            gm_program_can_pack(program, k, last - 1, key->rows))
            key->operands[k].access = GM_ACCESS_ACROSS;
}

gm_status gm_program_map(gm_program *program, gm_kernels *kernels)
{
    gm_program_key *key = &program->key;
    if (program->overflowed)
        return GM_DECLINED;
    simplify(program);
    int last = program->ndim - 1;
    int64_t size = 1, lengths[GM_MAX_LOOP_DIMS];
    for (int axis = 0; axis <= last; axis++)
        size *= program->shape[axis];

    key->wide = gm_program_is_wide(program);
    key->lane_axis = (uint8_t)last;
    key->rows = 1;
    key->lanes = (uint8_t)(16 / gm_program_widest_item(program));
    if (!gm_program_choose_access(program) || (key->lanes == 1 && last) || key->is_indirect) {
        int across = size > LAUNCH_BOUND_ITEMS && !key->is_indirect ? transposed_axis(program) : -1;
        if (across >= 0) {
            use_tiles(program, across);
        } else {
            /* Single items, with neighbouring threads on neighbouring ones. */
            key->rows = GM_MAP_SINGLES / GM_GROUP_THREADS;
            key->lanes = 1;
            gm_program_choose_access(program);
        }
    } else if (size > LONG_ITEMS && key->step_count <= LIGHT_STEPS) {
        /* With few bytes for each thread, starting groups would be the bottleneck. */
        int streams = count_streams(program);
        key->rows = streams < 2 ? 4 : streams < 3 ? 2 : 1;
    }

    gm_map_head head = {1, program->shape[last], key->tiled ? program->shape[last - 1] : 0};
    int side = key->tiled ? GM_MAP_TILE : 1;
    for (int axis = 0; axis <= last; axis++) {
        lengths[axis] = program->shape[axis];
        if (axis >= last - key->tiled)
            lengths[axis] = gm_ceil_div(lengths[axis], (int64_t)side * key->lanes);
        head.patches *= lengths[axis];
    }
    int64_t groups = key->tiled ? head.patches
                                : gm_ceil_div(head.patches, (int64_t)key->rows * GM_GROUP_THREADS);
    return gm_program_launch(program, kernels, &gm_map_recipe, &head, sizeof head, lengths, groups);
}
