#ifndef TCEMU_BASE_ERROR_H
#define TCEMU_BASE_ERROR_H

#include <stdarg.h>
#include <stddef.h>
#include <tcemu/status.h>

#define TCEMU_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define TCEMU_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* vsnprintf in the C locale, so that 1.5 is never written "1,5". Messages and text.h use it. */
__attribute__((format(printf, 3, 0))) int tcemu_vformat(char *buffer, size_t size,
                                                        const char *format, va_list arguments);

/* Both do nothing for a NULL error, and cut a message that is too long. */
TCEMU_PRINTF(2) void tcemu_error_set(tcemu_error *error, const char *format, ...);
TCEMU_PRINTF(2) void tcemu_error_append(tcemu_error *error, const char *format, ...);

/* A macro, so that static analysis sees which status comes back. */
#define TCEMU_FAIL(error, status, ...) (tcemu_error_set(error, __VA_ARGS__), (status))
#define TCEMU_OUT_OF_MEMORY(error) TCEMU_FAIL(error, TCEMU_NO_MEMORY, "out of memory")

/* Passes a failure on. Only for where there is nothing to release. */
#define TCEMU_TRY(call)                                                                            \
    do {                                                                                           \
        tcemu_status tried = (call);                                                               \
        if (tried != TCEMU_OK)                                                                     \
            return tried;                                                                          \
    } while (0)

#endif
