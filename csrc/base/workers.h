/* Threads for the host's side of large transfers, and for users' kernels on cpu. */
#pragma once

#include <stdint.h>

typedef void (*gm_task)(void *job, int64_t piece);

/* Calls `task` for each piece in [0, pieces), on this thread and any that are free, and returns
 * when all are done. The task must not call the host. */
void gm_workers_run(gm_task task, void *job, int64_t pieces);
/* The same, for work that more threads than a copy can use will speed up. */
void gm_workers_run_on_all_cores(gm_task task, void *job, int64_t pieces);

int gm_workers_cores();
/* Starts a detached thread that takes no signals. */
bool gm_workers_spawn(void *(*function)(void *), void *argument);
