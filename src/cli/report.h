/* Passing on what the library has written. */
#ifndef TCEMU_CLI_REPORT_H
#define TCEMU_CLI_REPORT_H

#include "cli/command.h"
#include "report/table.h"

#include <tcemu/report.h>

/* Adds the members of the report's JSON to `object`. */
tcemu_status cli_add_members(cli_call *call, const tcemu_report *report, json_t *object);

/* Does that, and without --json, prints its text. A mismatch sets the
 * exit status. Frees the report. */
tcemu_status cli_pass_on(cli_call *call, const tcemu_report *report, json_t *object);

/* Writes the "unit" of probe's or fit's report to `path`, unless that is NULL. If there is no unit,
 * a note says `why`. */
tcemu_status cli_save_unit(cli_call *call, const json_t *object, const char *path, const char *why);

/* Frees the table. */
tcemu_status cli_print_table(cli_call *call, tcemu_table *table);

#endif
