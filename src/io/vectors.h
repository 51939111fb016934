/* Recognising the files of tcemu vectors, which validate/record/vector_file.c writes. */
#ifndef TCEMU_IO_VECTORS_H
#define TCEMU_IO_VECTORS_H

#include "io/stream.h"

/* The first words of the vectors, and of the Verilog file that describes them. */
#define IO_VECTORS_MARK "// tcemu test vectors"
#define IO_VECTORS_LAYOUT_MARK "// tcemu test vector layout"

/* Fails if the file is either, whatever its name: emulated results are no evidence. */
tcemu_status io_refuse_vectors(const char *path, tcemu_error *error);

/* Each is an `inspect` for io_replace_file that passes only an earlier file of its own kind. */
tcemu_status io_expect_vectors(FILE *stream, void *unused, tcemu_error *error);
tcemu_status io_expect_vectors_layout(FILE *stream, void *unused, tcemu_error *error);

#endif
