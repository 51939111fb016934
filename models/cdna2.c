#include "amd.h"

#define FLUSHING_TREE                                                                              \
    CDNA(.summation = TCEMU_SUM_PAIRWISE, .flush_inputs = true, .flush_outputs = true)
#define FOURS(k) FLUSHING_TREE, BLOCKS_OF_AT_MOST(4, k)
#define PAIRS(k) FLUSHING_TREE, BLOCKS_OF_AT_MOST(2, k)

static const tcemu_instruction instructions[] = {
    CDNA1_F16(FOURS),
    MFMA_F32(32, 32, 8, "bf16_1k", bf16, FOURS, XIE),
    MFMA_F32(16, 16, 16, "bf16_1k", bf16, FOURS, XIE),
    MFMA_F32(32, 32, 4, "bf16_1k", bf16, FOURS, XIE),
    MFMA_F32(16, 16, 4, "bf16_1k", bf16, FOURS, XIE),
    MFMA_F32(4, 4, 4, "bf16_1k", bf16, FOURS, XIE),
    CDNA1_OTHERS(PAIRS),
    MFMA_F64(16, 16, 4, "f64"),
    MFMA_F64(4, 4, 4, "f64"),
};

const tcemu_model_table tcemu_cdna2 = {
    .model = {.name = "cdna2",
              .vendor = "AMD",
              .cards = NAMES("MI200", "MI210", "MI250", "MI250X"),
              .targets = NAMES("gfx90a")},
    INSTRUCTIONS(instructions),
};
