/* Building a program, shaping its loop, and passing it its arguments. */
#include "jit/program.h"

#include <string.h>

void gm_program_init(gm_program *program, const gm_layout *shape)
{
    memset(&program->key, 0, offsetof(gm_program_key, steps));
    program->overflowed = false;
    program->lost_seconds = 0;
    program->ndim = shape->ndim;
    for (int axis = 0; axis < shape->ndim; axis++)
        program->shape[axis] = shape->shape[axis];
}

/* Past a limit the last entry is reused, so that building can go on without checks. */
static int claim(gm_program *program, uint8_t *count, int amount, int limit)
{
    if (*count + amount > limit) {
        program->overflowed = true;
        return limit - amount;
    }
    *count = (uint8_t)(*count + amount);
    return *count - amount;
}

static int add_step(gm_program *program, int code, gm_dtype dtype, int a, int b, int c)
{
    int step = claim(program, &program->key.step_count, 1, GM_MAX_STEPS);
    program->key.steps[step] =
        (gm_step){(uint8_t)code, (uint8_t)dtype, {(uint8_t)a, (uint8_t)b, (uint8_t)c}};
    return step;
}

int gm_program_output(gm_program *program, gm_dtype dtype, void *handle, const gm_layout *layout)
{
    int k = claim(program, &program->key.operand_count, 1, GM_MAX_OPERANDS);
    program->key.operands[k].dtype = (uint8_t)dtype;
    program->handles[k] = handle;
    program->operands[k].offset = layout->offset;
    for (int axis = 0; axis < program->ndim; axis++)
        program->operands[k].strides[axis] =
            gm_layout_broadcast_stride(layout, program->ndim, axis);
    return k;
}

int gm_program_load(gm_program *program, gm_dtype dtype, void *handle, const gm_layout *layout)
{
    int k = gm_program_output(program, dtype, handle, layout);
    program->key.input_count = program->key.operand_count;
    return add_step(program, GM_STEP_LOAD, dtype, k, 0, 0);
}

int gm_program_count(gm_program *program, const gm_layout *layout)
{
    int step = gm_program_load(program, GM_INT64, nullptr, layout);
    program->key.operands[program->key.operand_count - 1].access = GM_ACCESS_COUNTING;
    return step;
}

static int add_indirect(gm_program *program, void *handle, const gm_layout *layout)
{
    int k = gm_program_output(program, GM_INT64, handle, layout);
    program->key.operands[k].access = GM_ACCESS_INDIRECT;
    program->key.input_count = program->key.operand_count;
    program->key.is_indirect = true;
    return k;
}

int gm_program_pick(gm_program *program, gm_dtype dtype, void *handle, const gm_layout *layout,
                    int offset)
{
    return add_step(program, GM_STEP_PICK, dtype, offset, add_indirect(program, handle, layout), 0);
}

void gm_program_put(gm_program *program, int code, const gm_step *parts, void *handle,
                    const gm_layout *layout)
{
    add_indirect(program, handle, layout);
    add_step(program, code, parts->dtype, parts->inputs[0], parts->inputs[1], parts->inputs[2]);
}

int gm_program_scalar(gm_program *program, gm_dtype dtype, const gm_scalar *scalar)
{
    int words = dtype == GM_COMPLEX128 ? 2 : 1;
    int first = claim(program, &program->key.scalar_words, words, GM_MAX_SCALAR_WORDS);
    for (int i = 0; i < words; i++)
        program->scalars[first + i] = scalar->words[i];
    return add_step(program, GM_STEP_SCALAR, dtype, first, 0, 0);
}

int gm_program_apply(gm_program *program, gm_op op, gm_dtype result, const int *inputs)
{
    int count = gm_ops[op].inputs;
    return add_step(program, (int)op, result, inputs[0], count > 1 ? inputs[1] : 0,
                    count > 2 ? inputs[2] : 0);
}

int gm_program_cast(gm_program *program, int step, gm_dtype dtype)
{
    if (program->key.steps[step].dtype == dtype)
        return step;
    return add_step(program, GM_STEP_CAST, dtype, step, 0, 0);
}

void gm_program_store(gm_program *program, int step, void *handle, const gm_layout *layout)
{
    gm_dtype dtype = program->key.steps[step].dtype;
    add_step(program, GM_STEP_STORE, dtype, step, gm_program_output(program, dtype, handle, layout),
             0);
}

static void select_from(int64_t *values, const int *axes, int count, int64_t fresh)
{
    int64_t selected[GM_MAX_LOOP_DIMS];
    for (int i = 0; i < count; i++)
        selected[i] = axes[i] < 0 ? fresh : values[axes[i]];
    for (int i = 0; i < count; i++)
        values[i] = selected[i];
}

void gm_program_select_axes(gm_program *program, const int *axes, int count)
{
    select_from(program->shape, axes, count, 1);
    for (int k = 0; k < program->key.operand_count; k++)
        select_from(program->operands[k].strides, axes, count, 0);
    program->ndim = count;
}

