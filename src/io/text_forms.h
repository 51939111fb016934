/* The two forms of a text matrix. Each adds the numbers and sets the tensor's shape. */
#ifndef TCEMU_IO_TEXT_FORMS_H
#define TCEMU_IO_TEXT_FORMS_H

#include "io/cells.h"

/* A row to a line, perhaps with headings and labels. */
tcemu_status io_read_table(io_reader *reader);

/* Numbers in brackets, as NumPy, PyTorch, JSON and MATLAB write them. io_find_list gives the first
 * bracket, or NULL if the text is no list. */
const char *io_find_list(const char *text);
tcemu_status io_read_list(io_reader *reader, const char *bracket);

#endif
