/* DGX Spark's Blackwell. CUDA compiles each instruction to the same operations as for sm_120. */
#define ASSUMED_SOURCE "no GB10 was recorded: taken to act as an RTX 5070 Ti"
#include "sm120.h"

static const tcemu_instruction instructions[] = {SM120_INSTRUCTIONS};

const tcemu_model_table tcemu_spark = {
    .model = {.name = "spark",
              .vendor = "NVIDIA",
              .cards = NAMES("GB10", "DGX Spark"),
              .targets = NAMES("sm_121", "sm_121a", "sm_121f"),
              .like = "rtx-blackwell"},
    INSTRUCTIONS(instructions),
};
