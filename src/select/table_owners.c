/* Which card a user's plan table is for. */
#include "base/error.h"
#include "select/card.h"
#include "select/cublas/table.h"
#include "select/find_model.h"

/* How well a card's name fits a table's. Higher is better. */
typedef enum name_fit {
    ANOTHER_CARD,
    SAME_ARCHITECTURE,
    SAME_SHORT_NAME,
    SAME_NAME
} name_fit;

static name_fit fit_of(const tcemu_card *card, const tcemu_plan_table *table)
{
    const char *name = tcemu_card_name(card);
    const char *built_in = tcemu_builtin_table(name);
    /* "h100" is the board whose table is built in, and so no other H100. */
    bool is_another_board = built_in && built_in != tcemu_builtin_table(table->device);
    if (tcemu_card_model(card) != table->model || is_another_board)
        return ANOTHER_CARD;
    if (tcemu_is_name(name, table->device))
        return SAME_NAME;
    const char *short_name = tcemu_short_card_name(name);
    if (!short_name)
        return SAME_ARCHITECTURE;
    return short_name == tcemu_short_card_name(table->device) ? SAME_SHORT_NAME : ANOTHER_CARD;
}

static tcemu_status choose_cards(const tcemu_plan_table *table, const tcemu_card *const *cards,
                                 size_t count, bool *chosen, tcemu_error *error)
{
    name_fit best = ANOTHER_CARD;
    bool have_one_name = count > 0;
    for (size_t i = 0; i < count; i++) {
        if (!cards[i])
            return TCEMU_FAIL(error, TCEMU_INVALID, "card %zu is NULL", i);
        name_fit fit = fit_of(cards[i], table);
        best = fit > best ? fit : best;
        have_one_name =
            have_one_name && tcemu_is_name(tcemu_card_name(cards[i]), tcemu_card_name(cards[0]));
    }
    if (best == ANOTHER_CARD && !have_one_name)
        return TCEMU_FAIL(error, TCEMU_INVALID,
                          "the plan table is for '%.100s', which is none of the GPUs named",
                          table->device);
    for (size_t i = 0; i < count; i++)
        chosen[i] = fit_of(cards[i], table) == best;
    return TCEMU_OK;
}

tcemu_status tcemu_cards_for_table(const char *text, size_t length, const tcemu_card *const *cards,
                                   size_t count, bool *chosen, tcemu_error *error)
{
    if (count && (!cards || !chosen))
        return TCEMU_FAIL(error, TCEMU_INVALID, "cards or chosen is NULL");
    tcemu_plan_table *table = NULL;
    TCEMU_TRY(tcemu_plan_table_read(text, length, &table, error));
    tcemu_status status = choose_cards(table, cards, count, chosen, error);
    tcemu_plan_table_free(table);
    return status;
}

tcemu_status tcemu_card_of_table(const char *text, size_t length, tcemu_card **card,
                                 tcemu_error *error)
{
    if (!card)
        return TCEMU_FAIL(error, TCEMU_INVALID, "card is NULL");
    tcemu_plan_table *table = NULL;
    tcemu_card *made = NULL;
    TCEMU_TRY(tcemu_plan_table_read(text, length, &table, error));
    tcemu_status status = tcemu_card_create(table->device, &made, error);
    tcemu_plan_table_free(table);
    if (status == TCEMU_OK)
        status = tcemu_card_add_table(made, text, length, error);
    if (status == TCEMU_OK)
        *card = made;
    else
        tcemu_card_free(made);
    return status;
}
