/* Writes JSON into a text. A value goes under `key`, or with a NULL key, into a list. */
#ifndef TCEMU_REPORT_JSON_H
#define TCEMU_REPORT_JSON_H

#include "base/text.h"

#include <tcemu/plan.h>

/* `bracket` is '{' or '[', and then '}' or ']'. */
void tcemu_json_open(tcemu_text *json, const char *key, char bracket);
void tcemu_json_close(tcemu_text *json, char bracket);

void tcemu_json_null(tcemu_text *json, const char *key);
void tcemu_json_bool(tcemu_text *json, const char *key, bool value);
void tcemu_json_integer(tcemu_text *json, const char *key, long long value);
void tcemu_json_count(tcemu_text *json, const char *key, uint64_t count);
void tcemu_json_real(tcemu_text *json, const char *key, double value);

/* Null for TCEMU_NOWHERE. */
void tcemu_json_index(tcemu_text *json, const char *key, size_t index);

/* Each of these is null for NULL. A unit and a plan are as in their files. */
void tcemu_json_string(tcemu_text *json, const char *key, const char *text);
void tcemu_json_unit(tcemu_text *json, const char *key, const tcemu_unit *unit);
void tcemu_json_plan(tcemu_text *json, const char *key, const tcemu_plan *plan);

/* These add members to the open object: "batch", "row" and "column"; "value" and "bits". */
void tcemu_json_place(tcemu_text *json, size_t batch, size_t row, size_t column);
void tcemu_json_code(tcemu_text *json, tcemu_format format, uint64_t code);

#endif
