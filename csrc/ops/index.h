/* Reading and writing through arrays of indices. */
#pragma once

#include "array/array.h"

/* The first `count` axes of `array` are picked by the indices, which are integers in range, and
 * count from the end if negative. Its other axes and the indices all broadcast together. */
typedef struct {
    const gm_array *array;
    int count;
    gm_array indices[GM_MAX_DIMS];
} gm_selection;

/* Looks for an item outside [lowest, highest]. This waits for the device, unless the bounds of the
 * buffer are known and inside those. */
gm_status gm_find_outlier(bool *is_found, int64_t *outlier, const gm_array *integers,
                          int64_t lowest, int64_t highest);
/* Likewise, and raises an index error unless each index is in range. `axis` is for the message. */
gm_status gm_check_indices(const gm_array *indices, int64_t length, int axis);

gm_status gm_gather(gm_array *out, const gm_selection *);
/* A gather by one index into an array that exists. Where the index is -1, the item is kept. */
gm_status gm_fetch(const gm_array *out, const gm_selection *);

typedef enum {
    GM_SCATTER_STORE, /* of several values for one place, any may win */
    GM_SCATTER_ADD,   /* these two are atomic, and for int32 only */
    GM_SCATTER_MAX,
    GM_SCATTER_LAST, /* the last value wins; for at most GM_MAP_SINGLES items */
} gm_scatter_mode;

/* Where `mask`, which may be null, is false, an index need not be in range. */
gm_status gm_scatter(const gm_selection *, const gm_array *values, const gm_array *mask,
                     gm_scatter_mode);
