#include "base/error.h"

#include <locale.h>
#include <stdio.h>
#include <string.h>

int tcemu_vformat(char *buffer, size_t size, const char *format, va_list arguments)
{
    /* With glibc this allocates nothing. Elsewhere a failure leaves the caller's locale. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    locale_t callers = uselocale(plain);
    int length = vsnprintf(buffer, size, format, arguments);
    uselocale(callers);
    if (plain)
        freelocale(plain);
    return length;
}

void tcemu_error_set(tcemu_error *error, const char *format, ...)
{
    if (!error)
        return;
    va_list arguments;
    va_start(arguments, format);
    tcemu_vformat(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
}

void tcemu_error_append(tcemu_error *error, const char *format, ...)
{
    if (!error)
        return;
    size_t used = strlen(error->message);
    va_list arguments;
    va_start(arguments, format);
    tcemu_vformat(error->message + used, sizeof error->message - used, format, arguments);
    va_end(arguments);
}
