/* Jetson's Blackwell, which CUDA 12 calls sm_101. CUDA compiles each instruction to the same
 * operations as for sm_100. */
#define ASSUMED_SOURCE "no Thor was recorded: taken to act as a B200"
#include "sm100.h"

static const tcemu_instruction instructions[] = {SM100_INSTRUCTIONS};

const tcemu_model_table tcemu_thor = {
    .model = {.name = "thor",
              .vendor = "NVIDIA",
              .cards = NAMES("Jetson Thor"),
              .targets = NAMES("sm_110", "sm_110a", "sm_110f"),
              .like = "blackwell"},
    .more_cards = NAMES("Thor", "Jetson T4000", "Jetson T5000", "sm_101"),
    INSTRUCTIONS(instructions),
};
