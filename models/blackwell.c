#include "sm100.h"

static const tcemu_instruction instructions[] = {SM100_INSTRUCTIONS};

const tcemu_model_table tcemu_blackwell = {
    .model = {.name = "blackwell",
              .vendor = "NVIDIA",
              .cards = NAMES("B200", "B100", "GB200"),
              .targets = NAMES("sm_100", "sm_100a", "sm_100f")},
    .more_cards = NAMES("DRIVE P2021"),
    INSTRUCTIONS(instructions),
};
