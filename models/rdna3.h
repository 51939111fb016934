/* RDNA3's instructions, which RDNA3.5 keeps. */
#ifndef TCEMU_MODELS_RDNA3_H
#define TCEMU_MODELS_RDNA3_H

#include "amd.h"

#define PAIRS                                                                                      \
    RDNA(.block_size = 2, .blocks_per_step = 8, .stage_size = 1,                                   \
         .term_rounding = TCEMU_TOWARD_ZERO, .join_rounding = TCEMU_JOIN_ONES_COMPLEMENT)
/* Subnormals are kept in f16 alone. */
#define F16_INTO_F32 PAIRS, .flush_c = true, .flush_outputs = true
#define FLUSHING PAIRS, .flush_inputs = true, .flush_outputs = true

#define W7900(count) ROCJITSU(count, "a W7900")

/* clang-format off */
#define RDNA3_INSTRUCTIONS                                                                         \
    WMMA(f32, "f16", f16, f16, F16_INTO_F32, W7900(160)),                                          \
    WMMA(f32, "bf16", bf16, bf16, FLUSHING, W7900(144)),                                           \
    WMMA(f16, "f16", f16, f16, PAIRS, W7900(157)),                                                 \
    WMMA(bf16, "bf16", bf16, bf16, FLUSHING, W7900(128)),                                          \
    EACH_INT8_PAIR(WMMA_INTEGER, "iu8", 16, 16, 16, .block_size = 2),                              \
    EACH_INT4_PAIR(WMMA_INTEGER, "iu4", 16, 16, 16, .block_size = 4)
/* clang-format on */

#endif
