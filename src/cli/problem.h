/* A matrix product given on the command line: A B [C] and what goes with them. */
#ifndef TCEMU_CLI_PROBLEM_H
#define TCEMU_CLI_PROBLEM_H

#include "cli/arrays.h"
#include "cli/choice.h"
#include "cli/product.h"


/* The call owns all of it. */
typedef struct cli_problem {
    /* As stored or quantised: `args` has any transposing. An absent one has no data. */
    io_tensor *a, *b, *c, *bias, *scale_a, *scale_b;
    /* Everything but `d`, the plan and how to run it. */
    tcemu_gemm_args args;
    tcemu_format out;                       /* --out, or TCEMU_NO_FORMAT. */
    const tcemu_block_format *block_format; /* A's, if --in names one. */
                                            /* Of the result, as numpy.matmul gives it. */
    int rank;
    size_t shape[IO_MAX_RANK];
} cli_problem;

/* `operands` names A, B and perhaps C. The unit's options only tell how to read untyped data. */
tcemu_status cli_load_problem(cli_call *call, const cli_problem_options *options,
                              const cli_unit_options *unit, cli_list operands,
                              cli_problem *problem);

/* Notes the values of A, B and C that the unit cannot take as they are. Returns their counts as a
 * JSON object, for the caller to release. */
json_t *cli_note_rounding(cli_call *call, const cli_problem *problem, const cli_choice *choice);

/* The arguments for one choice, with `d` in a new tensor of the choice's `out` format. */
tcemu_status cli_prepare(cli_call *call, const cli_problem *problem, const cli_choice *choice,
                         const cli_run_options *run, tcemu_gemm_args *args, io_tensor **d);

/* Prepares and runs, with progress. `report` may be NULL. */
tcemu_status cli_multiply(cli_call *call, const cli_problem *problem, const cli_choice *choice,
                          const cli_run_options *run, io_tensor **d, tcemu_gemm_report *report);

/* The scale format of the block-scaled instruction that the scales call for, if they do, given
 * A's format. And whether their blocks are as long as a unit's. */
tcemu_format cli_block_scale_format(const cli_problem *problem, tcemu_format elements);
bool cli_scales_fit(const cli_problem *problem, const tcemu_unit *unit);

#endif
