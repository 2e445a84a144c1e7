/* An array in the host's memory, and copying between it and a dense run of items. */
#pragma once

#include "base/layout.h"

typedef struct {
    char *data; /* need not be aligned */
    gm_layout layout;
    int itemsize;
    int swapped_bytes; /* if not 0, each run of this many bytes is in the other byte order */
    bool is_pinned;    /* dense, and in memory that the device can write directly */
} gm_host_array;

/* Each copies `count` items from position `first` in C order, on several threads if that pays.
 * The layout should be collapsed. Only gathering swaps bytes. */
void gm_host_gather(char *dense, const gm_host_array *, int64_t first, int64_t count);
void gm_host_scatter(const gm_host_array *, char *dense, int64_t first, int64_t count);
