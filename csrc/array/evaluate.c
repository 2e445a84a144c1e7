/* Running plans. */
#include "array/evaluate.h"

#include "array/plan.h"

/* What is asked for: a plan's inputs, and where the value goes. */
typedef struct {
    gm_context *context;
    const gm_term *term;
    const gm_layout *shape;
    gm_expression *expression;   /* into its own buffer, */
    const gm_array *destination; /* or into an existing array, */
    gm_consumer run;             /* or to this function */
    void *job;
} request;

/* Fusing retreats one step at a time. */
typedef enum { FUSE_ALL, FUSE_OPERANDS_ONLY, FUSE_NOTHING } ambition;

static gm_status evaluate(const request *, ambition);

static gm_status compute(gm_buffer *buffer, ambition level)
{
    gm_expression *expression = buffer->pending;
    if (!expression)
        return GM_OK;
    return evaluate(&(request){buffer->context, &expression->root, &expression->layout,
                               .expression = expression},
                    level);
}

static void store_view(gm_program *program, int step, const gm_block *block,
                       const gm_buffer *buffer, const gm_layout *view)
{
    gm_layout physical;
    gm_buffer_locate(&physical, buffer, view);
    gm_program_store(program, step, block->handle, &physical);
}

/* Launches the plan as an elementwise kernel. Buffers get their memory only once it has started. */
static gm_status run_map(gm_plan *plan, const request *asked)
{
    gm_expression *stored[GM_MAX_INLINED + 1];
    gm_block *blocks[GM_MAX_INLINED + 1];
    int count = 0, allocated = 0;
    if (asked->expression) {
        asked->expression->step = plan->value;
        stored[count++] = asked->expression;
    } else {
        const gm_array *to = asked->destination;
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a request has one or the other
        store_view(&plan->program, plan->value, to->buffer->block, to->buffer, &to->layout);
    }
    /* Readers come before what they read, and that order is kept. */
    for (int i = plan->inlined_count - 1; i >= 0; i--)
        if (gm_plan_must_store(plan, plan->inlined[i]))
            stored[count++] = plan->inlined[i];

    gm_status status = GM_OK;
    for (; allocated < count; allocated++) {
        const gm_expression *expression = stored[allocated];
        if ((status = gm_pool_alloc(&blocks[allocated], &asked->context->memory,
                                    gm_buffer_bytes(expression->result))))
            break;
        store_view(&plan->program, expression->step, blocks[allocated], expression->result,
                   &expression->layout);
    }
    if (!status)
        status = gm_program_map(&plan->program, &asked->context->kernels);
    for (int i = 0; !status && i < plan->inlined_count; i++)
        plan->inlined[i]->was_inlined |= plan->inlined[i]->is_direct;

    /* Backwards, since finishing a reader can destroy what only it kept alive. */
    while (allocated--) {
        if (status)
            gm_block_release(blocks[allocated]);
        else
            gm_buffer_set_contents(stored[allocated]->result, blocks[allocated], nullptr);
    }
    return status;
}

static gm_status run_consumer(gm_plan *plan, const request *asked)
{
    GM_TRY(asked->run(&plan->program, plan->value, asked->job));
    for (int i = 0; i < plan->inlined_count; i++)
        plan->inlined[i]->was_inlined |= plan->inlined[i]->is_direct;
    return GM_OK;
}

/* A consumer's kernel has no second outputs, so what must be stored is computed beforehand. */
static gm_buffer *first_to_store(const gm_plan *plan)
{
    for (int i = plan->inlined_count - 1; i >= 0; i--)
        if (gm_plan_must_store(plan, plan->inlined[i]))
            return plan->inlined[i]->result;
    return nullptr;
}

static gm_status assign_through_temporary(const gm_array *destination, const gm_term *term)
{
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): only assignments come here
    gm_order order = gm_order_of_copy(&destination->layout, gm_itemsize(destination->dtype));
    gm_array temporary;
    GM_TRY(gm_array_empty(&temporary, gm_array_context(destination), destination->dtype,
                          &destination->layout, &order));
    gm_status status = gm_assign(&temporary, term);
    if (!status)
        status = gm_copy(destination, &temporary);
    gm_array_release(&temporary);
    return status;
}

