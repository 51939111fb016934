#include "amd.h"

#define ROUNDING_DOWN RDNA(.term_rounding = TCEMU_DOWN, .c_reach = 24)
#define SIXTEEN_BIT ROUNDING_DOWN, .block_size = 4, .blocks_per_step = 4, .stage_size = 2
#define EIGHT_BIT                                                                                  \
    ROUNDING_DOWN, .block_size = 8, .blocks_per_step = 2, .stage_size = 4, .tag_invalid = true

#define R9700(count) ROCJITSU(count, "an R9700")

static const tcemu_instruction instructions[] = {
    WMMA(f32, "f16", f16, f16, SIXTEEN_BIT, R9700(160)),
    WMMA(f32, "bf16", bf16, bf16, SIXTEEN_BIT, R9700(96)),
    WMMA(f16, "f16", f16, f16, SIXTEEN_BIT, R9700(128)),
    WMMA(bf16, "bf16", bf16, bf16, SIXTEEN_BIT, R9700(128)),
    WMMA(f32, "fp8_fp8", e4m3, e4m3, EIGHT_BIT, R9700(32)),
    WMMA(f32, "bf8_bf8", e5m2, e5m2, EIGHT_BIT, R9700(32)),
    WMMA(f32, "fp8_bf8", e4m3, e5m2, EIGHT_BIT, R9700(128)),
    WMMA(f32, "bf8_fp8", e5m2, e4m3, EIGHT_BIT, R9700(128)),
    EACH_INT8_PAIR(WMMA_INTEGER, "iu8", 16, 16, 16, .block_size = 8),
    EACH_INT4_PAIR(WMMA_INTEGER, "iu4", 16, 16, 32, .block_size = 16),
    EACH_INT4_PAIR(WMMA_INTEGER, "iu4", 16, 16, 16, .block_size = 8),
};

const tcemu_model_table tcemu_rdna4 = {
    .model = {.name = "rdna4",
              .vendor = "AMD",
              .cards = NAMES("R9700", "RX 9060", "RX 9070", "RX 9070 XT"),
              .targets = NAMES("gfx1200", "gfx1201")},
    .more_cards = NAMES("R9600"),
    INSTRUCTIONS(instructions),
};
