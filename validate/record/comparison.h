/* Compares a card with units on as many results as one likes, storing only the mismatches. */
#ifndef TCEMU_RECORD_COMPARISON_H
#define TCEMU_RECORD_COMPARISON_H

#include "record/card.h"

#include <tcemu/gemm.h>

struct comparison {
    const struct card_instruction *instruction;
    const tcemu_unit *unit;

    /* The outcome. */
    tcemu_status status;
    tcemu_error error;
    uint64_t results, mismatches;
    struct card_tiles kept; /* mismatches, reduced, as tiles of 1 by 1 with the card's d */
};

struct stream_options {
    uint64_t seed;
    uint64_t results; /* for each instruction, at least */
    size_t keep;      /* mismatches for each instruction, at most; not 0 */
    int threads;
    /* Called as each comparison ends, never for two at once. `kept` lasts only for the call. */
    void (*finished)(const struct comparison *comparison, void *context);
    void *context;
    tcemu_progress progress; /* likewise never during another call; it cannot cancel */
    void *progress_context;
};

/* Fails only if it cannot start. An instruction that fails says so in its own status. */
tcemu_status stream_compare(struct card *card, struct comparison *comparisons, size_t count,
                            const struct stream_options *options, tcemu_error *error);

#endif
