/* Copies between the host and a device that runs kernels. Shapes and types must match. */
#pragma once

#include "array/array.h"
#include "array/host_array.h"

/* Returns once the host array may be changed. */
gm_status gm_upload(const gm_array *to, const gm_host_array *from);
/* Returns once the host array is written. It must be in the native byte order. */
gm_status gm_download(const gm_host_array *to, const gm_array *from);
