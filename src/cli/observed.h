/* A result that was computed elsewhere, such as on a card. */
#ifndef TCEMU_CLI_OBSERVED_H
#define TCEMU_CLI_OBSERVED_H

#include "cli/operands.h"

typedef struct cli_observed {
    tcemu_tensor tensor;
    bool from_text;
} cli_observed;

/* `out` is --out, or TCEMU_NO_FORMAT. */
tcemu_status cli_load_observed(cli_call *call, const char *path, const cli_operands *operands,
                               tcemu_format out, cli_observed *observed);

#endif
