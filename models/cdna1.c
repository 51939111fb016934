#include "amd.h"

#define EXACT_SUMS CDNA(.summation = TCEMU_SUM_EXACT, .unsigned_zero = true)
#define EXACT_FOURS(k) EXACT_SUMS, BLOCKS_OF_AT_MOST(4, k)
#define EXACT_PAIRS(k) EXACT_SUMS, BLOCKS_OF_AT_MOST(2, k)

static const tcemu_instruction instructions[] = {CDNA1_F16(EXACT_FOURS), CDNA1_OTHERS(EXACT_PAIRS)};

const tcemu_model_table tcemu_cdna1 = {
    .model = {.name = "cdna1",
              .vendor = "AMD",
              .cards = NAMES("MI100"),
              .targets = NAMES("gfx908")},
    INSTRUCTIONS(instructions),
};
