/* It lacks tcgen05's integer kind and adds FP4 forms of k = 96, and neither is modelled. CUDA
 * compiles the rest to the same kinds of operation as for sm_100. */
#define ASSUMED_SOURCE "no B300 was recorded: taken to act as a B200"
#include "sm100.h"

static const tcemu_instruction instructions[] = {SM100_INSTRUCTIONS};

const tcemu_model_table tcemu_blackwell_ultra = {
    .model = {.name = "blackwell-ultra",
              .vendor = "NVIDIA",
              .cards = NAMES("B300", "GB300"),
              .targets = NAMES("sm_103", "sm_103a", "sm_103f"),
              .like = "blackwell"},
    INSTRUCTIONS(instructions),
};
