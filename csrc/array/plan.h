/* A plan: the program for one kernel, with the pending expressions that are fused into it. */
#pragma once

#include "array/expression.h"
#include "jit/program.h"

enum { GM_MAX_INLINED = 96 };

typedef struct {
    /* What to plan. The term's arrays broadcast to `shape`. */
    const gm_term *term;
    const gm_layout *shape;
    const gm_array *destination; /* an existing array that the kernel will write, or null */
    gm_expression *twin;         /* of the expression whose term this is, or null */
    bool fuses;                  /* false: every pending operand is an obstacle */
    bool is_transient;           /* the term is the caller's, and no expression's own */

    /* The outcome. With an obstacle, the program is only good for describing. */
    gm_buffer *obstacle; /* pending, and to be computed before the plan is made again */
    bool has_hazard;     /* some item of the destination is read for another item's sake */
    int value;           /* the step that yields the term */
    uint64_t number;
    int inlined_count, leaf_count;
    gm_expression *inlined[GM_MAX_INLINED]; /* each after those that it reads */
    const gm_array *leaves[GM_MAX_OPERANDS];
    int leaf_steps[GM_MAX_OPERANDS];
    gm_program program;
} gm_plan;

void gm_plan_make(gm_plan *, gm_context *);

/* Whether the kernel must also store an inlined expression, since something else needs it. */
bool gm_plan_must_store(const gm_plan *, const gm_expression *);

/* Describes the kernels that computing the buffer would launch. */
void gm_plan_explain(gm_text *, gm_buffer *);
