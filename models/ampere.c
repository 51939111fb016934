#include "ampere.h"

static const tcemu_instruction instructions[] = {AMPERE_INSTRUCTIONS("an A100")};

const tcemu_model_table tcemu_ampere = {
    .model = {.name = "ampere",
              .vendor = "NVIDIA",
              .cards = NAMES("A100", "A800", "A30", "A2", "A10", "A10G", "A40", "RTX A6000",
                             "RTX 3060", "RTX 3070", "RTX 3080", "RTX 3090"),
              .targets = NAMES("sm_80", "sm_86")},
    INSTRUCTIONS(instructions),
};
