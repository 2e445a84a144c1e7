/* Waiting for a device in a way that Ctrl-C can end, which no driver's own wait allows. */
#include <time.h>

#include "base/host.h"
#include "device/device.h"

/* A GPU's driver spins too. Past this, a sleep of a hundredth of the wait so far costs little. */
static const double spin_seconds = 20e-3;
/* A fence costs a short wait a microsecond or two, but others may keep a device from idling. */
static const double idle_spin_seconds = 200e-6;

gm_status gm_device_wait_fence(gm_device *device, int fence)
{
    for (double began = gm_now();;) {
        bool has_passed;
        GM_TRY(device->ops->query_fence(device, fence, &has_passed));
        GM_TRY(gm_check_interrupt());
        if (has_passed)
            return GM_OK;
        double waited = gm_now() - began;
        if (waited > spin_seconds || !device->is_gpu)
            nanosleep(&(struct timespec){0, gm_min((int64_t)(waited * 1e7), 1000000) + 1}, nullptr);
    }
}

gm_status gm_device_wait(gm_device *device)
{
    bool is_idle = false;
    for (double began = gm_now();
         device->ops->query_idle && gm_now() - began < idle_spin_seconds;) {
        GM_TRY(device->ops->query_idle(device, &is_idle));
        if (is_idle)
            return GM_OK;
    }
    GM_TRY(device->ops->set_fence(device, GM_FENCE_SPARE));
    return gm_device_wait_fence(device, GM_FENCE_SPARE);
}
