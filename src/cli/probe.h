/* What the parts of `tcemu probe` share. */
#ifndef TCEMU_CLI_PROBE_H
#define TCEMU_CLI_PROBE_H

#include "cli/request.h"

#include <tcemu/report.h>

typedef struct probe_options {
    cli_list gpus;
    cli_unit_options unit;
    const char *output;
    bool live, all, fttn;
    int64_t device;
} probe_options;

/* The probes so far. The call owns all of it. */
typedef struct probe_rows {
    const tcemu_probed **list; /* Ends with NULL. */
    size_t count;
} probe_rows;

tcemu_status probe_card(cli_call *call, const probe_options *options, probe_rows *rows);

/* Whether an instruction is a floating-point one that --instruction, --in and --acc allow. */
bool probe_wants(const probe_options *options, const char *name, tcemu_format a, tcemu_format b,
                 tcemu_format d);

/* Takes over the probe's report. Its names must live as long as the call. */
tcemu_status probe_add_row(cli_call *call, probe_rows *rows, tcemu_probed probed);

#endif
