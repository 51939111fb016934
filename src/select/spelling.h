/* Instruction names, as we spell them and as PTX and AMD's assembler do. */
#ifndef TCEMU_SELECT_SPELLING_H
#define TCEMU_SELECT_SPELLING_H

#include <stdbool.h>
#include <stddef.h>

enum {
    TCEMU_MAX_WORDS = 24,
    TCEMU_WORD_SIZE = 48
};

/* The parts of a name between its dots, less those that change no result. */
typedef struct tcemu_spelling {
    size_t count;
    char words[TCEMU_MAX_WORDS][TCEMU_WORD_SIZE];
} tcemu_spelling;

/* False if the name is too long to be an instruction's. */
bool tcemu_spell(const char *name, tcemu_spelling *spelling);

/* Whether `part` is `whole` with none or some of its words left out. Those that make
 * another instruction of it, such as "sp" and "satfinite", cannot be. */
bool tcemu_spelling_within(const tcemu_spelling *part, const tcemu_spelling *whole);

#endif
