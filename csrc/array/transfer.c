/* Transfers. Ordinary memory goes through a ring of pinned slots: threads fill or drain one chunk
 * while the bus moves another. */
#include "array/transfer.h"

#include "array/evaluate.h"
#include "array/expression.h"

static const int64_t slot_bytes = 8 * GM_MIB, smallest_chunk_bytes = GM_MIB;
/* Up to here the host copies too briefly to hand its lock over, or to mind the order of reads. */
static const int64_t small_bytes = 256 * GM_KIB;
static const int64_t largest_temporary_bytes = 64 * GM_MIB;

/* A copy costs a little for each row, so many short rows are better repacked by a kernel. */
enum { SHORTEST_ROW_BYTES = 128, FEW_ROWS = 256 };

static bool as_rect(gm_rect *rect, const gm_array *array)
{
    int itemsize = gm_itemsize(array->dtype);
    gm_layout physical;
    gm_buffer_locate(&physical, array->buffer, &array->layout);
    gm_layout_collapse(&physical);
    *rect = (gm_rect){{array->buffer->block->handle, physical.offset}, 1, itemsize, 0};
    if (physical.ndim && physical.strides[physical.ndim - 1] == itemsize)
        rect->row_bytes *= physical.shape[--physical.ndim];
    if (physical.ndim != 1)
        return !physical.ndim;
    rect->rows = physical.shape[0];
    rect->pitch_bytes = physical.strides[0];
    return rect->pitch_bytes >= rect->row_bytes && rect->pitch_bytes <= INT32_MAX &&
           (rect->row_bytes >= SHORTEST_ROW_BYTES || rect->rows <= FEW_ROWS);
}

static int64_t rect_bytes(const gm_rect *rect)
{
    return rect->rows * rect->row_bytes;
}

/* The chunk that starts `done` bytes into the transfer: whole rows, or part of a long one. */
static gm_rect chunk_at(const gm_rect *all, int64_t done)
{
    int64_t most = gm_clamp(rect_bytes(all) / 4 & -GM_KIB, smallest_chunk_bytes, slot_bytes);
    int64_t row = done / all->row_bytes, within = done % all->row_bytes;
    gm_rect chunk = *all;
    chunk.start.offset += row * all->pitch_bytes + within;
    chunk.rows = gm_clamp(most / all->row_bytes, 1, all->rows - row);
    chunk.row_bytes = gm_min(all->row_bytes - within, most);
    return chunk;
}

/* One queue's way to and from the device. */
typedef struct {
    gm_device *device;
    gm_staging *ring;
} lane;

static lane lane_of(gm_context *context, gm_queue queue)
{
    return (lane){context->device, &context->staging[queue]};
}

static gm_status slot_at(char **out, lane way, int slot)
{
    char **memory = &way.ring->slots[slot];
    if (!*memory)
        GM_TRY(way.device->ops->alloc_staging(way.device, (void **)memory, slot_bytes));
    *out = *memory;
    return GM_OK;
}

static gm_status fence_slot(lane way, int slot)
{
    return way.device->ops->set_fence(way.device, way.ring->first_fence + slot);
}

static gm_status wait_for_slot(lane way, int slot)
{
    return gm_device_wait_fence(way.device, way.ring->first_fence + slot);
}

/* Small uploads share a slot, so that only one in many pays for a fence. */
static gm_status reserve(char **out, lane way, int64_t nbytes)
{
    gm_staging *ring = way.ring;
    if (ring->filled_bytes + nbytes > slot_bytes) {
        int next = (ring->current + 1) % GM_SLOTS;
        GM_TRY(fence_slot(way, ring->current));
        GM_TRY(wait_for_slot(way, next));
        ring->current = next;
        ring->filled_bytes = 0;
    }
    GM_TRY(slot_at(out, way, ring->current));
    *out += ring->filled_bytes;
    ring->filled_bytes += gm_round_up(nbytes, GM_CACHE_LINE_BYTES);
    return GM_OK;
}

static gm_status stream_up(lane way, const gm_rect *to, const gm_host_array *from)
{
    for (int64_t done = 0; done < rect_bytes(to);) {
        gm_rect chunk = chunk_at(to, done);
        char *staged;
        GM_TRY(reserve(&staged, way, rect_bytes(&chunk)));
        gm_host_gather(staged, from, done / from->itemsize, rect_bytes(&chunk) / from->itemsize);
        GM_TRY(way.device->ops->upload(way.device, &chunk, staged));
        done += rect_bytes(&chunk);
    }
    return GM_OK;
}

