/* Seeded inputs that aim at the corners of a matrix instruction. */
#ifndef TCEMU_RECORD_CORNER_CASES_H
#define TCEMU_RECORD_CORNER_CASES_H

#include "record/card.h"

#include <stdint.h>

/* Cases cycle through the kinds in this order. */
enum case_kind {
    CASE_NORMAL,
    CASE_WIDE_RANGE,
    CASE_RANDOM_BITS,
    CASE_INF_AND_NAN,
    CASE_CANCELLATION,
    CASE_UNDERFLOW,
    CASE_OVERFLOW,
    CASE_SIGNED_ZEROS,
    CASE_LARGE_SUMS,
    CASE_ONE_LARGE_TERM,
    CASE_LARGEST_TERMS,
    CASE_EXPONENT_FLOOR,
    CASE_SUBNORMAL_C,
    CASE_TIES,
    CASE_KINDS
};

const char *case_kind_name(uint64_t case_number);

/* Fills the inputs with cases `first`, `first` + 1 and so on, one a tile. A case depends only on
 * the instruction, the seed, its number and the tile's shape. */
void cases_fill(const struct card_tiles *tiles, const struct card_instruction *instruction,
                uint64_t seed, uint64_t first);

#endif
