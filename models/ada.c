#include "ampere.h"

#define RECORDED KHATTAK("an RTX 1000 Ada", 32)

static const tcemu_instruction instructions[] = {
    AMPERE_INSTRUCTIONS("an RTX 1000 Ada", WITHOUT_A100_RESULTS),
    MMA(e4m3, e4m3, f32, 16, 8, 32, ADA_FP8, RECORDED),
    MMA(e5m2, e5m2, f32, 16, 8, 32, ADA_FP8, RECORDED),
    MMA(e4m3, e5m2, f32, 16, 8, 32, ADA_FP8, XIE),
    MMA(e5m2, e4m3, f32, 16, 8, 32, ADA_FP8, XIE),
    MMA(e4m3, e4m3, f16, 16, 8, 32, ADA_FP8, RECORDED),
    MMA(e5m2, e5m2, f16, 16, 8, 32, ADA_FP8, RECORDED),
    MMA(e4m3, e5m2, f16, 16, 8, 32, ADA_FP8, XIE),
    MMA(e5m2, e4m3, f16, 16, 8, 32, ADA_FP8, XIE),
    EACH_FP8_PAIR(MMA, f32, 16, 8, 16, ADA_FP8, XIE),
    EACH_FP8_PAIR(MMA, f16, 16, 8, 16, ADA_FP8, XIE),
};

const tcemu_model_table tcemu_ada = {
    .model = {.name = "ada",
              .vendor = "NVIDIA",
              .cards = NAMES("L4", "L40", "L40S", "RTX 4060", "RTX 4070", "RTX 4080", "RTX 4090",
                             "RTX 1000 Ada", "RTX 6000 Ada"),
              .targets = NAMES("sm_89")},
    .more_cards = NAMES("Ada", "L2", "L20", "L40G", "RTX 3050 A", "RTX 4050", "RTX 2000 Ada",
                        "RTX 3000 Ada", "RTX 4000 Ada", "RTX 5000 Ada", "RTX 5880"),
    INSTRUCTIONS(instructions),
};
