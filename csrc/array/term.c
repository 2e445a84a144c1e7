/* The shape of a term, and whether it can be evaluated. */
#include "array/term.h"

enum { MAX_ARRAYS = GM_MAX_DIMS + 4 };

typedef struct {
    int count;
    const gm_layout *layouts[MAX_ARRAYS];
} operands;

static void collect(operands *found, const gm_term *term)
{
    if (term->kind == GM_TERM_ARRAY || term->kind == GM_TERM_PICK)
        found->layouts[found->count++] =
            &(term->kind == GM_TERM_PICK ? term->base : term->array)->layout;
    if (term->kind == GM_TERM_PICK)
        collect(found, term->offset);
    for (int i = 0; term->kind == GM_TERM_CALL && i < gm_ops[term->op].inputs; i++)
        collect(found, term->inputs[i]);
}

gm_status gm_term_shape(gm_layout *shape, gm_order *order, const gm_term *term)
{
    operands found;
    found.count = 0;
    collect(&found, term);
    shape->ndim = 0;
    for (int i = 0; i < found.count; i++)
        GM_TRY(gm_layout_broadcast_shapes(shape, found.layouts[i]));
    *order = gm_order_of_result(shape->ndim, found.layouts, found.count);
    return GM_OK;
}

gm_status gm_fail_mixed_devices(const gm_context *one, const gm_context *other)
{
    return gm_fail(GM_ERR_VALUE,
                   "operands are on different devices, %s and %s; move one with to_device()",
                   one->device->label, other->device->label);
}

gm_status gm_term_check(const gm_term *term, const gm_context *context)
{
    if (term->kind == GM_TERM_ARRAY) {
        if (gm_array_context(term->array) != context)
            return gm_fail_mixed_devices(context, gm_array_context(term->array));
        GM_TRY(gm_array_check_alive(term->array));
    } else if (term->kind == GM_TERM_PICK) {
        GM_TRY(gm_term_check(term->offset, context));
    } else if (term->kind == GM_TERM_CALL) {
        for (int i = 0; i < gm_ops[term->op].inputs; i++)
            GM_TRY(gm_term_check(term->inputs[i], context));
    }
    return gm_context_check_dtype(context, term->dtype);
}

gm_status gm_term_check_assignment(const gm_term *term, const gm_array *destination)
{
    GM_TRY(gm_array_check_alive(destination));
    GM_TRY(gm_term_check(term, gm_array_context(destination)));
    operands found;
    found.count = 0;
    collect(&found, term);
    for (int i = 0; i < found.count; i++)
        if (!gm_layout_broadcasts_to(found.layouts[i], &destination->layout))
            return gm_fail(GM_ERR_VALUE, "could not broadcast an operand of shape %s into shape %s",
                           gm_layout_describe(found.layouts[i]).text,
                           gm_layout_describe(&destination->layout).text);
    return GM_OK;
}
