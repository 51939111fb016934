/* Text that is built up piece by piece. */
#ifndef TCEMU_BASE_TEXT_H
#define TCEMU_BASE_TEXT_H

#include "base/error.h"

#include <stdbool.h>

/* A label, a sentence or a short list. It needs no freeing, and what does not fit is cut off. */
typedef struct tcemu_phrase {
    char text[2048];
} tcemu_phrase;

TCEMU_PRINTF(1) tcemu_phrase tcemu_phrase_of(const char *format, ...);
TCEMU_PRINTF(2) void tcemu_phrase_add(tcemu_phrase *phrase, const char *format, ...);

/* Text of any length. Start from {0}. A failed allocation is remembered, so that a writer need not
 * check each piece. */
typedef struct tcemu_text {
    char *data;
    size_t length, capacity;
    bool failed;
} tcemu_text;

TCEMU_PRINTF(2) void tcemu_text_add(tcemu_text *text, const char *format, ...);

/* Hands over the string, for the caller to free, and leaves the text empty, after a failure too. */
tcemu_status tcemu_text_finish(tcemu_text *text, char **string, tcemu_error *error);

#endif
