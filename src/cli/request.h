/* The options that choose a unit and a plan, as a question for the library's resolver. */
#ifndef TCEMU_CLI_REQUEST_H
#define TCEMU_CLI_REQUEST_H

#include "cli/command.h"

#include <tcemu/card.h>

typedef struct cli_unit_options {
    const char *gpu, *instruction, *in, *file;
    tcemu_format accumulator;
    cli_list set;
} cli_unit_options;

/* --gpu, and then the rest: --instruction, --in, --acc, --set and --unit. A subcommand that takes
 * several GPUs includes the second table alone, and fills in `gpu` itself. */
extern const cli_option cli_unit_table[];
extern const cli_option cli_unit_table_without_gpu[];

typedef struct cli_plan_options {
    cli_list plan, tables;
} cli_plan_options;

extern const cli_option cli_plan_table[];

/* The call owns all of it. */
typedef struct cli_request {
    tcemu_card *card; /* NULL if neither the options nor a unit file name a GPU. */
    tcemu_request request;
    const char *unit_file; /* Or NULL. */
    /* Those that the options fix for A and B whatever the data is, or TCEMU_NO_FORMAT. */
    tcemu_format formats[2];
} cli_request;

/* Reads the files that the options name, and refuses what no operands could make right. `plan` may
 * be NULL. */
tcemu_status cli_make_request(cli_call *call, const cli_unit_options *unit,
                              const cli_plan_options *plan, cli_request *made);

/* tcemu_resolve, for a request that must name a unit. The call owns the choice. */
tcemu_status cli_resolve(cli_call *call, const cli_request *made, const tcemu_matmul_args *operands,
                         tcemu_choice **choice);

/* Both, where there are no operands and no plan. */
tcemu_status cli_find_unit(cli_call *call, const cli_unit_options *unit, tcemu_choice **choice);

/* As cli_own. */
tcemu_status cli_own_card(cli_call *call, tcemu_card *card);

/* Puts this program's options in place of the fields that a message of the resolver names. */
tcemu_status cli_reword(tcemu_status status, tcemu_error *error);

#endif
