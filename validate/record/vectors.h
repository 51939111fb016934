/* Test vectors: single dot products from the recorder's cases, with a unit's emulated results. */
#ifndef TCEMU_RECORD_VECTORS_H
#define TCEMU_RECORD_VECTORS_H

#include "record/corner_cases.h"

#include <tcemu/card.h>

enum {
    VECTORS_DEFAULT_COUNT = 100000
};

/* An endless sequence of vectors. Each depends only on these and on its number. */
struct vector_series {
    const tcemu_choice *choice;
    struct card_instruction instruction;
    uint64_t seed;
    enum case_kind kinds[CASE_KINDS]; /* The vectors cycle through them. */
    size_t kind_count;
};

/* `k` is the number of products, or 0 for the instruction's. `kinds` has a bit for each kind that
 * is wanted, or is 0 for all that suit the unit. The choice must outlast the series. */
tcemu_status vectors_start(struct vector_series *series, const tcemu_choice *choice, int k,
                           unsigned kinds, uint64_t seed, tcemu_error *error);

static inline enum case_kind vectors_kind(const struct vector_series *series, uint64_t number)
{
    return series->kinds[number % series->kind_count];
}

/* Fills tiles of one result each with vectors `first`, `first` + 1 and so on. */
tcemu_status vectors_fill(const struct vector_series *series, uint64_t first,
                          const struct card_tiles *vectors, tcemu_error *error);

#endif
