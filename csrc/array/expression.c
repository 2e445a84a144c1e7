/* Recording expressions. */
#include "array/expression.h"

#include <stdlib.h>

#include "array/evaluate.h"

/* Larger kernels save little more, compile slowly, and outgrow the room for arguments. */
enum { MAX_OPERATIONS = 32, MAX_LEAVES = 16 };

static int input_count(const gm_term *term)
{
    return term->kind == GM_TERM_CALL ? gm_ops[term->op].inputs : 1;
}

static const gm_term *input_of(const gm_term *term, int i)
{
    return term->kind == GM_TERM_CALL ? term->inputs[i] : term;
}

typedef struct {
    int operations, leaves, arrays;
    bool reads_shared;
    gm_expression *heaviest;
} weight;

static weight weigh(const gm_term *term)
{
    weight total = {.operations = 1};
    for (int i = 0; i < input_count(term); i++) {
        const gm_term *input = input_of(term, i);
        if (input->kind != GM_TERM_ARRAY)
            continue;
        gm_expression *below = input->array->buffer->pending;
        total.arrays++;
        total.reads_shared |= input->array->buffer->is_shared;
        total.operations += below ? below->operations : 0;
        total.leaves += below ? below->leaves : 1;
        if (below && (!total.heaviest || below->operations > total.heaviest->operations))
            total.heaviest = below;
    }
    return total;
}

static void copy_input(gm_expression *expression, gm_term *copy, const gm_term *input)
{
    *copy = *input;
    if (input->kind != GM_TERM_ARRAY)
        return;
    gm_reader *reader = &expression->readers[expression->reader_count++];
    reader->expression = expression;
    gm_array_copy_view(&reader->array, input->array);
    gm_list_push(&reader->array.buffer->readers, &reader->link);
    copy->array = &reader->array;
}

static gm_status record(const gm_array *result, const gm_term *term)
{
    gm_context *context = gm_array_context(result);
    GM_TRY(gm_make_room(context, gm_buffer_bytes(result->buffer)));
    weight total;
    while ((total = weigh(term)).operations > MAX_OPERATIONS || total.leaves > MAX_LEAVES)
        GM_TRY(gm_compute(total.heaviest->result));

    gm_expression *expression =
        malloc(sizeof *expression + (size_t)total.arrays * sizeof(gm_reader));
    if (!expression)
        return gm_fail_host_memory();
    expression->result = result->buffer;
    gm_layout_copy(&expression->layout, &result->layout);
    expression->operations = total.operations;
    expression->leaves = total.leaves;
    expression->twin = nullptr;
    expression->was_inlined = false;
    expression->plan = 0;
    expression->reader_count = 0;
    copy_input(expression, &expression->root, term);
    for (int i = 0; term->kind == GM_TERM_CALL && i < input_count(term); i++) {
        copy_input(expression, &expression->inputs[i], term->inputs[i]);
        expression->root.inputs[i] = &expression->inputs[i];
    }
    gm_list_push(&context->pending, &expression->link);
    gm_buffer_set_contents(result->buffer, nullptr, expression);
    return context->is_eager || total.reads_shared ? gm_compute(result->buffer) : GM_OK;
}

gm_status gm_defer(gm_array *out, gm_context *context, const gm_term *term, const gm_layout *shape,
                   const gm_order *order)
{
    GM_TRY(gm_term_check(term, context));
    if (!gm_layout_size(shape))
        return gm_array_empty(out, context, term->dtype, shape, order);
    GM_TRY(gm_array_create(out, context, term->dtype, shape, order));
    gm_status status = record(out, term);
    if (status)
        gm_array_release(out);
    return status;
}

void gm_expression_pair(gm_expression *a, gm_expression *b)
{
    bool are_alike = a && b && a != b && !a->twin && !b->twin && a->reader_count &&
                     a->reader_count == b->reader_count &&
                     gm_layout_same_shape(&a->layout, &b->layout);
    for (int i = 0; are_alike && i < a->reader_count; i++)
        are_alike = gm_array_equal(&a->readers[i].array, &b->readers[i].array);
    if (are_alike) {
        a->twin = b;
        b->twin = a;
    }
}

void gm_expression_destroy(gm_expression *expression)
{
    if (expression->twin)
        expression->twin->twin = nullptr;
    gm_list_remove(&expression->link);
    for (int i = 0; i < expression->reader_count; i++)
        gm_buffer_remove_reader(expression->readers[i].array.buffer, &expression->readers[i].link);
    free(expression);
}
