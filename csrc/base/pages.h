/* Large blocks of host memory. */
#pragma once

#include <stdint.h>

/* From this size on, glibc's malloc always asks the system for fresh pages. */
enum { GM_MAPPED_BYTES = 32 << 20 };

/* Asks the system to back a block with huge pages, which fault and pin many times faster. */
void gm_pages_advise(void *block, int64_t nbytes);

/* Lets the system take a block's pages if it runs short. Until written, they may turn to zeros. */
bool gm_pages_offer(void *block, int64_t nbytes);

/* Whole pages, already faulted in, or null. */
void *gm_pages_alloc(int64_t nbytes);
void gm_pages_release(void *pages, int64_t nbytes);

void gm_host_memory(int64_t *free_bytes, int64_t *total_bytes);