bool gm_program_merge_axis(gm_program *program, int axis)
{
    int operands = program->key.operand_count;
    for (int k = 0; k < operands; k++) {
        const int64_t *strides = program->operands[k].strides;
        if (strides[axis - 1] != strides[axis] * program->shape[axis])
            return false;
    }
    program->shape[axis] *= program->shape[axis - 1];
    for (; axis < program->ndim; axis++) {
        program->shape[axis - 1] = program->shape[axis];
        for (int k = 0; k < operands; k++)
            program->operands[k].strides[axis - 1] = program->operands[k].strides[axis];
    }
    program->ndim--;
    return true;
}

int gm_program_widest_item(const gm_program *program)
{
    int64_t widest = 1;
    for (int k = 0; k < program->key.operand_count; k++)
        if (!gm_program_counts(program, k))
            widest = gm_max(widest, gm_itemsize(program->key.operands[k].dtype));
    return (int)widest;
}

bool gm_program_can_pack(const gm_program *program, int k, int axis, int lanes)
{
    const gm_operand *operand = &program->operands[k];
    int64_t itemsize = gm_itemsize(program->key.operands[k].dtype), bits = operand->offset;
    for (int other = 0; other < program->ndim; other++)
        bits |= other == axis ? 0 : operand->strides[other];
    return operand->strides[axis] == itemsize && !(bits & (gm_min(lanes * itemsize, 16) - 1));
}

bool gm_program_choose_access(gm_program *program)
{
    gm_program_key *key = &program->key;
    bool none_strided = true;
    for (int k = 0; k < key->operand_count; k++) {
        uint8_t *access = &key->operands[k].access;
        if (gm_program_counts(program, k))
            continue;
        *access = GM_ACCESS_STRIDED;
        if (key->lanes == 1)
            continue;
        if (gm_program_can_pack(program, k, key->lane_axis, key->lanes))
            *access = GM_ACCESS_PACKED;
        else if (k < key->input_count && !program->operands[k].strides[key->lane_axis])
            *access = GM_ACCESS_UNIFORM;
        else
            none_strided = false;
    }
    return none_strided;
}

bool gm_program_is_wide(const gm_program *program)
{
    /* The margin is for the threads past the end, whose indices must not wrap into range. */
    const int64_t limit = INT32_MAX - GM_MIB;
    int64_t size = 1;
    for (int axis = 0; axis < program->ndim; axis++)
        size *= program->shape[axis];
    for (int k = 0; k < program->key.operand_count; k++) {
        int64_t reach = 0;
        for (int axis = 0; axis < program->ndim; axis++)
            reach += gm_abs(program->operands[k].strides[axis]) * (program->shape[axis] - 1);
        size = gm_max(size, reach);
    }
    return size > limit;
}

gm_divider gm_divider_of(int64_t length)
{
    gm_divider divider = {.length = gm_max(length, 1)};
    if (divider.length <= INT32_MAX) {
        divider.shift = (u32)gm_ceil_log2(length);
        int64_t excess = ((int64_t)1 << divider.shift) - divider.length;
        divider.magic = (u32)((excess << 32) / divider.length + 1);
    }
    return divider;
}

gm_status gm_program_launch(gm_program *program, gm_kernels *kernels, const gm_recipe *recipe,
                            const void *head, size_t head_bytes, const int64_t *lengths,
                            int64_t groups)
{
    gm_program_key *key = &program->key;
    int ndim = program->ndim, operands = key->operand_count;
    key->ndim = (uint8_t)ndim;

    /* The struct `params` of kernels/access.cl. */
    int64_t params[GM_MAX_ARGUMENT_BYTES / 8], *next = params + head_bytes / 8;
    size_t words =
        head_bytes / 8 + (size_t)(2 * ndim + operands * (1 + ndim) + key->scalar_words + 1);
    program->overflowed |= words + (size_t)operands > GM_COUNT(params);
    if (program->overflowed)
        return GM_DECLINED;
    memcpy(params, head, head_bytes);
    for (int axis = 0; axis < ndim; axis++, next += 2) {
        gm_divider divider = axis ? gm_divider_of(lengths[axis]) : (gm_divider){};
        memcpy(next, &divider, sizeof divider);
    }
    for (int k = 0; k < operands; k++) {
        *next++ = program->operands[k].offset;
        for (int axis = 0; axis < ndim; axis++)
            *next++ = program->operands[k].strides[axis];
    }
    for (int i = 0; i < key->scalar_words; i++)
        *next++ = program->scalars[i];
    *next = 0;

    gm_variant variant = {recipe, key,
                          offsetof(gm_program_key, steps) + key->step_count * sizeof(gm_step)};
    gm_launch launch = {groups, GM_GROUP_THREADS, operands, program->handles, params, 8 * words};
    if (program->lost_seconds > 0)
        return gm_kernels_run_if_worthwhile(kernels, &variant, &launch, program->lost_seconds);
    return gm_kernels_run(kernels, &variant, &launch);
}
