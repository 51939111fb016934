/* Names and numbers as reports show them. */
#ifndef TCEMU_REPORT_WORDS_H
#define TCEMU_REPORT_WORDS_H

#include "base/text.h"

#include <tcemu/format.h>

typedef struct tcemu_character {
    size_t length; /* In bytes. A byte that is not UTF-8 counts as one '?'. */
    uint32_t code;
} tcemu_character;

tcemu_character tcemu_first_character(const char *text);

/* Whether it moves the cursor, starts an escape sequence, reorders the line or is invisible. */
bool tcemu_steers_terminal(uint32_t code);

/* A name from a user or a file, with '?' for each such character. NULL gives "". */
tcemu_phrase tcemu_shown(const char *name);

/* The fewest digits, from 15 up, that read back as the value. */
tcemu_phrase tcemu_shortest(double value);

/* A code in hex, with as many digits as the format's storage has. */
tcemu_phrase tcemu_code_text(tcemu_format format, uint64_t code);

/* "[1, 2]", from `rank` indices. */
tcemu_phrase tcemu_index_text(const size_t *index, size_t rank);

/* "[row, column]", with the batch before them if the product has several. */
tcemu_phrase tcemu_place_text(size_t batches, size_t batch, size_t row, size_t column);

#endif
