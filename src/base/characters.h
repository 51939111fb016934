/* UTF-8, and keeping names from users or files from steering a terminal. */
#ifndef TCEMU_BASE_CHARACTERS_H
#define TCEMU_BASE_CHARACTERS_H

#include "base/text.h"

#include <stdint.h>

typedef struct tcemu_character {
    size_t length; /* In bytes. A byte that is not UTF-8 counts as one '?'. */
    uint32_t code;
} tcemu_character;

tcemu_character tcemu_first_character(const char *text);

/* Whether it moves the cursor, starts an escape sequence, reorders the line or is invisible. */
bool tcemu_steers_terminal(uint32_t code);

/* A name from a user or a file, with '?' for each such character. NULL gives "". */
tcemu_phrase tcemu_shown(const char *name);

#endif
