/* Writes the PTX kernel that runs one instruction. */
#ifndef TCEMU_RECORD_PTX_H
#define TCEMU_RECORD_PTX_H

#include "record/instruction.h"

#include <stdio.h>

/* Starts a module for compute capability `sm` that needs at least this PTX ISA version. */
void ptx_write_header(FILE *out, int sm, int ptx_version);

/* Writes `name`(a, b, c, d, m, n), where a and b hold the records of pack.h and the rest is as in
 * card_tiles. Block (x, y) computes the x-th group of rows, counted through the whole batch, and
 * the y-th group of columns. */
void ptx_write_kernel(FILE *out, const char *name, const struct card_instruction *instruction);

int ptx_block_threads(const struct card_instruction *instruction);

#endif
