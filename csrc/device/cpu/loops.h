/* The cpu device's entries for users' kernels. A launch of one thread runs its groups in order. */
#pragma once

#include "device/device.h"

gm_status gm_cpu_compile(gm_device *, gm_text *binary, const gm_unit *);
gm_status gm_cpu_load(gm_device *, gm_kernel *, const gm_text *binary, const char *name);
gm_status gm_cpu_launch(gm_device *, const gm_kernel *, const gm_launch *);
