/* A pool of threads for the host's side of large transfers. */
#pragma once

#include <stdint.h>

typedef void (*gm_task)(void *job, int64_t piece);

/* Calls `task` for each piece in [0, pieces), on this thread and any that are free, and returns
 * when all are done. The task must not call the host. */
void gm_workers_run(gm_task task, void *job, int64_t pieces);
