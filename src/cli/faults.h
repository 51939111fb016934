/* What trace, exceptions and inject share: gemm's options with --fault. */
#ifndef TCEMU_CLI_FAULTS_H
#define TCEMU_CLI_FAULTS_H

#include "cli/product.h"

#include <tcemu/fault.h>

typedef struct cli_watched_options {
    cli_product_options product;
    cli_list faults;
} cli_watched_options;

extern const cli_option cli_watched_table[];

/* The call owns all of it. */
typedef struct cli_watched {
    cli_product product;
    tcemu_fault *faults;
    size_t fault_count;
} cli_watched;

/* Loads the operands, chooses the unit and the plan, and reports them with the faults. */
tcemu_status cli_load_watched(cli_call *call, const cli_watched_options *options,
                              cli_watched *watched);

/* The lines above a report: the instruction and the plan. */
void cli_print_watched(const cli_call *call, const cli_watched *watched);

#endif
