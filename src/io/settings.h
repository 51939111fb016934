/* Unit files and plan files: a JSON object of parameters by name.
 *
 * These keys are not parameters: "version", "comment", and in a unit file "gpu" and "instruction",
 * which name the unit that the parameters change. */
#ifndef TCEMU_IO_SETTINGS_H
#define TCEMU_IO_SETTINGS_H

#include "base/text.h"
#include "io/json.h"

#include <stdio.h>
#include <tcemu/plan.h>

#define IO_MAX_SETTINGS_MIB 1

/* The caller releases `settings`. */
tcemu_status io_settings_load(const char *path, json_t **settings, tcemu_error *error);
tcemu_status io_settings_read(FILE *stream, json_t **settings, tcemu_error *error);

/* Checks each parameter of a unit or a plan, and adds it to `words` as KEY=VALUE after a comma. */
tcemu_status io_settings_words(json_t *settings, bool of_unit, tcemu_text *words,
                               tcemu_error *error);

#endif
