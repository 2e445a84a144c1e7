/* A profile's totals. Profiling never makes an operation fail: what cannot be timed is left out. */
#include "device/profile.h"

#include <stdlib.h>
#include <string.h>

#include "base/host.h"

int gm_profilers;

/* Launch i lies between the stamps 2i and 2i + 1, modulo their number. */
enum { LAUNCHES_IN_FLIGHT = GM_STAMPS / 2 };

typedef struct gm_profile {
    gm_text rows;
    int64_t stamped, settled;
    int row_of[LAUNCHES_IN_FLIGHT];
} gm_profile;

static gm_profile_row *rows_of(const gm_profile *profile)
{
    return (gm_profile_row *)(void *)profile->rows.data;
}

static int row_count(const gm_profile *profile)
{
    return (int)(profile->rows.length / sizeof(gm_profile_row));
}

static int stamp_of(int64_t launch)
{
    return 2 * (int)(launch % LAUNCHES_IN_FLIGHT);
}

static gm_status settle_one(gm_device *device)
{
    gm_profile *profile = device->profile;
    int stamp = stamp_of(profile->settled++);
    double seconds;
    gm_status status;
    GM_UNLOCKED(status = device->ops->time_between(device, stamp, stamp + 1, &seconds));
    if (!status)
        rows_of(profile)[profile->row_of[stamp / 2]].seconds += seconds;
    return status;
}

/* A clock that stands still during inner spans, such as the compile that a transfer needs. */
static thread_local double inner_seconds;

static double clock_for(const gm_span *span, gm_device *device)
{
    if (span->row.activity == GM_ACTIVITY_launch && device->ops->wait)
        GM_UNLOCKED((void)device->ops->wait(device));
    return gm_now() - inner_seconds;
}

void gm_span_begin(gm_span *span, gm_device *device)
{
    if (!device->profile && !(device->profile = calloc(1, sizeof(gm_profile))))
        return;
    gm_profile *profile = device->profile;
    if (span->row.activity == GM_ACTIVITY_launch && device->ops->stamp) {
        if (profile->stamped - profile->settled == LAUNCHES_IN_FLIGHT)
            (void)settle_one(device);
        span->is_stamped = !device->ops->stamp(device, stamp_of(profile->stamped));
    }
    if (!span->is_stamped)
        span->began = clock_for(span, device);
}

static int find_row(gm_profile *profile, const gm_profile_row *like)
{
    int count = row_count(profile);
    for (int i = 0; i < count; i++)
        if (rows_of(profile)[i].name == like->name &&
            rows_of(profile)[i].activity == like->activity)
            return i;
    if (!gm_text_extend(&profile->rows, sizeof *like))
        return -1;
    rows_of(profile)[count] = (gm_profile_row){like->activity, like->name};
    return count;
}

void gm_span_end(gm_span *span, gm_device *device)
{
    gm_profile *profile = device->profile;
    int found = profile ? find_row(profile, &span->row) : -1;
    if (found < 0)
        return;
    double seconds = span->is_stamped ? 0 : clock_for(span, device) - span->began;
    inner_seconds += seconds;
    gm_profile_row *row = &rows_of(profile)[found];
    row->count++;
    row->nbytes += span->row.nbytes;
    row->seconds += seconds;
    if (span->is_stamped && !device->ops->stamp(device, stamp_of(profile->stamped) + 1))
        profile->row_of[stamp_of(profile->stamped++) / 2] = found;
}

gm_status gm_profile_read(gm_text *rows, gm_device *device)
{
    const gm_profile *profile = device->profile;
    if (!profile || !profile->rows.length)
        return GM_OK;
    while (profile->settled < profile->stamped)
        GM_TRY(settle_one(device));
    char *room = gm_text_extend(rows, profile->rows.length);
    if (!room)
        return gm_fail_host_memory();
    memcpy(room, profile->rows.data, profile->rows.length);
    return GM_OK;
}