/* A queue works in order, so it has finished with a slot's uploads before it writes there. */
static gm_status stream_down(lane way, const gm_host_array *to, const gm_rect *from)
{
    int64_t total = rect_bytes(from), asked = 0, done = 0;
    for (int started = 0, finished = 0; done < total; finished++) {
        for (; asked < total && started < finished + GM_SLOTS; started++) {
            gm_rect chunk = chunk_at(from, asked);
            char *slot;
            GM_TRY(slot_at(&slot, way, started % GM_SLOTS));
            GM_TRY(way.device->ops->download(way.device, slot, &chunk));
            if ((asked += rect_bytes(&chunk)) < total)
                GM_TRY(fence_slot(way, started % GM_SLOTS));
        }
        gm_rect chunk = chunk_at(from, done);
        int64_t nbytes = rect_bytes(&chunk);
        int slot = finished % GM_SLOTS;
        GM_TRY(done + nbytes < total ? wait_for_slot(way, slot) : gm_device_wait(way.device));
        gm_host_scatter(to, way.ring->slots[slot], done / to->itemsize, nbytes / to->itemsize);
        done += nbytes;
    }
    return GM_OK;
}

static gm_status download_rect(lane way, const gm_host_array *to, const gm_rect *from, bool is_busy)
{
    gm_device *device = way.device;
    if (!to->is_pinned || to->layout.ndim != 1 || to->layout.strides[0] != to->itemsize)
        return stream_down(way, to, from);
    /* A copy into the caller's memory cannot be left running, so the long wait comes first. */
    if (is_busy)
        GM_TRY(gm_device_wait(device));
    GM_TRY(device->ops->download(device, to->data + to->layout.offset, from));
    return device->ops->wait(device);
}

/* After a download the queue is idle. After a failed one it may yet write to any slot. */
static void end_download(lane way, gm_status status)
{
    for (int slot = 0; status && slot < GM_SLOTS; slot++)
        (void)fence_slot(way, slot);
    way.ring->current = 0;
    way.ring->filled_bytes = status ? slot_bytes : 0;
}

/* Handing over from a running kernel to the copy engine takes about twice as long as one more
 * kernel, which can write a small result straight to the host. */
static gm_status download_by_kernel(gm_context *context, const gm_host_array *to,
                                    const gm_rect *from)
{
    gm_device *device = context->device;
    char *slot;
    void *handle;
    GM_TRY(slot_at(&slot, lane_of(context, GM_QUEUE_MAIN), 0));
    GM_TRY(device->ops->map_staging(device, &handle, slot));

    /* Bits are bits, so a few kernels serve every type. */
    int64_t unit = gm_min(to->itemsize, 8);
    gm_dtype bits = (gm_dtype)(GM_UINT8 + gm_ceil_log2(unit));
    gm_layout source = {
        2, from->start.offset, {from->rows, from->row_bytes / unit}, {from->pitch_bytes, unit}};
    gm_layout dense = {2, 0, {from->rows, from->row_bytes / unit}, {from->row_bytes, unit}};
    gm_program program;
    gm_program_init(&program, &source);
    gm_program_store(&program, gm_program_load(&program, bits, from->start.handle, &source), handle,
                     &dense);
    GM_TRY(gm_program_map(&program, &context->kernels));
    GM_TRY(gm_kernels_settle(&context->kernels));

    gm_status status;
    GM_UNLOCKED(status = gm_device_wait(device));
    if (!status)
        gm_host_scatter(to, slot, 0, rect_bytes(from) / to->itemsize);
    return status;
}

static gm_status transfer_in_order(gm_context *context, const gm_rect *rect,
                                   const gm_host_array *host, bool uploads)
{
    lane way = lane_of(context, GM_QUEUE_MAIN);
    bool is_busy = context->kernels.is_busy;
    bool is_by_kernel = !uploads && is_busy && context->device->ops->map_staging &&
                        rect_bytes(rect) <= small_bytes / 4;
    if (!is_by_kernel)
        GM_TRY(gm_kernels_settle(&context->kernels));
    if (uploads && way.ring->filled_bytes + small_bytes <= slot_bytes &&
        rect_bytes(rect) <= small_bytes)
        return stream_up(way, rect, host);
    gm_status status;
    if (is_by_kernel)
        status = download_by_kernel(context, host, rect);
    else
        GM_UNLOCKED(status = uploads ? stream_up(way, rect, host)
                                     : download_rect(way, host, rect, is_busy));
    if (!uploads) {
        end_download(way, status);
        context->kernels.is_busy &= status != GM_OK;
    }
    return status;
}

/* However it ends, the main queue goes on only after it. */
static gm_status transfer_beside(lane way, const gm_rect *rect, const gm_host_array *host,
                                 bool uploads, int64_t mark)
{
    gm_device *device = way.device;
    const gm_device_ops *ops = device->ops;
    GM_TRY(ops->select_queue(device, GM_QUEUE_SIDE));
    gm_status status = ops->queue_behind(device, GM_FENCE_MARKS + (int)(mark % GM_MARKS));
    if (!status)
        status = uploads ? stream_up(way, rect, host) : stream_down(way, host, rect);
    if (!uploads)
        end_download(way, status);
    gm_status fenced = ops->set_fence(device, GM_FENCE_SPARE);
    GM_TRY(ops->select_queue(device, GM_QUEUE_MAIN));
    GM_TRY(fenced);
    GM_TRY(ops->queue_behind(device, GM_FENCE_SPARE));
    return status;
}

