/* Test vectors as text for Verilog's $readmemh, and the constants that a testbench needs. */
#ifndef TCEMU_RECORD_VECTOR_FILE_H
#define TCEMU_RECORD_VECTOR_FILE_H

#include "record/vectors.h"

#include <stdio.h>
#include <tcemu/context.h>

/* In the order of a line, which begins with the most significant bits. */
enum vector_part {
    VECTOR_KIND,
    VECTOR_A,
    VECTOR_B,
    VECTOR_STORED,
    VECTOR_SCALE_A,
    VECTOR_SCALE_B,
    VECTOR_C,
    VECTOR_D,
    VECTOR_PARTS
};

/* Element i is bits `lsb + i * bits` upward. Zeros fill the field up to a whole hex digit. */
struct vector_field {
    const char *name, *meaning;
    tcemu_format format; /* TCEMU_NO_FORMAT if its elements are no operands. */
    int elements;        /* 0 if this unit's vectors lack the field. */
    int bits, lsb;
};

struct vector_layout {
    struct vector_field fields[VECTOR_PARTS];
    int width; /* Of a line, in bits. */
};

struct vector_layout vector_layout_of(const struct vector_series *series);

/* From 1, so that a word of zeros, which was never loaded, cannot pass for the case 0 + 0 = 0. */
static inline int vector_kind_code(enum case_kind kind)
{
    return (int)kind + 1;
}

struct vector_file {
    const struct vector_series *series;
    uint64_t count;
    const char *path;        /* Of the vectors, for the Verilog file to name. */
    tcemu_progress progress; /* May be NULL. It cannot cancel. */
    void *progress_context;
};

/* Each is an io_writer whose content is a vector_file. The first stops early if the stream fails.
 */
tcemu_status vector_file_write(FILE *stream, const void *content, tcemu_error *error);
tcemu_status vector_file_write_layout(FILE *stream, const void *content, tcemu_error *error);

#endif
