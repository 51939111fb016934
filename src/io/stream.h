/* Opening, reading and writing files, and saying where a fault lies. */
#ifndef TCEMU_IO_STREAM_H
#define TCEMU_IO_STREAM_H

#include "base/characters.h"
#include "base/error.h"

#include <stdbool.h>
#include <stdio.h>

#define IO_FAIL(error, ...) TCEMU_FAIL(error, TCEMU_INVALID, __VA_ARGS__)

/* Puts "PLACE: " in front of the message if `status` is a failure, and returns `status`. */
TCEMU_PRINTF(3)
tcemu_status io_at(tcemu_status status, tcemu_error *error, const char *place, ...);

/* Part of a file, cut short and with its control characters replaced, for a message. */
typedef struct io_excerpt_text {
    char text[48];
} io_excerpt_text;
io_excerpt_text io_excerpt(const char *start, size_t length);

/* As tcemu_shown, in place and for text of any length. IO_ONE_LINE makes a line break a space. */
typedef enum io_line_breaks {
    IO_KEEP_LINES,
    IO_ONE_LINE
} io_line_breaks;
void io_make_printable(char *text, io_line_breaks breaks);

/* In any case. */
bool io_has_suffix(const char *path, const char *suffix);

/* Opens a file for `parse`, and names it in any failure. Parsers leave the name out. */
typedef tcemu_status (*io_parser)(FILE *stream, void *result, tcemu_error *error);
tcemu_status io_read_file(const char *path, io_parser parse, void *result, tcemu_error *error);

/* Leaves the stream at its start. */
tcemu_status io_stream_size(FILE *stream, size_t *size, tcemu_error *error);
tcemu_status io_read_bytes(FILE *stream, void *bytes, size_t count, const char *what,
                           tcemu_error *error);

/* The rest of a stream in UTF-8, with no NUL and no byte order mark. The caller frees it. */
tcemu_status io_read_text(FILE *stream, size_t limit_mib, char **text, tcemu_error *error);

/* Every output goes through io_replace_file. It writes a file whole or not at all: after a failure
 * or a fatal signal, an existing one is as it was. One thread at a time may be here.
 *
 * `inspect` sees the file that would be replaced, unless that is empty, and fails if more would be
 * lost than the user named. The stream stays open for `write` to copy from, and other processes
 * that come here wait. `write` need not check its output calls; if it is NULL, this only checks. */
typedef tcemu_status (*io_writer)(FILE *stream, const void *content, tcemu_error *error);
tcemu_status io_replace_file(const char *path, io_parser inspect, io_writer write, void *content,
                             tcemu_error *error);

/* An `inspect` that passes text other than a JSON object, which may be an index or a recording. */
tcemu_status io_expect_text(FILE *stream, void *unused, tcemu_error *error);

/* Whether the path may be written, whatever it holds, for asking before a long computation. */
tcemu_status io_check_writable(const char *path, tcemu_error *error);

#endif
