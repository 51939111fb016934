/* Jetson's Volta, which adds wmma on 8-bit integers. */
#define ASSUMED_SOURCE "no Xavier was recorded: taken to act as a V100, and on integers as an H100"
#include "integer.h"
#include "volta.h"

static const tcemu_instruction instructions[] = {VOLTA_INSTRUCTIONS,
                                                 INTEGERS_SINCE_XAVIER(AS_ON_HOPPER)};

const tcemu_model_table tcemu_xavier = {
    .model = {.name = "xavier",
              .vendor = "NVIDIA",
              .cards = NAMES("Jetson Xavier"),
              .targets = NAMES("sm_72"),
              .like = "volta"},
    .more_cards = NAMES("Xavier"),
    INSTRUCTIONS(instructions),
};
