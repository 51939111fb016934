#include "cli/plan_tables.h"

#include "select/cublas/table.h"

#include <stdlib.h>
#include <string.h>

typedef struct table_takers {
    tcemu_card **cards;
    bool *chosen;
    size_t count;
} table_takers;

static tcemu_status add_table(FILE *stream, void *given, tcemu_error *error)
{
    const table_takers *takers = given;
    char *text = NULL;
    TCEMU_TRY(io_read_text(stream, TCEMU_MOST_TABLE_MIB, &text, error));
    tcemu_status status =
        tcemu_cards_for_table(text, strlen(text), (const tcemu_card *const *)takers->cards,
                              takers->count, takers->chosen, error);
    for (size_t i = 0; status == TCEMU_OK && i < takers->count; i++) {
        if (takers->chosen[i])
            status = tcemu_card_add_table(takers->cards[i], text, strlen(text), error);
    }
    free(text);
    return status;
}

tcemu_status cli_add_tables(cli_call *call, cli_list paths, cli_request *const *requests,
                            size_t count)
{
    if (!paths.count)
        return TCEMU_OK;
    table_takers takers = {.cards = (tcemu_card **)cli_allocate(call, count, sizeof(void *)),
                           .chosen = cli_allocate(call, count, sizeof(bool))};
    if (!takers.cards || !takers.chosen)
        return TCEMU_NO_MEMORY;
    for (size_t i = 0; i < count; i++) {
        const char *plan = requests[i]->request.plan_text;
        if (requests[i]->card && plan && strcasestr(plan, "cublas"))
            takers.cards[takers.count++] = requests[i]->card;
    }
    if (!takers.count)
        return IO_FAIL(call->error, "--plan-table needs --plan cublas, and --gpu");
    for (size_t i = 0; i < paths.count; i++)
        TCEMU_TRY(io_read_file(paths.items[i], add_table, &takers, call->error));
    return TCEMU_OK;
}

static tcemu_status make_card(FILE *stream, void *card, tcemu_error *error)
{
    char *text = NULL;
    TCEMU_TRY(io_read_text(stream, TCEMU_MOST_TABLE_MIB, &text, error));
    tcemu_status status = tcemu_card_of_table(text, strlen(text), (tcemu_card **)card, error);
    free(text);
    return status;
}

tcemu_status cli_cards_of_tables(cli_call *call, cli_list paths, const tcemu_card *const **cards)
{
    tcemu_card **made = (tcemu_card **)cli_allocate(call, paths.count + 1, sizeof(void *));
    if (!made)
        return TCEMU_NO_MEMORY;
    for (size_t i = 0; i < paths.count; i++) {
        TCEMU_TRY(io_read_file(paths.items[i], make_card, (void *)&made[i], call->error));
        TCEMU_TRY(cli_own_card(call, made[i]));
    }
    *cards = (const tcemu_card *const *)made;
    return TCEMU_OK;
}
