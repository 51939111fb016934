#include "rdna3.h"

static const tcemu_instruction instructions[] = {RDNA3_INSTRUCTIONS};

const tcemu_model_table tcemu_rdna3 = {
    .model = {.name = "rdna3",
              .vendor = "AMD",
              .cards = NAMES("W7800", "W7900", "RX 7600", "RX 7700", "RX 7800", "RX 7900",
                             "RX 7900 XT", "RX 7900 XTX"),
              .targets = NAMES("gfx1100", "gfx1101", "gfx1102")},
    .more_cards =
        NAMES("W7400", "W7500", "W7600", "W7700", "V710", "RX 7300", "RX 7400", "RX 7650"),
    INSTRUCTIONS(instructions),
};
