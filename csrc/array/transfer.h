/* Copies between the host and a device that runs kernels. Shapes and types must match. */
#pragma once

#include "array/array.h"
#include "array/host_array.h"

/* Names the point that the device's work has reached. A transfer that is given a mark, and not 0,
 * runs beside whatever was launched since, so that work must not touch its items. */
gm_status gm_set_mark(int64_t *mark, gm_context *);

/* Returns once the host array may be changed. */
gm_status gm_upload(const gm_array *to, const gm_host_array *from, int64_t mark);
/* Returns once the host array is written. It must be in the native byte order. */
gm_status gm_download(const gm_host_array *to, const gm_array *from, int64_t mark);
