/* What the subcommands that use validate/record share. */
#ifndef TCEMU_CLI_HARNESS_H
#define TCEMU_CLI_HARNESS_H

#include "cli/request.h"
#include "record/card.h"
#include "record/unit_choice.h"

/* The call owns the card. */
tcemu_status cli_open_card(cli_call *call, int64_t device, struct card **card);

typedef struct cli_unit_changes {
    cli_call *call;
    const cli_unit_options *options;
} cli_unit_changes;

/* Applies --unit and --set. `changes` must outlast the chooser. */
struct unit_chooser cli_unit_chooser(cli_unit_changes *changes);

#endif
