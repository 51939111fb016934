/* Values and codes as text. */
#ifndef TCEMU_FORMAT_NUMBER_TEXT_H
#define TCEMU_FORMAT_NUMBER_TEXT_H

#include "base/text.h"

#include <tcemu/format.h>

/* The fewest digits, from 15 up, that read back as the value. */
tcemu_phrase tcemu_shortest(double value);

/* A code in hex, with as many digits as the format's storage has. */
tcemu_phrase tcemu_code_text(tcemu_format format, uint64_t code);

#endif
