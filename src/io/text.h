/* Arrays as text, in UTF-8 or in UTF-16 with a byte order mark, and with any line ends. Comments
 * begin with #, or at the start of a line with %, // or a Markdown fence. Reading takes the
 * text's own size in memory, and up to 12 bytes a number. */
#ifndef TCEMU_IO_TEXT_H
#define TCEMU_IO_TEXT_H

#include "base/text.h"
#include "io/tensor.h"

#include <stdio.h>

#define IO_MAX_TEXT_MIB 256

/* Gives IO_NUMBERS, with two axes or more. After a failure the tensor may still need freeing. */
tcemu_status io_text_read(FILE *stream, io_tensor *tensor, tcemu_error *error);

/* The matrices of a batch have a blank line between them. */
void io_text_write(FILE *stream, const io_tensor *tensor, char separator, bool hex);

/* What follows an element: the separator, or the end of a row or of a matrix. */
const char *io_text_after(const io_tensor *tensor, size_t index, const char *separator);

/* A value as a hex float, or in the fewest digits that give the same f64: io_value(x, hex).text. */
tcemu_phrase io_value(double value, bool hex);

#endif
