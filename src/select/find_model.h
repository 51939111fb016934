#ifndef TCEMU_SELECT_FIND_MODEL_H
#define TCEMU_SELECT_FIND_MODEL_H

#include <stdbool.h>

/* Whether `text` is this name and no more, in any case and with any punctuation. */
bool tcemu_is_name(const char *text, const char *name);

/* The same for any run of whole words in `text`. */
bool tcemu_holds_words(const char *text, const char *words);

#endif
