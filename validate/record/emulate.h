/* A unit standing in for the card. */
#ifndef TCEMU_RECORD_EMULATE_H
#define TCEMU_RECORD_EMULATE_H

#include "record/card.h"

#include <tcemu/model.h>

/* The compute capability decides, so that a card that no table lists still has its model. NULL if
 * there is none. */
const tcemu_model *card_model(const struct card_info *info);

/* The entry of exactly this name, or NULL. The model may be NULL too. */
const tcemu_instruction *model_entry(const tcemu_model *model, const char *name);

/* A nameless instruction that takes k products in the unit's formats, to draw cases for. */
struct card_instruction card_instruction_of(const tcemu_unit *unit, int k);

/* What `unit` gives for the tiles, on one thread. `d` is laid out as tiles->d is. */
tcemu_status tiles_emulate(const struct card_tiles *tiles,
                           const struct card_instruction *instruction, const tcemu_unit *unit,
                           void *d, tcemu_error *error);

/* How many of tiles->d differ from that. */
tcemu_status tiles_count_mismatches(const struct card_tiles *tiles,
                                    const struct card_instruction *instruction,
                                    const tcemu_unit *unit, uint64_t *mismatches,
                                    tcemu_error *error);

#endif
