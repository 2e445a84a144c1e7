/* The host's hooks, counters and clock. */
#include "base/host.h"

#include <time.h>

gm_host_hooks gm_host;
gm_counters gm_stats;

double gm_now()
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

gm_status gm_check_interrupt()
{
    /* Asking takes the host's lock, which a busy thread keeps for some milliseconds. */
    static const double period_seconds = 0.1;
    static thread_local double asked_at, called_at;
    double now = gm_now();
    if (now - called_at > period_seconds) /* a new wait, which will most likely be short */
        asked_at = now - period_seconds / 2;
    called_at = now;
    if (now - asked_at < period_seconds)
        return GM_OK;
    asked_at = now;
    return gm_host.check_interrupt();
}
