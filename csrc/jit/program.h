/* A program: what one generated kernel computes, and the loop that it runs in. */
#pragma once

#include "base/layout.h"
#include "base/operations.h"
#include "jit/kernels.h"
#include "kernels/sources.h"

#include "kernels/params.h"

enum {
    GM_MAX_OPERANDS = GM_MAX_HANDLES,
    GM_MAX_STEPS = 160,
    GM_MAX_SCALAR_WORDS = 64,
    GM_MAX_LOOP_DIMS = GM_MAX_DIMS + 1,    /* a reduction over every axis adds one that it keeps */
    GM_MAP_SINGLES = 4 * GM_GROUP_THREADS, /* a group's items, when they do not come in packs */
};

/* A step's code is a gm_op, whose inputs are earlier steps, or one of these. */
enum {
    GM_STEP_LOAD = GM_OP_COUNT, /* inputs: an operand */
    GM_STEP_SCALAR,             /* inputs: a word of the scalars */
    GM_STEP_CAST,               /* inputs: a step */
    GM_STEP_STORE,              /* inputs: a step and an operand */
    GM_STEP_PICK,               /* inputs: an offset and an operand */
    GM_STEP_PUT,                /* inputs: a mask, a value and an offset; to the last operand */
    GM_STEP_PUT_SUM,
    GM_STEP_PUT_MAX,
    GM_STEP_PUT_LAST, /* in one group, so for at most GM_MAP_SINGLES items */
};

typedef struct {
    uint8_t code, dtype, inputs[GM_MAX_INPUTS];
} gm_step;

/* The ways of kernels/access.cl. */
#define GM_ACCESSES(X) X(STRIDED) X(PACKED) X(UNIFORM) X(ACROSS) X(COUNTING) X(INDIRECT)
#define GM_ACCESS_ENUM(name) GM_ACCESS_##name,
typedef enum { GM_ACCESSES(GM_ACCESS_ENUM) } gm_access;

/* Everything that the source depends on. Sizes, strides and scalars are not here. */
typedef struct {
    uint8_t ndim, rows, lanes, lane_axis, wide, tiled, is_indirect;
    uint8_t input_count, operand_count, scalar_words, step_count;
    struct {
        uint8_t op, dtype, kept, item, position, finds_position, in_order, partial, merging;
    } reduction;
    struct {
        uint8_t dtype, access;
    } operands[GM_MAX_OPERANDS];
    gm_step steps[GM_MAX_STEPS];
} gm_program_key;

/* Strides are physical, in bytes. */
typedef struct {
    int64_t offset, strides[GM_MAX_LOOP_DIMS];
} gm_operand;

typedef struct {
    gm_program_key key;
    bool overflowed;     /* it outgrew a limit above, and must not be run */
    double lost_seconds; /* what running unfused would cost; 0 if nothing is fused */
    int ndim;
    int64_t shape[GM_MAX_LOOP_DIMS];
    void *handles[GM_MAX_OPERANDS];
    gm_operand operands[GM_MAX_OPERANDS];
    int64_t scalars[GM_MAX_SCALAR_WORDS];
} gm_program;

/* ---- Building. Each function returns the number of the step that it adds. Layouts are physical,
 * and broadcast to the program's shape. Every load comes before the first output. */

void gm_program_init(gm_program *, const gm_layout *shape);
int gm_program_load(gm_program *, gm_dtype, void *handle, const gm_layout *);
/* An int64 that is the offset which `layout` gives the item at hand. */
int gm_program_count(gm_program *, const gm_layout *);
/* The item that lies as many bytes as the step `offset` says past the one at hand. */
int gm_program_pick(gm_program *, gm_dtype, void *handle, const gm_layout *, int offset);
int gm_program_scalar(gm_program *, gm_dtype, const gm_scalar *);
int gm_program_apply(gm_program *, gm_op, gm_dtype result, const int *inputs);
/* Returns `step` itself if it has that type. */
int gm_program_cast(gm_program *, int step, gm_dtype);
/* Returns the number of the operand. */
int gm_program_output(gm_program *, gm_dtype, void *handle, const gm_layout *);
void gm_program_store(gm_program *, int step, void *handle, const gm_layout *);
/* Ends a program that has no outputs with one of the PUT steps, on the inputs of `parts`. */
void gm_program_put(gm_program *, int code, const gm_step *parts, void *handle, const gm_layout *);

/* Whether an operand's offsets are values, so that nothing is loaded for it beforehand. */
static inline bool gm_program_counts(const gm_program *program, int operand)
{
    return program->key.operands[operand].access >= GM_ACCESS_COUNTING;
}

/* ---- Shaping the loop */

/* Keeps only the `count` listed axes, in that order. -1 stands for a new axis of length one. */
void gm_program_select_axes(gm_program *, const int *axes, int count);
/* Merges the axis into the one before it, if every operand steps through both as through one. */
bool gm_program_merge_axis(gm_program *, int axis);
/* The size of the largest item in memory. */
int gm_program_widest_item(const gm_program *);
/* Whether packs of `lanes` items of the operand along `axis` are contiguous and aligned. */
bool gm_program_can_pack(const gm_program *, int operand, int axis, int lanes);
/* Sets each operand's access for the key's lanes and lane axis. True if none is strided. */
bool gm_program_choose_access(gm_program *);
/* Whether indices or offsets need more than 32 bits. */
bool gm_program_is_wide(const gm_program *);

gm_divider gm_divider_of(int64_t length);

/* `lengths` counts each axis in the units that the kernel steps by. Declines if the program is too
 * large, or is fused and not worth compiling. */
gm_status gm_program_launch(gm_program *, gm_kernels *, const gm_recipe *, const void *head,
                            size_t head_bytes, const int64_t *lengths, int64_t groups);

/* Runs the program once for each item of its shape, which is not empty. */
gm_status gm_program_map(gm_program *, gm_kernels *);

extern const gm_recipe gm_map_recipe, gm_reduce_recipe;

/* Appends one readable line for each operation. */
void gm_program_describe(gm_text *, const gm_program *);
