#include "volta.h"

static const tcemu_instruction instructions[] = {VOLTA_INSTRUCTIONS};

const tcemu_model_table tcemu_volta = {
    .model = {.name = "volta",
              .vendor = "NVIDIA",
              .cards = NAMES("V100", "V100S", "Titan V", "GV100"),
              .targets = NAMES("sm_70")},
    .more_cards = NAMES("Tesla PG500", "Tesla PG503", "CMP 100-200", "CMP 100-210"),
    INSTRUCTIONS(instructions),
};
