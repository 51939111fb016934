#include "ampere.h"

static const tcemu_instruction instructions[] = {AMPERE_INSTRUCTIONS("an A100", WITH_A100_RESULTS)};

const tcemu_model_table tcemu_ampere = {
    .model = {.name = "ampere",
              .vendor = "NVIDIA",
              .cards = NAMES("A100", "A800", "A30", "A2", "A10", "A10G", "A40", "RTX A6000",
                             "RTX 3060", "RTX 3070", "RTX 3080", "RTX 3090"),
              .targets = NAMES("sm_80", "sm_86")},
    .more_cards =
        NAMES("A10M", "A16", "A30X", "AX800", "PG506", "PG509", "RTX A400", "RTX A500", "RTX A1000",
              "A2000", "A3000", "A4000", "A4500", "A5000", "A5500", "A6000", "RTX A2000",
              "RTX A3000", "RTX A4000", "RTX A4500", "RTX A5000", "RTX A5500", "RTX 2050",
              "RTX 3050", "MX570", "CMP 70HX", "CMP 90HX", "CMP 170HX"),
    INSTRUCTIONS(instructions),
};
