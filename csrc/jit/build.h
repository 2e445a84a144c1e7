/* Turning a kernel's source into a loaded kernel, perhaps on a thread of its own. */
#pragma once

#include "device/device.h"

typedef struct gm_build gm_build;

/* Takes over the source, whose first line says what it is compiled for. If the kernel is in no
 * cache and `may_return_early`, *pending may be set, and the kernel is loaded only by
 * gm_build_finish. */
gm_status gm_build_start(gm_build **pending, gm_kernel *, gm_device *, gm_text *source,
                         const char *name, bool may_return_early);
bool gm_build_is_ready(const gm_build *);
/* Waits, loads the kernel, and ends the build. After a failure, the next call tries again. */
gm_status gm_build_finish(gm_build *, gm_kernel *);

/* A compiler must not be running when the process's libraries are torn down. */
void gm_build_wait_for_all();

void gm_build_write_first_line(gm_text *source, const gm_device *);

/* The binary of a user's module, from the disk cache if it is there. */
gm_status gm_build_module(gm_text *binary, gm_device *, const gm_unit *);
