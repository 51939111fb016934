/* Jetson's Ampere. CUDA compiles each instruction to the same operations as for sm_86. */
#define ASSUMED_SOURCE "no Orin was recorded: taken to act as an A100"
#include "ampere.h"

static const tcemu_instruction instructions[] = {AMPERE_INSTRUCTIONS("", WITHOUT_A100_RESULTS)};

const tcemu_model_table tcemu_orin = {
    .model = {.name = "orin",
              .vendor = "NVIDIA",
              .cards = NAMES("Jetson Orin"),
              .targets = NAMES("sm_87"),
              .like = "ampere"},
    .more_cards = NAMES("Orin"),
    INSTRUCTIONS(instructions),
};
