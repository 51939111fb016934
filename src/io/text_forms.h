/* The two forms of a text matrix. Both take text with no comments, whose lines end in LF, and set
 * the tensor's shape. */
#ifndef TCEMU_IO_TEXT_FORMS_H
#define TCEMU_IO_TEXT_FORMS_H

#include "io/cells.h"
#include "io/tensor.h"

/* A row to a line, perhaps with headings and labels. */
tcemu_status io_read_rows(const char *content, io_values *values, io_tensor *tensor,
                          tcemu_error *error);

/* Numbers in brackets, as NumPy, PyTorch, JSON and MATLAB write them. */
bool io_is_list(const char *text);
tcemu_status io_read_list(const char *text, io_values *values, io_tensor *tensor,
                          tcemu_error *error);

#endif
