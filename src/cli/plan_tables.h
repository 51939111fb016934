/* Loading the files of --plan-table. */
#ifndef TCEMU_CLI_PLAN_TABLES_H
#define TCEMU_CLI_PLAN_TABLES_H

#include "cli/request.h"

/* Of the requests that take cuBLAS's plan, each table goes to those of the card that it is for. */
tcemu_status cli_add_tables(cli_call *call, cli_list paths, cli_request *const *requests,
                            size_t count);

/* The card of each table, with that table, and then NULL. The call owns them. */
tcemu_status cli_cards_of_tables(cli_call *call, cli_list paths, const tcemu_card *const **cards);

#endif
