/* The block formats, and the checks of a caller's tcemu_blocks. */
#ifndef TCEMU_FORMAT_BLOCKS_H
#define TCEMU_FORMAT_BLOCKS_H

#include "format/kernel/kernel.h"

/* A matrix as it is cut into blocks. If it is empty, the four sizes are 0. */
typedef struct tcemu_block_grid {
    tcemu_blocks blocks;  /* The caller's, with its strides filled in. */
    size_t rows, columns; /* Of one block. The columns are a multiple of TCEMU_BLOCK_GRAIN. */
    size_t down, across;  /* How many blocks there are. */
} tcemu_block_grid;

/* Without `has_strides`, the values are in row-major order whatever the struct says. */
tcemu_status tcemu_read_blocks(const tcemu_blocks *given, const void *values, tcemu_format format,
                               bool has_strides, tcemu_block_grid *grid, tcemu_error *error);

#endif
