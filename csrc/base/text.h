/* Growing text and byte strings, and short descriptions for messages. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Starts zeroed. After a failed allocation `failed` is set and further additions do nothing. */
typedef struct {
    char *data; /* ends in a NUL that `length` does not count */
    size_t length, capacity;
    bool failed;
} gm_text;

/* Lengthens the text and returns its new, unwritten tail, or null. */
char *gm_text_extend(gm_text *, size_t nbytes);
void gm_text_append(gm_text *, const char *string);
[[gnu::format(printf, 2, 3)]] void gm_text_printf(gm_text *, const char *format, ...);
void gm_text_release(gm_text *);

/* Returned by value, so that `gm_describe_bytes(n).text` can stand in a printf call. */
typedef struct {
    char text[400];
} gm_phrase;

gm_phrase gm_describe_bytes(int64_t nbytes);
gm_phrase gm_describe_shape(int ndim, const int64_t *shape);
