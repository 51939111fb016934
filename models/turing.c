#include "integer.h"

#define FASI                                                                                       \
    TCEMU_LITERATURE, "Fasi, Higham, Mikaitis and Pranesh, PeerJ CS 2021, on a T4; the block "     \
                      "size is that of mma.m16n8k8"

static const tcemu_instruction instructions[] = {
    MMA(f16, f16, f32, 16, 8, 8, TURING, TENSOR_MIRROR("17,664", "an RTX 2060")),
    MMA(f16, f16, f16, 16, 8, 8, TURING, TENSOR_MIRROR("17,536", "an RTX 2060")),
    MMA(f16, f16, f32, 8, 8, 4, VOLTA, TENSOR_MIRROR("8,832", "an RTX 2060")),
    MMA(f16, f16, f16, 8, 8, 4, VOLTA, MIRROR_DIGESTS("262,720", "an RTX 2060")),
    MIXED(mma, f32, f16, .widen_c = false, 8, 8, 4, VOLTA,
          MIRROR_DIGESTS("262,720", "an RTX 2060")),
    WMMA(f16, f32, 16, 16, 16, TURING, FASI),
    WMMA(f16, f16, 16, 16, 16, TURING, FASI),
    WMMA_OBLONG(f16, f32, TURING, SAME_DATAPATH),
    WMMA_OBLONG(f16, f16, TURING, SAME_DATAPATH),
    WMMA_MIXED(.widen_c = true, TURING, SAME_DATAPATH),
    INTEGERS_SINCE_TURING(AS_ON_HOPPER),
};

const tcemu_model_table tcemu_turing = {
    .model = {.name = "turing",
              .vendor = "NVIDIA",
              .cards =
                  NAMES("T4", "RTX 2060", "RTX 2070", "RTX 2080", "Titan RTX", "Quadro RTX 8000"),
              .targets = NAMES("sm_75")},
    .more_cards =
        NAMES("T4G", "Tesla T10", "RTX T10", "RTX T10x", "Tesla T40", "Quadro RTX 3000",
              "Quadro RTX 4000", "Quadro RTX 5000", "Quadro RTX 6000", "GRID RTX 6000", "RTX 8000",
              "CMP 40HX", "CMP 50HX", "Matrox D-Series D2450", "Matrox D-Series D2480"),
    INSTRUCTIONS(instructions),
};
