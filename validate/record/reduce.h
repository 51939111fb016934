/* Shrinks a result on which a card and a unit disagree. */
#ifndef TCEMU_RECORD_REDUCE_H
#define TCEMU_RECORD_REDUCE_H

#include "record/card.h"

#include <tcemu/unit.h>

/* `dot` is one tile of 1 by 1. Zeroes as many of its terms, c included, as leave the two still
 * disagreeing, and sets its d to the card's. No single term of the result can go, and no smaller
 * choice among the original terms will do, as far as a search of 2000 choices shows. A mismatch
 * that does not recur in the corner of an empty tile is left as it is. */
tcemu_status reduce_mismatch(struct card_kernel *kernel, const struct card_instruction *instruction,
                             const tcemu_unit *unit, const struct card_tiles *dot,
                             tcemu_error *error);

#endif
