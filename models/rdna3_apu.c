/* The GPUs inside Ryzen processors: RDNA3's gfx1103, and RDNA3.5. */
#define ASSUMED_SOURCE "no such processor was recorded: taken to act as a W7900"
#include "rdna3.h"

static const tcemu_instruction instructions[] = {RDNA3_INSTRUCTIONS};

const tcemu_model_table tcemu_rdna3_apu = {
    .model = {.name = "rdna3-apu",
              .vendor = "AMD",
              .cards = NAMES("Radeon 780M", "Radeon 890M", "Radeon 8060S", "RDNA3.5"),
              .targets = NAMES("gfx1103", "gfx1150", "gfx1151", "gfx1152", "gfx1153"),
              .like = "rdna3"},
    .more_cards = NAMES("Radeon 740M", "Radeon 760M", "Radeon 820M", "Radeon 840M", "Radeon 860M",
                        "Radeon 880M", "Radeon 8040S", "Radeon 8050S"),
    INSTRUCTIONS(instructions),
};
