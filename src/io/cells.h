/* One cell of a text matrix: what it holds, and adding it to those read so far. */
#ifndef TCEMU_IO_CELLS_H
#define TCEMU_IO_CELLS_H

#include "io/stream.h"
#include "io/tensor.h"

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
    size_t column;           /* For the caller to set. */
    io_cell_kind kind;
    const char *fault; /* Why it is no number, and the fix. */
    double value;
    char mark; /* The decimal mark, '.' or ',', or 0. */
    bool quoted, digits_only;
    bool may_be_thousands; /* Its mark may be a thousands separator, as in 1,234. */
} io_cell;

/* Reads up to one of `stops` outside quotes, or the line's end, and leaves `next` there. */
io_cell io_read_cell(const char **next, const char *stops);

bool io_starts_with(const char *text, const char *prefix);

/* How often a character occurs from `start` up to `end`. */
size_t io_count_of(char character, const char *start, const char *end);

/* A text whose lines end in LF, and the tensor that takes its numbers. */
typedef struct io_reader {
    const char *text;
    io_tensor *tensor;
    size_t count, room;
    tcemu_error *error;
} io_reader;

/* Lines are counted only for a message. */
#define IO_LINE(reader, place) (1 + io_count_of('\n', (reader)->text, place))
#define IO_REFUSE(reader, place, ...)                                                              \
    io_at(IO_FAIL((reader)->error, __VA_ARGS__), (reader)->error, "line %zu",                      \
          IO_LINE(reader, place))

tcemu_status io_refuse_cell(const io_reader *reader, const io_cell *cell, const char *fault);

/* Fails unless the cell is a number. */
tcemu_status io_add_number(io_reader *reader, const io_cell *cell);

#endif
