/* The host's side of a transfer. */
#include "array/host_array.h"

#include <string.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "base/workers.h"

/* Small enough that a chunk gives every thread a few pieces, and that a swap finds it in cache. */
static const int64_t piece_bytes = 64 * GM_KIB;

typedef struct {
    const gm_host_array *array;
    char *dense;
    int64_t first, count;
    bool gathers;
} copy;

static inline void move_each(char *to, int64_t to_stride, const char *from, int64_t from_stride,
                             int64_t count, size_t itemsize)
{
    for (; count--; to += to_stride, from += from_stride)
        memcpy(to, from, itemsize);
}

/* Writes past the cache. The bus reads memory faster than it reads other cores' caches. */
static void stream(char *to, const char *from, size_t nbytes)
{
#ifdef __SSE2__
    size_t head = -(uintptr_t)to % 64;
    memcpy(to, from, head);
    for (to += head, from += head, nbytes -= head; nbytes >= 64; to += 64, from += 64, nbytes -= 64)
        for (int i = 0; i < 4; i++)
            _mm_stream_si128((__m128i *)to + i, _mm_loadu_si128((const __m128i *)from + i));
    _mm_sfence();
#endif
    memcpy(to, from, nbytes);
}

static void move(char *to, int64_t to_stride, const char *from, int64_t from_stride, int64_t count,
                 int itemsize)
{
    /* A constant size makes each item one load and one store. */
    if (to_stride == itemsize && from_stride == itemsize)
        memcpy(to, from, (size_t)(count * itemsize));
    else if (itemsize == 1)
        move_each(to, to_stride, from, from_stride, count, 1);
    else if (itemsize == 2)
        move_each(to, to_stride, from, from_stride, count, 2);
    else if (itemsize == 4)
        move_each(to, to_stride, from, from_stride, count, 4);
    else if (itemsize == 8)
        move_each(to, to_stride, from, from_stride, count, 8);
    else
        move_each(to, to_stride, from, from_stride, count, 16);
}

static void swap_bytes(void *data, int64_t nbytes, int unit)
{
    for (int64_t i = 0; unit == 2 && i < nbytes / 2; i++)
        ((uint16_t *)data)[i] = __builtin_bswap16(((uint16_t *)data)[i]);
    for (int64_t i = 0; unit == 4 && i < nbytes / 4; i++)
        ((uint32_t *)data)[i] = __builtin_bswap32(((uint32_t *)data)[i]);
    for (int64_t i = 0; unit == 8 && i < nbytes / 8; i++)
        ((uint64_t *)data)[i] = __builtin_bswap64(((uint64_t *)data)[i]);
}

static void copy_piece(void *job, int64_t piece)
{
    const copy *all = job;
    const gm_layout *layout = &all->array->layout;
    int itemsize = all->array->itemsize, last = layout->ndim - 1;
    int64_t skipped = piece * (piece_bytes / itemsize);
    int64_t count = gm_min(piece_bytes / itemsize, all->count - skipped);
    char *dense = all->dense + skipped * itemsize, *at = all->array->data + layout->offset;

    int64_t index[GM_MAX_DIMS] = {}, rest = all->first + skipped;
    for (int axis = last; axis >= 0; rest /= layout->shape[axis--]) {
        index[axis] = rest % layout->shape[axis];
        at += index[axis] * layout->strides[axis];
    }
    for (int64_t done = 0; done < count;) {
        int64_t run = gm_min(count - done, layout->shape[last] - index[last]);
        if (all->gathers && layout->strides[last] == itemsize && run * itemsize >= 4 * GM_KIB &&
            all->count * itemsize > piece_bytes && !all->array->swapped_bytes)
            stream(dense + done * itemsize, at, (size_t)(run * itemsize));
        else if (all->gathers)
            move(dense + done * itemsize, itemsize, at, layout->strides[last], run, itemsize);
        else
            move(at, layout->strides[last], dense + done * itemsize, itemsize, run, itemsize);
        done += run;

        at -= index[last] * layout->strides[last];
        index[last] = 0;
        for (int axis = last - 1; axis >= 0; index[axis--] = 0) {
            at += layout->strides[axis];
            if (++index[axis] < layout->shape[axis])
                break;
            at -= layout->shape[axis] * layout->strides[axis];
        }
    }
    swap_bytes(dense, count * itemsize, all->array->swapped_bytes);
}

static void run(copy *all)
{
    gm_workers_run(copy_piece, all, gm_ceil_div(all->count * all->array->itemsize, piece_bytes));
}

void gm_host_gather(char *dense, const gm_host_array *array, int64_t first, int64_t count)
{
    run(&(copy){array, dense, first, count, true});
}

void gm_host_scatter(const gm_host_array *array, char *dense, int64_t first, int64_t count)
{
    run(&(copy){array, dense, first, count, false});
}
