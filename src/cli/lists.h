/* Options that may be repeated, and may also hold several values with commas between them. */
#ifndef TCEMU_CLI_LISTS_H
#define TCEMU_CLI_LISTS_H

#include "cli/command.h"

/* A NULL follows the last part. */
tcemu_status cli_split_each(cli_call *call, cli_list given, cli_list *parts);

#endif
