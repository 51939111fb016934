#ifndef TCEMU_SELECT_FIND_MODEL_H
#define TCEMU_SELECT_FIND_MODEL_H

#include <stdbool.h>

/* Whether `text` is this name and no more, in any case and with any punctuation. */
bool tcemu_is_name(const char *text, const char *name);

#endif
