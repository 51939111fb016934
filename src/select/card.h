#ifndef TCEMU_SELECT_CARD_H
#define TCEMU_SELECT_CARD_H

#include <tcemu/card.h>

/* The card's GEMM library. Without `recorded`, it is the architecture's, which has no tables. */
tcemu_status tcemu_card_library(const tcemu_card *card, bool recorded,
                                const tcemu_library **library, tcemu_error *error);

#endif
