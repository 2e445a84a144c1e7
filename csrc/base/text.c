/* Growing text, and short descriptions for messages. */
#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

char *gm_text_extend(gm_text *text, size_t nbytes)
{
    if (text->failed)
        return nullptr;
    size_t length = text->length + nbytes;
    if (length >= text->capacity) {
        size_t capacity = 2 * length + 256;
        char *data = realloc(text->data, capacity);
        if (!data) {
            text->failed = true;
            return nullptr;
        }
        text->data = data;
        text->capacity = capacity;
    }
    text->length = length;
    text->data[length] = '\0';
    return text->data + length - nbytes;
}

void gm_text_append(gm_text *text, const char *string)
{
    gm_text_printf(text, "%s", string);
}

void gm_text_printf(gm_text *text, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    size_t length = (size_t)vsnprintf(nullptr, 0, format, values);
    va_end(values);

    char *tail = gm_text_extend(text, length);
    if (!tail)
        return;
    va_start(values, format);
    vsnprintf(tail, length + 1, format, values);
    va_end(values);
}

void gm_text_release(gm_text *text)
{
    free(text->data);
    *text = (gm_text){};
}

gm_phrase gm_describe_bytes(int64_t nbytes)
{
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double amount = (double)nbytes;
    int unit = 0;
    for (; amount >= 1024; unit++)
        amount /= 1024;
    gm_phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%.*f %s", unit ? 2 : 0, amount, units[unit]);
    return phrase;
}

gm_phrase gm_describe_shape(int ndim, const int64_t *shape)
{
    gm_phrase phrase = {"("};
    size_t length = 1;
    for (int axis = 0; axis < ndim; axis++)
        length += (size_t)snprintf(phrase.text + length, sizeof phrase.text - length, "%s%lld",
                                   axis ? ", " : "", (long long)shape[axis]);
    snprintf(phrase.text + length, sizeof phrase.text - length, ndim == 1 ? ",)" : ")");
    return phrase;
}
