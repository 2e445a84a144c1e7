/* Where a device's time goes, added up while anyone is profiling. */
#pragma once

#include "device/device.h"

#define GM_ACTIVITIES(X) X(launch) X(upload) X(download) X(wait) X(compile)
#define GM_ACTIVITY_ENUM(name) GM_ACTIVITY_##name,
typedef enum { GM_ACTIVITIES(GM_ACTIVITY_ENUM) } gm_activity;

typedef struct {
    gm_activity activity;
    const char *name; /* lasts as long as the process */
    int64_t nbytes, count;
    double seconds;
} gm_profile_row;

extern int gm_profilers;

typedef struct {
    gm_profile_row row;
    double began;
    bool is_stamped;
} gm_span;

void gm_span_begin(gm_span *, gm_device *);
void gm_span_end(gm_span *, gm_device *);

/* Runs the statement, and adds its time to a row. For a launch that is the device's time. */
#define GM_PROFILED(device, activity, name, nbytes, ...)                  \
    do {                                                                  \
        gm_span span = {{GM_ACTIVITY_##activity, name, nbytes, 1}, 0, 0}; \
        bool is_profiled = gm_profilers;                                  \
        if (is_profiled)                                                  \
            gm_span_begin(&span, device);                                 \
        __VA_ARGS__;                                                      \
        if (is_profiled)                                                  \
            gm_span_end(&span, device);                                   \
    } while (0)

/* Appends the rows of all profiling so far. This waits for the launches that are being timed. */
gm_status gm_profile_read(gm_text *rows, gm_device *);
