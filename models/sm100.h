/* The instructions of the Blackwells that have tcgen05. */
#ifndef TCEMU_MODELS_SM100_H
#define TCEMU_MODELS_SM100_H

#include "blackwell.h"

/* tcgen05 takes its shape and formats from a descriptor, and m and n change no result. */
#define TCGEN05(a, b, d, kind, m, n, k, datapath)                                                  \
    ENTRY("tcgen05" SHAPE(m, n, k) kind "." #d "." #a "." #b, m, n, k,                             \
          UNIT(FORMATS(d, a, b), datapath(d)), XIE)
#define TCGEN05_MX(a, b, d)                                                                        \
    ENTRY("tcgen05.m128n8k32.mxf8f6f4.1x." #d "." #a "." #b ".ue8m0", 128, 8, 32,                  \
          UNIT(FORMATS(d, a, b), MXF8F6F4(d)), XIE)
#define TCGEN05_FP4(kind, scales, scale)                                                           \
    ENTRY("tcgen05.m128n8k64." #kind "." #scales ".f32.e2m1.e2m1." #scale, 128, 8, 64,             \
          UNIT(FORMATS(f32, e2m1, e2m1), FP4_GROUPS(scales, scale)), TCEMU_LITERATURE,             \
          "Xie et al., arXiv 2511.10909; sf-tensor/tcgen05 describes some corners differently")

#define B200_FP8 KHATTAK("a B200", 32)
#define AS_ITS_NEIGHBOURS TCEMU_INFERRED, "as the recorded pairs of FP8 formats"

/* clang-format off */
#define SM100_INSTRUCTIONS                                                                         \
    TCGEN05(f16, f16, f32, "", 128, 8, 16, HOPPER),                                                \
    TCGEN05(f16, f16, f16, "", 128, 8, 16, HOPPER),                                                \
    TCGEN05(bf16, bf16, f32, "", 128, 8, 16, HOPPER),                                              \
    TCGEN05(tf32, tf32, f32, "", 128, 8, 8, HOPPER_K8),                                            \
    EACH_F8F6F4_PAIR(TCGEN05, f32, ".f8f6f4", 128, 8, 32, BLACKWELL_FP8),                          \
    EACH_F8F6F4_PAIR(TCGEN05, f16, ".f8f6f4", 128, 8, 32, BLACKWELL_FP8),                          \
    TCGEN05_FP4(mxf4nvf4, 4x, ue4m3),                                                              \
    TCGEN05_FP4(mxf4, 2x, ue8m0),                                                                  \
    TCGEN05_FP4(mxf4nvf4, 2x, ue8m0),                                                              \
    TCGEN05_FP4(mxf4nvf4, 4x, ue8m0),                                                              \
    EACH_F8F6F4_PAIR(TCGEN05_MX, f32),                                                             \
    SHARED_BLACKWELL_INSTRUCTIONS(KHATTAK("a B200", 16)),                                          \
    /* CUDA compiles it to two k4 instructions. */                                                 \
    WMMA(tf32, f32, 16, 16, 8, HOPPER_K4, KHATTAK("a B200", 4)),                                   \
    MMA(e4m3, e4m3, f32, 16, 8, 32, FP8_AS_F16, B200_FP8),                                         \
    MMA(e5m2, e5m2, f32, 16, 8, 32, FP8_AS_F16, B200_FP8),                                         \
    MMA(e4m3, e5m2, f32, 16, 8, 32, FP8_AS_F16, AS_ITS_NEIGHBOURS),                                \
    MMA(e5m2, e4m3, f32, 16, 8, 32, FP8_AS_F16, AS_ITS_NEIGHBOURS),                                \
    MMA(e4m3, e4m3, f16, 16, 8, 32, FP8_AS_F16, B200_FP8),                                         \
    MMA(e5m2, e5m2, f16, 16, 8, 32, FP8_AS_F16, B200_FP8),                                         \
    MMA(e4m3, e5m2, f16, 16, 8, 32, FP8_AS_F16, AS_ITS_NEIGHBOURS),                                \
    MMA(e5m2, e4m3, f16, 16, 8, 32, FP8_AS_F16, AS_ITS_NEIGHBOURS),                                \
    EACH_FP8_PAIR(MMA, f32, 16, 8, 16, FP8_AS_F16_K16, SAME_CODE_AS_HOPPER),                       \
    EACH_FP8_PAIR(MMA, f16, 16, 8, 16, FP8_AS_F16_K16, SAME_CODE_AS_HOPPER)
/* clang-format on */

#endif