static gm_status evaluate(const request *asked, ambition level)
{
    gm_plan plan; /* large, and so not cleared */
    plan.term = asked->term;
    plan.shape = asked->shape;
    plan.destination = asked->destination;
    plan.is_transient = !asked->expression;
    for (;;) {
        plan.twin = asked->expression ? asked->expression->twin : nullptr;
        plan.fuses = level == FUSE_ALL;
        gm_plan_make(&plan, asked->context);
        if (asked->run && !plan.obstacle)
            plan.obstacle = first_to_store(&plan);
        if (plan.obstacle) {
            GM_TRY(compute(plan.obstacle, level == FUSE_NOTHING ? FUSE_NOTHING : FUSE_ALL));
            continue;
        }
        if (plan.has_hazard && !plan.inlined_count)
            return assign_through_temporary(asked->destination, asked->term);

        gm_status status = plan.has_hazard ? GM_DECLINED
                           : asked->run    ? run_consumer(&plan, asked)
                                           : run_map(&plan, asked);
        if (status != GM_DECLINED)
            return status;
        if (!plan.inlined_count)
            return gm_fail(GM_ERR_VALUE,
                           "an operation on shape %s has too many strides to pass to a kernel; "
                           "copy its operands first",
                           gm_layout_describe(asked->shape).text);
        level = plan.has_hazard || plan.program.overflowed ? FUSE_OPERANDS_ONLY : FUSE_NOTHING;
    }
}

gm_status gm_compute(gm_buffer *buffer)
{
    return compute(buffer, FUSE_ALL);
}

gm_status gm_begin_read(const gm_array *array)
{
    GM_TRY(gm_array_check_alive(array));
    return gm_compute(array->buffer);
}

gm_status gm_compute_readers(gm_buffer *buffer)
{
    /* Computing one can unlink others: take the head each time instead of walking the list. */
    while (!gm_list_is_empty(&buffer->readers))
        GM_TRY(gm_compute(GM_LIST_ITEM(buffer->readers.next, gm_reader, link)->expression->result));
    return GM_OK;
}

gm_status gm_begin_write(const gm_array *array)
{
    GM_TRY(gm_begin_read(array));
    gm_buffer_note_write(array->buffer);
    return gm_compute_readers(array->buffer);
}

static bool hoards(const gm_expression *expression)
{
    for (int i = 0; i < expression->reader_count; i++) {
        const gm_buffer *read = expression->readers[i].array.buffer;
        if (read->pending ? hoards(read->pending) : !read->owners)
            return true;
    }
    return false;
}

/* The newest first, so that older ones become second outputs of their readers' kernels. */
static gm_status compute_owned(gm_context *context, bool only_hoarders)
{
    /* Computing unlinks any number of expressions, so a marker keeps our place in the list. */
    gm_link marker;
    gm_status first_failure = GM_OK;
    for (gm_link *link = context->pending.next; link != &context->pending;) {
        gm_expression *expression = GM_LIST_ITEM(link, gm_expression, link);
        gm_list_push(link, &marker);
        if (expression->result->owners && (!only_hoarders || hoards(expression))) {
            gm_status status = gm_compute(expression->result);
            first_failure = first_failure ? first_failure : status;
        }
        link = marker.next;
        gm_list_remove(&marker);
    }
    return first_failure; // NOLINT(clang-analyzer-core.StackAddressEscape): the marker is unlinked
}

gm_status gm_compute_all(gm_context *context)
{
    return compute_owned(context, false);
}

gm_status gm_make_room(gm_context *context, int64_t nbytes)
{
    int64_t hoarded = context->hoarded_bytes, capacity = gm_pool_capacity(&context->memory);
    if (!hoarded)
        return GM_OK;
    /* Without deferral, all but the hoarded part would be in use after this request. If even that
     * does not fit, only fusing can help. The margin is for blocks' rounding and for temporaries.
     */
    double needed = (double)context->memory.used + (double)context->promised_bytes + (double)nbytes;
    bool is_tight =
        needed > 0.75 * (double)capacity && needed - (double)hoarded <= (double)capacity;
    if (!is_tight && hoarded <= capacity / 8)
        return GM_OK;
    gm_status status = compute_owned(context, true);
    return status == GM_ERR_MEMORY ? GM_OK : status; /* that result will say so when it is needed */
}

gm_status gm_assign(const gm_array *destination, const gm_term *term)
{
    GM_TRY(gm_term_check_assignment(term, destination));
    /* `a[i] += 1` ends by assigning a view to itself. */
    if (!gm_array_size(destination) ||
        (term->kind == GM_TERM_ARRAY && gm_array_equal(term->array, destination)))
        return GM_OK;
    GM_TRY(gm_compute(destination->buffer));
    gm_buffer_note_write(destination->buffer);
    return evaluate(&(request){gm_array_context(destination), term, &destination->layout,
                               .destination = destination},
                    FUSE_ALL);
}

gm_status gm_copy(const gm_array *destination, const gm_array *source)
{
    gm_term term = gm_term_array(source, destination->dtype);
    return gm_assign(destination, &term);
}

gm_status gm_fill_zero(const gm_array *destination)
{
    gm_term zero = gm_term_scalar((gm_scalar){}, destination->dtype);
    return gm_assign(destination, &zero);
}

gm_status gm_consume(gm_context *context, const gm_term *term, const gm_layout *shape,
                     gm_consumer run, void *job)
{
    GM_TRY(gm_term_check(term, context));
    return evaluate(&(request){context, term, shape, .run = run, .job = job}, FUSE_ALL);
}
