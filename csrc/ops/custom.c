/* Passing users' kernels their arguments. */
#include "ops/custom.h"

#include "array/evaluate.h"

/* Enough pieces to keep every core busy whatever each index costs, and to answer Ctrl-C. */
enum { CPU_GROUPS = 4096 };
/* A GPU's thread takes several indices once there are many waves of groups, since starting a thread
 * takes as long as a simple body. */
enum { GPU_GROUPS = 16384, MOST_INDICES_PER_THREAD = 4 };

static gm_status open_gates(const gm_argument *arguments, int count)
{
    for (int i = 0; i < count; i++)
        if (arguments[i].array)
            GM_TRY((arguments[i].is_written ? gm_begin_write : gm_begin_read)(arguments[i].array));
    return GM_OK;
}

typedef struct {
    const gm_custom_source *source;
    int64_t is_wide;
} variant_key;

static void write_source(gm_text *text, const void *untyped_key)
{
    const variant_key *key = untyped_key;
    gm_define(text, "GMK_WIDE", key->is_wide);
    gm_text_printf(text, "%s%s%s%s%s", gm_source_params, gm_source_custom, key->source->head,
                   gm_source_custom_loop, key->source->tail);
}

static void write_label(gm_text *text, const void *key)
{
    gm_text_append(text, ((const variant_key *)key)->source->label);
}

/* The struct of kernels/custom_loop.cl. The binding has checked that the arguments fit. */
typedef struct {
    gm_custom_head head;
    int64_t words[GM_MAX_ARGUMENT_BYTES / 8];
} loop_params;

static int pack_matrix(int64_t *words, const gm_array *array)
{
    gm_layout physical;
    gm_buffer_locate(&physical, array->buffer, &array->layout);
    words[0] = physical.offset;
    for (int axis = 0; axis < physical.ndim; axis++) {
        words[1 + 2 * axis] = physical.shape[axis];
        words[2 + 2 * axis] = physical.strides[axis];
    }
    return 1 + 2 * physical.ndim;
}

gm_status gm_custom_loop(gm_context *context, const gm_custom_source *source, const gm_layout *over,
                         bool is_serial, const gm_argument *arguments, int count)
{
    static const gm_recipe recipe = {"gm_custom", write_source, .label = write_label,
                                     .may_not_compile = true};
    GM_TRY(open_gates(arguments, count));
    int64_t size = gm_layout_size(over);
    if (!size)
        return GM_OK;
    loop_params params;
    params.head.count = size;
    params.head.span = context->runs_kernels
                           ? GM_GROUP_THREADS * gm_clamp(size / GM_GROUP_THREADS / GPU_GROUPS, 1,
                                                         MOST_INDICES_PER_THREAD)
                           : gm_ceil_div(size, CPU_GROUPS);
    for (int axis = 1; axis < over->ndim; axis++)
        params.head.axes[axis - 1] = gm_divider_of(over->shape[axis]);

    gm_block *blocks[GM_MAX_HANDLES];
    void *handles[GM_MAX_HANDLES];
    int matrices = 0, words = 0;
    for (const gm_argument *argument = arguments; argument < arguments + count; argument++) {
        if (argument->array) {
            /* Nothing holds the cpu device, so another thread could free the matrix meanwhile. */
            blocks[matrices] = argument->array->buffer->block;
            blocks[matrices]->references++;
            handles[matrices++] = gm_array_handle(argument->array);
            words += pack_matrix(params.words + words, argument->array);
        }
        for (int word = 0; !argument->array && 8 * word < argument->nbytes; word++)
            params.words[words++] = argument->scalar.words[word];
    }
    params.words[words++] = 0;

    variant_key key = {source, size > INT32_MAX};
    gm_status status = gm_kernels_run(
        &context->kernels, &(gm_variant){&recipe, &key, sizeof key},
        &(gm_launch){gm_ceil_div(size, params.head.span),
                     is_serial && !context->runs_kernels ? 1 : GM_GROUP_THREADS, matrices, handles,
                     &params, sizeof params.head + 8 * (size_t)words});
    while (matrices--)
        gm_block_release(blocks[matrices]);
    return status;
}

gm_status gm_custom_launch(gm_context *context, const gm_kernel *kernel, const char *label,
                           const gm_grid *grid, const gm_argument *arguments, int count)
{
    GM_TRY(open_gates(arguments, count));
    char *addresses[GM_MAX_ARGUMENTS];
    const void *values[GM_MAX_ARGUMENTS];
    for (int i = 0; i < count; i++) {
        const gm_array *array = arguments[i].array;
        values[i] = array                ? (const void *)&addresses[i]
                    : arguments[i].bytes ? arguments[i].bytes
                                         : &arguments[i].scalar;
        if (array) {
            gm_layout physical;
            gm_buffer_locate(&physical, array->buffer, &array->layout);
            addresses[i] = (char *)gm_array_handle(array) + physical.offset;
        }
    }
    gm_device *device = context->device;
    gm_status status;
    GM_LAUNCH(&context->kernels, label,
              status = device->ops->launch_function(device, kernel, grid, values));
    return status;
}
