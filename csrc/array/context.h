/* A device together with everything that gpumat keeps for it. */
#pragma once

#include <pthread.h>

#include "base/list.h"
#include "jit/kernels.h"
#include "memory/pool.h"

/* Pinned slots that one queue's transfers pass through. Each is the device's until its fence has
 * passed. */
typedef struct {
    char *slots[GM_SLOTS];
    int first_fence, current;
    int64_t filled_bytes;
} gm_staging;

typedef struct gm_context {
    gm_device *device;
    void *host_object; /* the binding's object for this context */
    bool runs_kernels, is_eager;

    pthread_mutex_t lock;
    pthread_t holder;
    bool is_held;
    struct gm_buffer *orphans; /* dropped while the context was held; released on leaving it */

    gm_pool memory, results; /* on the device; pinned on the host */
    gm_staging staging[GM_QUEUES];
    int64_t marks; /* how many have been set */

    gm_link pending;        /* every expression not yet computed, the newest first */
    int64_t promised_bytes; /* what the pending results that have owners will need */
    int64_t hoarded_bytes;  /* memory that only pending readers keep alive */
    uint64_t plans;         /* numbers the walks over pending expressions */

    gm_kernels kernels;
} gm_context;

/* Contexts last as long as the process. */
gm_status gm_context_open(gm_context **out, const char *backend, int index);

/* Everything that touches a device's memory, kernels or pending work runs between these two. They
 * keep other threads out even while the host's lock is released for a wait, a transfer or a
 * compile, so no core function has to expect that a buffer changes under it. Views are made
 * without them. The cpu device never releases the host's lock, and so is never held. */
gm_status gm_context_enter(gm_context *);
void gm_context_leave(gm_context *);

/* Waits until the device has finished what was launched. */
gm_status gm_context_wait(gm_context *);

gm_status gm_context_check_dtype(const gm_context *, gm_dtype);

/* Gives cached blocks back to the device and the system. */
gm_status gm_context_release_memory(gm_context *);
