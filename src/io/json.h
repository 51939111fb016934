/* JSON, through jansson. */
#ifndef TCEMU_IO_JSON_H
#define TCEMU_IO_JSON_H

#include <jansson.h>
#include <stdio.h>
#include <tcemu/status.h>

/* Bounds the time and memory that one document can cost. */
#define IO_MAX_JSON_VALUES 1000000

/* Parses one object, and refuses repeated keys. `flags` are jansson's. */
tcemu_status io_json_parse(const char *text, size_t length, size_t flags, json_t **object,
                           tcemu_error *error);

/* The same for the rest of a stream. */
tcemu_status io_json_read(FILE *stream, size_t limit_mib, json_t **object, tcemu_error *error);

/* Fails unless `version`, an integer or a string of one, is absent or from 1 to `newest`. */
tcemu_status io_json_check_version(const json_t *version, int newest, tcemu_error *error);

/* A string from any bytes, such as a file's name. It is made printable if it has a line break or
 * is not UTF-8. NULL gives null. */
json_t *io_json_text(const char *text);

/* Makes each string in an object from a file printable, on one line. */
void io_json_make_printable(json_t *object);

/* A number, or for what JSON lacks, the string "inf", "-inf" or "nan". */
json_t *io_json_number(double value);

/* An io_writer for a json_t: indented, and in printable ASCII. */
tcemu_status io_json_write(FILE *stream, const void *value, tcemu_error *error);

/* Writes a unit or plan file. It replaces no other kind of file. */
tcemu_status io_json_save(const char *path, const json_t *value, tcemu_error *error);

#endif
