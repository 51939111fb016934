/* What tcemu drift reports. The tables are drawn from the JSON. */
#ifndef TCEMU_CLI_DRIFT_REPORT_H
#define TCEMU_CLI_DRIFT_REPORT_H

#include "base/phase.h"
#include "cli/command.h"

#include <tcemu/drift.h>

/* `report` holds "runs": an object with a "label" for each run, and with "observed" for those that
 * were. This adds the figures. */
tcemu_status cli_drift_measure(const tcemu_drift *drift, tcemu_phase phase, json_t *report,
                               tcemu_error *error);

tcemu_status cli_drift_print(cli_call *call, const json_t *report);
tcemu_status cli_drift_print_sweep(cli_call *call, const json_t *reports);

#endif
