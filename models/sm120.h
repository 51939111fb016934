/* The instructions of the Blackwells whose mma takes FP6, FP4 and scales. */
#ifndef TCEMU_MODELS_SM120_H
#define TCEMU_MODELS_SM120_H

#include "blackwell.h"

#define F8F6F4(a, b, d)                                                                            \
    ENTRY("mma.m16n8k32.f8f6f4." #d "." #a "." #b "." #d, 16, 8, 32,                               \
          UNIT(FORMATS(d, a, b), BLACKWELL_FP8(d)), XIE)
#define MX(a, b, ...)                                                                              \
    ENTRY("mma.m16n8k32.mxf8f6f4.1x.f32." #a "." #b ".f32.ue8m0", 16, 8, 32,                       \
          UNIT(FORMATS(f32, a, b), MXF8F6F4(f32)), __VA_ARGS__)
#define FP4(kind, scales, scale, ...)                                                              \
    ENTRY("mma.m16n8k64." #kind "." #scales ".f32.e2m1.e2m1.f32." #scale, 16, 8, 64,               \
          UNIT(FORMATS(f32, e2m1, e2m1), FP4_GROUPS(scales, scale)), __VA_ARGS__)

#define RTX_5070_TI(count) TENSOR_MIRROR(count, "an RTX 5070 Ti")

/* clang-format off */
#define SM120_INSTRUCTIONS                                                                         \
    SHARED_BLACKWELL_INSTRUCTIONS(SAME_DATAPATH),                                                  \
    WMMA(tf32, f32, 16, 16, 8, HOPPER_K4, SAME_DATAPATH),                                          \
    MMA(e4m3, e4m3, f32, 16, 8, 32, BLACKWELL_FP8, RTX_5070_TI("16,384")),                         \
    MMA(e5m2, e5m2, f32, 16, 8, 32, BLACKWELL_FP8, XIE),                                           \
    MMA(e4m3, e5m2, f32, 16, 8, 32, BLACKWELL_FP8, XIE),                                           \
    MMA(e5m2, e4m3, f32, 16, 8, 32, BLACKWELL_FP8, XIE),                                           \
    EACH_FP8_PAIR(MMA, f16, 16, 8, 32, BLACKWELL_FP8, XIE),                                        \
    EACH_FP8_PAIR(MMA, f32, 16, 8, 16, BLACKWELL_FP8_K16, XIE),                                    \
    EACH_FP8_PAIR(MMA, f16, 16, 8, 16, BLACKWELL_FP8_K16, XIE),                                    \
    EACH_F8F6F4_PAIR(F8F6F4, f32),                                                                 \
    EACH_F8F6F4_PAIR(F8F6F4, f16),                                                                 \
    FP4(mxf4nvf4, 4x, ue4m3, RTX_5070_TI("17,280")),                                               \
    FP4(mxf4, 2x, ue8m0, XIE),                                                                     \
    FP4(mxf4nvf4, 2x, ue8m0, XIE),                                                                 \
    FP4(mxf4nvf4, 4x, ue8m0, XIE),                                                                 \
    MX(e4m3, e4m3, RTX_5070_TI("17,024")),                                                         \
    MX(e4m3, e5m2, XIE),                                                                           \
    WITH_FP6_FP4(MX, e4m3, XIE),                                                                   \
    WITH_FP8_FP6_FP4(MX, e5m2, XIE),                                                               \
    MX(e3m2, e4m3, XIE),                                                                           \
    MX(e3m2, e5m2, XIE),                                                                           \
    MX(e3m2, e3m2, XIE),                                                                           \
    MX(e3m2, e2m3, RTX_5070_TI("17,024")),                                                         \
    MX(e3m2, e2m1, XIE),                                                                           \
    WITH_FP8_FP6_FP4(MX, e2m3, XIE),                                                               \
    WITH_FP8_FP6_FP4(MX, e2m1, XIE)
/* clang-format on */

#endif
