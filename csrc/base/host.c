/* The host's hooks, counters and clock. */
#include "base/host.h"

#include <time.h>

gm_host_hooks gm_host;
gm_counters gm_stats;

double gm_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}
