#include "select/card.h"

#include "base/error.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

struct tcemu_card {
    const tcemu_model *model;
    tcemu_library *of_architecture;
    /* Reading the tables takes tens of milliseconds, which a product with no library plan should
     * not pay.
     */
    _Atomic(tcemu_library *) recorded;
    char name[];
};

tcemu_status tcemu_card_create(const char *gpu, tcemu_card **card, tcemu_error *error)
{
    const tcemu_model *model = NULL;
    TCEMU_TRY(tcemu_model_find(gpu, &model, error));
    size_t name_size = strlen(gpu) + 1;
    tcemu_card *made = calloc(1, sizeof *made + name_size);
    if (!made)
        return TCEMU_OUT_OF_MEMORY(error);
    made->model = model;
    memcpy(made->name, gpu, name_size);
    tcemu_status status = tcemu_library_create(model->name, &made->of_architecture, error);
    if (status == TCEMU_OK)
        *card = made;
    else
        tcemu_card_free(made);
    return status;
}

void tcemu_card_free(tcemu_card *card)
{
    if (card) {
        tcemu_library_free(card->of_architecture);
        tcemu_library_free(card->recorded);
    }
    free(card);
}

const tcemu_model *tcemu_card_model(const tcemu_card *card)
{
    return card ? card->model : NULL;
}

/* Threads may race to read them, and the first to finish wins. A lock could be left held by fork().
 */
static tcemu_status read_tables(tcemu_card *card, tcemu_error *error)
{
    tcemu_library *library = NULL;
    tcemu_library *none = NULL;
    if (card->recorded)
        return TCEMU_OK;
    TCEMU_TRY(tcemu_library_create(card->name, &library, error));
    if (!atomic_compare_exchange_strong(&card->recorded, &none, library))
        tcemu_library_free(library);
    return TCEMU_OK;
}

tcemu_status tcemu_card_add_table(tcemu_card *card, const char *text, size_t length,
                                  tcemu_error *error)
{
    if (!card)
        return TCEMU_FAIL(error, TCEMU_INVALID, "the card is NULL");
    TCEMU_TRY(read_tables(card, error));
    return tcemu_library_add_table(card->recorded, text, length, error);
}

tcemu_status tcemu_card_library(const tcemu_card *card, bool recorded,
                                const tcemu_library **library, tcemu_error *error)
{
    if (recorded)
        TCEMU_TRY(read_tables((tcemu_card *)card, error));
    *library = recorded ? card->recorded : card->of_architecture;
    return TCEMU_OK;
}
