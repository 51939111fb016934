/* One cell of a text matrix: what it holds, and adding it to those read so far. */
#ifndef TCEMU_IO_CELLS_H
#define TCEMU_IO_CELLS_H

#include "io/stream.h"

#define IO_DIGITS "0123456789"

typedef enum io_cell_kind {
    IO_CELL_EMPTY,
    IO_CELL_NUMBER,
    IO_CELL_NAME,    /* It has a letter before any digit. */
    IO_CELL_MISSING, /* NA, #DIV/0! and the like, which stand in a number's place. */
    IO_CELL_OTHER
} io_cell_kind;

typedef struct io_cell {
    const char *start, *end; /* Without its padding and quotes. */
    size_t line, column;     /* For the caller to set. */
    io_cell_kind kind;
    const char *fault; /* Why it is no number, and the fix. */
    double value;
    char mark; /* The decimal mark, '.' or ',', or 0. */
    bool quoted, digits_only;
} io_cell;

/* Reads up to one of `stops` outside quotes, or the line's end, and leaves `next` there. */
io_cell io_read_cell(const char **next, const char *stops);

tcemu_status io_cell_fault(const io_cell *cell, const char *fault, tcemu_error *error);

typedef struct io_values {
    double *items;
    size_t count, room;
} io_values;

/* Fails unless the cell is a number. */
tcemu_status io_values_add(io_values *values, const io_cell *cell, tcemu_error *error);

#endif
