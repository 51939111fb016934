#include "sm120.h"

static const tcemu_instruction instructions[] = {SM120_INSTRUCTIONS};

const tcemu_model_table tcemu_rtx_blackwell = {
    .model = {.name = "rtx-blackwell",
              .vendor = "NVIDIA",
              .cards = NAMES("RTX 5060", "RTX 5070", "RTX 5070 Ti", "RTX 5080", "RTX 5090",
                             "RTX PRO 6000"),
              .targets = NAMES("sm_120", "sm_120a", "sm_120f")},
    .more_cards = NAMES("RTX 5050", "RTX 6000D", "RTX PRO 500", "RTX PRO 1000", "RTX PRO 2000",
                        "RTX PRO 3000", "RTX PRO 4000", "RTX PRO 4500", "RTX PRO 5000"),
    INSTRUCTIONS(instructions),
};
