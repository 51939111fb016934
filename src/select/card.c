#include "select/card.h"

#include "base/error.h"
#include "base/text.h"
#include "cards.h"
#include "select/find_model.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

struct tcemu_card {
    const tcemu_model *model;
    const tcemu_card_facts *facts;
    bool facts_are_own;
    tcemu_library *of_architecture;
    /* Reading the tables takes tens of milliseconds, which a product with no library plan should
     * not pay.
     */
    _Atomic(tcemu_library *) recorded;
    char name[];
};

/* Higher is nearer. A name that is the card's beats one that holds it, such as "RTX 4070 Ti". */
enum {
    OTHER_ARCHITECTURE,
    SAME_ARCHITECTURE,
    SAME_TARGET,
    HOLDS_NAME, /* Plus the length of that name. */
    SAME_CARD = 1000
};

static size_t nearness(const tcemu_known_card *known, const char *gpu, const tcemu_model *model)
{
    if (strcmp(known->architecture, model->name) != 0)
        return OTHER_ARCHITECTURE;
    tcemu_phrase target = {""};
    tcemu_phrase_add(&target, "sm_%d%d", known->facts.major, known->facts.minor);
    size_t nearest = tcemu_is_name(gpu, target.text) ? SAME_TARGET : SAME_ARCHITECTURE;
    for (const char *const *name = known->names; *name; name++) {
        if (tcemu_is_name(gpu, *name) || tcemu_is_name(gpu, known->facts.name))
            return SAME_CARD;
        if (tcemu_holds_words(gpu, *name) && HOLDS_NAME + strlen(*name) > nearest)
            nearest = HOLDS_NAME + strlen(*name);
    }
    return nearest;
}

const tcemu_card_facts *tcemu_nearest_facts(const char *gpu, const tcemu_model *model, bool *own)
{
    const tcemu_card_facts *facts = NULL;
    size_t nearest = OTHER_ARCHITECTURE;
    for (const tcemu_known_card *known = tcemu_known_cards; known->architecture; known++) {
        size_t near = nearness(known, gpu, model);
        if (near > nearest) {
            nearest = near;
            facts = &known->facts;
        }
    }
    if (own)
        *own = nearest == SAME_CARD;
    return facts;
}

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
    made->facts = tcemu_nearest_facts(gpu, model, &made->facts_are_own);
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

const char *tcemu_card_name(const tcemu_card *card)
{
    return card->name;
}

const tcemu_card_facts *tcemu_card_properties(const tcemu_card *card, bool *own)
{
    if (own)
        *own = card && card->facts_are_own;
    return card ? card->facts : NULL;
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
