/* One product on one unit: what gemm, trace, exceptions and inject share. */
#ifndef TCEMU_CLI_PRODUCT_H
#define TCEMU_CLI_PRODUCT_H

#include "cli/operands.h"
#include "cli/progress.h"

typedef struct cli_product_options {
    cli_unit_options unit;
    cli_problem_options problem;
    cli_plan_options plan;
    bool shows_overflow; /* No option: a subcommand's defaults set it. See tcemu_request. */
} cli_product_options;

extern const cli_option cli_product_table[];

typedef struct cli_run_options {
    int64_t threads;
    const char *kernel;
} cli_run_options;

/* --threads and --kernel. */
extern const cli_option cli_run_table[];

/* It shows `progress`, which must outlive it. */
tcemu_context cli_context(const cli_run_options *run, cli_progress *progress);

/* The call owns all of it. */
typedef struct cli_product {
    cli_operands operands;
    tcemu_choice *choice;
    /* Lines that give the instruction and any plan, with their evidence. */
    const char *description;
} cli_product;

/* Loads the operands, chooses the unit and the plan, and adds them to the call's report. */
tcemu_status cli_open_product(cli_call *call, const cli_product_options *options,
                              cli_product *product);

/* Makes a tensor for the result, and unless `args` is NULL, the arguments that fill it. */
tcemu_status cli_new_result(cli_call *call, const cli_product *product,
                            const tcemu_context *context, tcemu_gemm_args *args, io_tensor **d);

#endif
