/* Deciding what fuses, and turning it into a program. */
#include "array/plan.h"

/* For the compile budget: a launch, and a deliberately low guess at the memory bandwidth, so that
 * a temporary of gigabytes is always worth a compile. */
static const double launch_seconds = 4e-6, bytes_per_second = 1e11;

typedef struct {
    int step;
    bool reads_destination;
} yield;

static yield visit(gm_plan *plan, const gm_term *term, bool is_direct);

static yield visit_leaf(gm_plan *plan, const gm_array *array)
{
    gm_buffer *buffer = array->buffer;
    yield result = {.reads_destination = plan->destination && plan->destination->buffer == buffer};
    for (int i = 0; i < plan->leaf_count; i++) {
        if (gm_array_equal(plan->leaves[i], array)) {
            result.step = plan->leaf_steps[i];
            return result;
        }
    }
    if (buffer->pending && !plan->obstacle)
        plan->obstacle = buffer;
    if (plan->destination && !gm_array_equal(array, plan->destination) &&
        gm_array_may_overlap(array, plan->destination))
        plan->has_hazard = true;

    gm_layout physical;
    gm_buffer_locate(&physical, buffer, &array->layout);
    result.step = gm_program_load(&plan->program, array->dtype,
                                  buffer->block ? buffer->block->handle : nullptr, &physical);
    if (plan->leaf_count < GM_MAX_OPERANDS) {
        plan->leaves[plan->leaf_count] = array;
        plan->leaf_steps[plan->leaf_count++] = result.step;
    }
    return result;
}

/* A broadcast expression is not inlined, since each of its items would be computed many times. */
static bool can_inline(const gm_plan *plan, const gm_array *array)
{
    const gm_expression *expression = array->buffer->pending;
    return expression && plan->fuses && array->dtype == expression->root.dtype &&
           gm_layout_equal(&array->layout, &expression->layout) &&
           gm_array_size(array) == gm_layout_size(plan->shape);
}

static yield visit_expression(gm_plan *plan, gm_expression *expression, bool is_direct)
{
    if (expression->plan != plan->number) {
        yield result = visit(plan, &expression->root, false);
        expression->plan = plan->number;
        expression->step = result.step;
        expression->reads_destination = result.reads_destination;
        expression->is_direct = false;
        double nbytes =
            (double)gm_layout_size(&expression->layout) * gm_itemsize(expression->root.dtype);
        plan->program.lost_seconds += launch_seconds + 2 * nbytes / bytes_per_second;
        if (plan->inlined_count < GM_MAX_INLINED)
            plan->inlined[plan->inlined_count++] = expression;
        else
            plan->program.overflowed = true;
    }
    expression->is_direct |= is_direct;
    return (yield){expression->step, expression->reads_destination};
}

static yield visit(gm_plan *plan, const gm_term *term, bool is_direct)
{
    gm_program *program = &plan->program;
    yield result = {};
    switch (term->kind) {
    case GM_TERM_ARRAY:
        result = can_inline(plan, term->array)
                     ? visit_expression(plan, term->array->buffer->pending, is_direct)
                     : visit_leaf(plan, term->array);
        break;
    case GM_TERM_SCALAR:
        result.step = gm_program_scalar(program, term->dtype, &term->scalar);
        break;
    case GM_TERM_POSITION: {
        gm_layout flat = *plan->shape;
        gm_order order = gm_order_c();
        gm_layout_pack(&flat, 1, &order);
        flat.offset = term->scalar.words[0];
        result.step = gm_program_count(program, &flat);
        break;
    }
    case GM_TERM_PICK: {
        const gm_buffer *buffer = term->base->buffer;
        gm_layout physical;
        gm_buffer_locate(&physical, buffer, &term->base->layout);
        int offset = visit(plan, term->offset, is_direct).step;
        result.step =
            gm_program_pick(program, term->base->dtype, buffer->block->handle, &physical, offset);
        break;
    }
    case GM_TERM_CALL: {
        int inputs[GM_MAX_INPUTS] = {};
        for (int i = 0; i < gm_ops[term->op].inputs; i++) {
            yield input = visit(plan, term->inputs[i], is_direct);
            inputs[i] = input.step;
            result.reads_destination |= input.reads_destination;
        }
        result.step = gm_program_apply(program, term->op, term->result, inputs);
    }
    }
    result.step = gm_program_cast(program, result.step, term->dtype);
    return result;
}

/* A pending expression outside the plan that reads the buffer, or null. */
static gm_expression *outside_reader(const gm_plan *plan, const gm_buffer *buffer)
{
    for (gm_link *link = buffer->readers.next; link != &buffer->readers; link = link->next) {
        gm_expression *reader = GM_LIST_ITEM(link, gm_reader, link)->expression;
        if (reader->plan != plan->number && &reader->root != plan->term)
            return reader;
    }
    return nullptr;
}

void gm_plan_make(gm_plan *plan, gm_context *context)
{
    plan->obstacle = nullptr;
    plan->has_hazard = false;
    plan->number = ++context->plans;
    plan->inlined_count = plan->leaf_count = 0;
    gm_program_init(&plan->program, plan->shape);
    plan->value = visit(plan, plan->term, plan->is_transient).step;
    if (plan->twin && plan->twin->result->owners && plan->fuses)
        visit_expression(plan, plan->twin, false);

    /* After `b = a + 1; a[0] = 9`, b must show the old a. */
    gm_expression *reader =
        plan->destination ? outside_reader(plan, plan->destination->buffer) : nullptr;
    if (reader && !plan->obstacle)
        plan->obstacle = reader->result;
}

bool gm_plan_must_store(const gm_plan *plan, const gm_expression *expression)
{
    /* The operand of an assignment or a reduction has an owner, the call itself, and is usually
     * dropped right after. So it stays pending, if it would still mean the same. */
    if (expression->is_direct)
        return expression->reads_destination || expression->was_inlined;
    return expression->result->owners || outside_reader(plan, expression->result);
}

typedef struct {
    gm_text *text;
    int count, kernels;
    const gm_buffer *done[GM_MAX_INLINED];
} explanation;

static void explain(explanation *out, gm_buffer *buffer)
{
    for (int i = 0; i < out->count; i++)
        if (out->done[i] == buffer)
            return;
    out->done[out->count++] = buffer; /* a tree has fewer operations than this has room for */

    gm_expression *expression = buffer->pending;
    gm_plan plan = {.term = &expression->root,
                    .shape = &expression->layout,
                    .twin = expression->twin,
                    .fuses = true};
    gm_plan_make(&plan, buffer->context);
    gm_program_store(&plan.program, plan.value, nullptr, &expression->layout);
    for (int i = 0; i < plan.inlined_count; i++)
        if (gm_plan_must_store(&plan, plan.inlined[i]))
            gm_program_store(&plan.program, plan.inlined[i]->step, nullptr, &expression->layout);
    for (int i = 0; i < plan.leaf_count; i++)
        if (plan.leaves[i]->buffer->pending)
            explain(out, plan.leaves[i]->buffer);

    gm_text_printf(out->text, "kernel %d over %s\n", ++out->kernels,
                   gm_layout_describe(plan.shape).text);
    for (int i = 0; i < plan.leaf_count; i++)
        gm_text_printf(out->text, "    in%d: %s %s\n", i, gm_dtypes[plan.leaves[i]->dtype].name,
                       gm_layout_describe(&plan.leaves[i]->layout).text);
    gm_program_describe(out->text, &plan.program);
}

void gm_plan_explain(gm_text *text, gm_buffer *buffer)
{
    if (buffer->pending)
        explain(&(explanation){.text = text}, buffer);
}
