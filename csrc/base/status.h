/* How a failure travels from the core to its caller. */
#pragma once

#if __GNUC__ < 16 && !defined(__clang__)
#error "gpumat needs GCC 16 or later. Name it in the variable CC if it is not the default."
#endif

/* The binding raises the Python exception of the same name. */
typedef enum [[nodiscard]] {
    GM_OK,
    GM_ERR_VALUE,
    GM_ERR_TYPE,
    GM_ERR_INDEX,
    GM_ERR_MEMORY,
    GM_ERR_RUNTIME,
    GM_ERR_COMPILE,
    GM_ERR_HOST, /* a gm_host hook failed and has recorded its own error */
    GM_DECLINED, /* no error: the caller has another way, and never passes this on */
} gm_status;

[[gnu::format(printf, 1, 2), gnu::cold]] void gm_set_message(const char *format, ...);

/* The message of this thread's latest failure. */
const char *gm_message();

/* Records a printf-style message and yields `status`. */
#define gm_fail(status, ...) (gm_set_message(__VA_ARGS__), (status))

/* Passes a failure on, in a function that has nothing to clean up. */
#define GM_TRY(call)                \
    do {                            \
        gm_status failure = (call); \
        if (failure)                \
            return failure;         \
    } while (0)

#define gm_fail_host_memory() gm_fail(GM_ERR_MEMORY, "out of host memory")
