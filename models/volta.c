#include "nvidia.h"

static const tcemu_instruction instructions[] = {
    WMMA(f16, f32, 16, 16, 16, VOLTA, KHATTAK("a V100", 4)),
    WMMA(f16, f16, 16, 16, 16, VOLTA, KHATTAK("a V100", 4)),
    MMA(f16, f16, f32, 8, 8, 4, VOLTA, XIE),
    MMA(f16, f16, f16, 8, 8, 4, VOLTA, XIE),
    MIXED(mma, f32, f16, .widen_c = false, 8, 8, 4, VOLTA, XIE),
    WMMA_OBLONG(f16, f32, VOLTA, SAME_DATAPATH),
    WMMA_OBLONG(f16, f16, VOLTA, SAME_DATAPATH),
    WMMA_MIXED(.widen_c = false, VOLTA, SAME_DATAPATH),
};

const tcemu_model_table tcemu_volta = {
    .model = {.name = "volta",
              .vendor = "NVIDIA",
              .cards = NAMES("V100", "V100S", "Titan V", "GV100"),
              .targets = NAMES("sm_70")},
    INSTRUCTIONS(instructions),
};
