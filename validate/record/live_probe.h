/* A live card's instruction as the black box of tcemu_probe. */
#ifndef TCEMU_RECORD_LIVE_PROBE_H
#define TCEMU_RECORD_LIVE_PROBE_H

#include "record/card.h"

#include <tcemu/probe.h>

/* Counts in `mismatches` the card's answers that differ from those of `unit`, which may be NULL. */
tcemu_status card_probe(struct card *card, const struct card_instruction *instruction,
                        const tcemu_unit *unit, const tcemu_probe_report **report,
                        uint64_t *mismatches, tcemu_error *error);

#endif
