/* The operands of a product on the command line: A B [C] and what goes with them. */
#ifndef TCEMU_CLI_OPERANDS_H
#define TCEMU_CLI_OPERANDS_H

#include "cli/blocks.h"
#include "cli/request.h"

typedef struct cli_problem_options {
    bool transpose_a, transpose_b;
    const char *stored, *alpha, *beta, *bias, *scale_a, *scale_b, *scale_block;
    tcemu_format out;
    cli_block_options blocks;
} cli_problem_options;

/* All but --out, whose meaning each subcommand gives. */
extern const cli_option cli_problem_table[];

/* The call owns all of it. */
typedef struct cli_operands {
    io_tensor *a, *b, *c; /* As stored: `args` has any transposing. An absent C has no data. */
    tcemu_matmul_args args;
} cli_operands;

/* Loads the call's operands. The request tells how to read untyped data. */
tcemu_status cli_load_operands(cli_call *call, const cli_problem_options *options,
                               const cli_request *made, cli_operands *operands);

/* Adds to a request what the operands and their options have to say. */
tcemu_status cli_complete_request(cli_call *call, const cli_problem_options *options,
                                  const cli_operands *operands, tcemu_request *request);

/* Notes any quantising, and any format that the resolver chose. */
tcemu_status cli_note_formats(cli_call *call, const cli_operands *operands,
                              const tcemu_choice *choice);

#endif
