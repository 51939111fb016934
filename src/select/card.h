#ifndef TCEMU_SELECT_CARD_H
#define TCEMU_SELECT_CARD_H

#include <tcemu/card.h>

/* What tcemu_card_properties gives for a card of this name and model. */
const tcemu_card_facts *tcemu_nearest_facts(const char *gpu, const tcemu_model *model, bool *own);

/* As it was given. */
const char *tcemu_card_name(const tcemu_card *card);

/* The card's GEMM library. Without `recorded`, it is the architecture's, which has no tables. */
tcemu_status tcemu_card_library(const tcemu_card *card, bool recorded,
                                const tcemu_library **library, tcemu_error *error);

#endif
