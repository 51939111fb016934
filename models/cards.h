/* What CUDA reports of each of NVIDIA's best-known cards. */
#ifndef TCEMU_MODELS_CARDS_H
#define TCEMU_MODELS_CARDS_H

#include <tcemu/card.h>

typedef struct tcemu_known_card {
    const char *architecture; /* A model's name. */
    const char *const *names; /* Besides the driver's. Ends with NULL. */
    tcemu_card_facts facts;
} tcemu_known_card;

/* Ends with one that has no architecture. The first of an architecture, or of a compute capability,
 * stands for its cards that are not listed. */
extern const tcemu_known_card tcemu_known_cards[];

#endif
