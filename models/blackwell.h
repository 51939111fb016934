/* The instructions that both kinds of Blackwell share. */
#ifndef TCEMU_MODELS_BLACKWELL_H
#define TCEMU_MODELS_BLACKWELL_H

#include "integer.h"

/* The arguments are the evidence for wmma's square shapes. */
/* clang-format off */
#define SHARED_BLACKWELL_INSTRUCTIONS(...)                                                         \
    MMA(f16, f16, f32, 16, 8, 16, HOPPER, XIE),                                                    \
    MMA(f16, f16, f16, 16, 8, 16, HOPPER, XIE),                                                    \
    MMA(bf16, bf16, f32, 16, 8, 16, HOPPER, XIE),                                                  \
    MMA(tf32, tf32, f32, 16, 8, 8, HOPPER_K8, XIE),                                                \
    F64(mma, 8, 8, 4, XIE),                                                                        \
    MMA(f16, f16, f32, 16, 8, 8, HOPPER_K8, XIE),                                                  \
    MMA(f16, f16, f16, 16, 8, 8, HOPPER_K8, XIE),                                                  \
    MMA(bf16, bf16, f32, 16, 8, 8, HOPPER_K8, XIE),                                                \
    MMA(tf32, tf32, f32, 16, 8, 4, HOPPER_K4, XIE),                                                \
    F64(mma, 16, 8, 4, SAME_DATAPATH),                                                             \
    F64(mma, 16, 8, 8, SAME_DATAPATH),                                                             \
    F64(mma, 16, 8, 16, SAME_DATAPATH),                                                            \
    WMMA(f16, f32, 16, 16, 16, HOPPER, __VA_ARGS__),                                               \
    WMMA(f16, f16, 16, 16, 16, HOPPER, __VA_ARGS__),                                               \
    WMMA(bf16, f32, 16, 16, 16, HOPPER, __VA_ARGS__),                                              \
    F64(wmma, 8, 8, 4, SAME_DATAPATH),                                                             \
    WMMA_OBLONG(f16, f32, HOPPER, SAME_DATAPATH),                                                  \
    WMMA_OBLONG(f16, f16, HOPPER, SAME_DATAPATH),                                                  \
    WMMA_OBLONG(bf16, f32, HOPPER, SAME_DATAPATH),                                                 \
    F64_DIRECTED(mma, 8, 8, 4, AS_ON_HOPPER),                                                      \
    F64_DIRECTED(mma, 16, 8, 4, AS_ON_HOPPER),                                                     \
    F64_DIRECTED(mma, 16, 8, 8, AS_ON_HOPPER),                                                     \
    F64_DIRECTED(mma, 16, 8, 16, AS_ON_HOPPER),                                                    \
    F64_DIRECTED(wmma, 8, 8, 4, AS_ON_HOPPER),                                                     \
    M8N8K4_ROUTINES(SAME_CODE_AS_HOPPER),                                                          \
    INTEGERS_SINCE_AMPERE(AS_ON_HOPPER),                                                           \
    WMMA_MIXED(.widen_c = true, HOPPER, SAME_DATAPATH)
/* clang-format on */

#endif
