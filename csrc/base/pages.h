/* Large blocks of host memory. */
#pragma once

#include <stdint.h>

/* Asks the system to back a block with huge pages, which fault and pin many times faster. */
void gm_pages_advise(void *block, int64_t nbytes);

/* Whole pages, already faulted in, or NULL. */
void *gm_pages_alloc(int64_t nbytes);
void gm_pages_release(void *pages, int64_t nbytes);

void gm_host_memory(int64_t *free_bytes, int64_t *total_bytes);
