/* The options that choose a unit and a plan, and what they come to. */
#ifndef TCEMU_CLI_CHOICE_H
#define TCEMU_CLI_CHOICE_H

#include "cli/blocks.h"
#include "cli/request.h"

#include <tcemu/gemm.h>

struct cli_problem;


/* The call owns all of it. */
typedef struct cli_choice {
    cli_unit_options options;
    const tcemu_model *model;             /* NULL for a unit file that names no GPU. */
    const tcemu_instruction *instruction; /* Likewise. */
    tcemu_unit *unit;                     /* Checked. */
    json_t *unit_settings;                /* The unit file, or NULL. */
    bool changed;                         /* The unit is not the instruction's. */

    tcemu_plan *plan; /* NULL for the bare instruction. */
    char plan_name[256];
    bool plan_from_library; /* Only then are the next two set. */
    tcemu_evidence plan_evidence;
    char plan_source[256];
    tcemu_format out; /* The result's format. */
} cli_choice;

/* Without --in, the formats come from `problem`, which may be NULL. */
tcemu_status cli_choose_unit(cli_call *call, const cli_unit_options *options,
                             const struct cli_problem *problem, cli_choice *choice);

/* After cli_choose_unit. A library's plan may bring another instruction. */
tcemu_status cli_choose_plan(cli_call *call, const cli_plan_options *options,
                             const struct cli_problem *problem, cli_choice *choice);

/* Makes the unit from an instruction, or from the defaults for NULL, and from the options. */
tcemu_status cli_use_instruction(cli_call *call, const tcemu_instruction *instruction,
                                 cli_choice *choice);

/* Checks --unit and --set on their own, before there is an instruction for them to change. */
tcemu_status cli_check_changes(cli_call *call, const cli_unit_options *options);

/* --in for A and B. What it leaves open is TCEMU_NO_FORMAT, and NULL. */
tcemu_status cli_parse_in(cli_call *call, const char *text, tcemu_format formats[2],
                          const tcemu_block_format *blocks[2]);

/* The format that the options fix for an operand whatever the data is, or TCEMU_NO_FORMAT. */
tcemu_status cli_stated_format(cli_call *call, const cli_unit_options *options,
                               tcemu_operand operand, tcemu_format *format);

/* The model, the instruction, the unit and the plan, with their evidence. The text is a line for
 * the instruction and one for any plan, without a final newline. */
json_t *cli_choice_json(const cli_choice *choice);
tcemu_error cli_choice_text(const cli_choice *choice);

#endif
