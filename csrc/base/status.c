/* The message that goes with a failed status. */
#include "base/status.h"

#include <stdarg.h>
#include <stdio.h>

static thread_local char message[4096]; /* room for the first screens of a compiler's log */

void gm_set_message(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof message, format, values);
    va_end(values);
}

const char *gm_message()
{
    return message;
}
