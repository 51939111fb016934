/* Giving a format to what a file left untyped. */
#ifndef TCEMU_IO_INTERPRET_H
#define TCEMU_IO_INTERPRET_H

#include "io/tensor.h"

/* Takes the elements as codes of `format`, which must be of their size. */
tcemu_status io_tensor_as_bits(io_tensor *tensor, tcemu_format format, tcemu_error *error);

/* Takes each byte as two e2m1 codes, the low nibble first, which doubles the last axis. */
tcemu_status io_tensor_as_pairs(io_tensor *tensor, tcemu_error *error);

/* Takes integers as their values: in s8, u8 or s32 if they are that, and otherwise in f64. */
tcemu_status io_tensor_as_values(io_tensor *tensor, tcemu_error *error);

/* Makes each byte 0 or 1, since any other is true too. */
void io_tensor_as_booleans(io_tensor *tensor);

/* Rounds a tensor that has a format to another. `inexact` may be NULL. */
tcemu_status io_tensor_convert(io_tensor *tensor, tcemu_format format, tcemu_rounding rounding,
                               tcemu_overflow overflow, size_t *inexact, tcemu_error *error);

double io_tensor_value(const io_tensor *tensor, size_t index);

#endif
