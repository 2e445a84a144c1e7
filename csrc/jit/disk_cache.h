/* Compiled kernels on disk. The cache is disposable: every failure is a miss. */
#pragma once

#include "base/text.h"

/* Until this is called, or if the path is empty, nothing is read or written. */
void gm_disk_cache_set_directory(const char *path);

/* `identity` is everything that decides the binary: the device, its driver and the source. */
bool gm_disk_cache_read(gm_text *binary, const gm_text *identity);
void gm_disk_cache_write(const gm_text *identity, const gm_text *binary);