/* Both layouts are in the order of the walk. */
static gm_status transfer(const gm_array *array, gm_host_array host, bool uploads, int64_t mark)
{
    gm_context *context = gm_array_context(array);
    gm_rect rect;
    if (as_rect(&rect, array)) {
        gm_layout_collapse(&host.layout);
        if (!host.layout.ndim)
            gm_layout_insert(&host.layout, 0);
        if (!mark)
            return transfer_in_order(context, &rect, &host, uploads);
        gm_status status;
        GM_UNLOCKED(
            status = transfer_beside(lane_of(context, GM_QUEUE_SIDE), &rect, &host, uploads, mark));
        return status;
    }

    /* Any other view is repacked on the device, through a temporary that never grows large. */
    int64_t nbytes = gm_array_bytes(array);
    if (nbytes > gm_clamp((gm_pool_capacity(&context->memory) - context->memory.used) / 2, GM_MIB,
                          largest_temporary_bytes)) {
        int axis = 0;
        while (array->layout.shape[axis] == 1)
            axis++;
        int64_t length = array->layout.shape[axis], cuts[] = {0, length / 2, length};
        for (int i = 0; i < 2; i++) {
            gm_array half = *array;
            gm_host_array host_half = host;
            gm_layout_narrow(&half.layout, axis, cuts[i], cuts[i + 1] - cuts[i]);
            gm_layout_narrow(&host_half.layout, axis, cuts[i], cuts[i + 1] - cuts[i]);
            GM_TRY(transfer(&half, host_half, uploads, 0));
        }
        return GM_OK;
    }

    gm_array flat, dense;
    GM_TRY(gm_array_temporary(&flat, context, array->dtype,
                              &(gm_layout){.ndim = 1, .shape = {gm_array_size(array)}}));
    dense = (gm_array){flat.buffer, flat.dtype, array->layout};
    gm_layout_reshape(&dense.layout, &flat.layout, host.itemsize);
    gm_status status = uploads ? GM_OK : gm_copy(&dense, array);
    if (!status)
        status = transfer(&dense, host, uploads, 0);
    if (!status && uploads)
        status = gm_copy(array, &dense);
    gm_array_release(&flat);
    return status;
}

static gm_status order_and_transfer(gm_array array, gm_host_array host, bool uploads, int64_t mark)
{
    if (!gm_array_size(&array))
        return GM_OK;
    if (array.layout.ndim > 1) {
        const gm_layout *leader =
            gm_array_bytes(&array) <= small_bytes ? &array.layout : &host.layout;
        gm_order order = gm_order_of_copy(leader, host.itemsize);
        gm_layout_permute(&array.layout, &order);
        gm_layout_permute(&host.layout, &order);
    }
    return transfer(&array, host, uploads, mark);
}

gm_status gm_upload(const gm_array *to, const gm_host_array *from, int64_t mark)
{
    if (to->buffer->pending || !gm_list_is_empty(&to->buffer->readers))
        mark = 0; /* the gate is about to launch work that must come first */
    GM_TRY(gm_begin_write(to));
    gm_stats.uploads++;
    gm_status status;
    GM_PROFILED(gm_array_context(to)->device, upload, "", gm_array_bytes(to),
                status = order_and_transfer(*to, *from, true, mark));
    return status;
}

gm_status gm_download(const gm_host_array *to, const gm_array *from, int64_t mark)
{
    /* `float(a[i, j])` needs no kernel: the pending copy's source still holds the value. */
    const gm_expression *copy = from->buffer->pending;
    if (copy && !copy->layout.ndim && !from->layout.ndim && copy->root.kind == GM_TERM_ARRAY &&
        copy->root.array->dtype == from->dtype && copy->root.dtype == from->dtype)
        from = copy->root.array;
    mark = from->buffer->pending ? 0 : mark;
    GM_TRY(gm_begin_read(from));
    gm_stats.downloads++;
    gm_stats.syncs++;

    gm_context *context = gm_array_context(from);
    gm_device *device = context->device;
    gm_status status = GM_OK;
    if (gm_profilers && !mark) { /* which then tells waiting from copying */
        GM_TRY(gm_kernels_settle(&context->kernels));
        GM_PROFILED(device, wait, "before a download", 0,
                    GM_UNLOCKED(status = gm_device_wait(device)));
        GM_TRY(status);
        context->kernels.is_busy = false;
    }
    GM_PROFILED(device, download, "", gm_array_bytes(from),
                status = order_and_transfer(*from, *to, false, mark));
    return status;
}

gm_status gm_set_mark(int64_t *mark, gm_context *context)
{
    GM_TRY(gm_kernels_settle(&context->kernels));
    /* Once its fence is used again, a mark stands for a later point, which is still safe. */
    *mark = ++context->marks;
    return context->device->ops->set_fence(context->device,
                                           GM_FENCE_MARKS + (int)(*mark % GM_MARKS));
}
