/* The instructions that Ampere and Ada share. */
#ifndef TCEMU_MODELS_AMPERE_H
#define TCEMU_MODELS_AMPERE_H

#include "integer.h"

#define AMPERE_SPARSE(d) FUSED(d, .block_size = 16, TURING_ADDER(d)), TWO_OF_FOUR
#define AMPERE_SPARSE_TF32(d) TURING(d), ONE_OF_TWO
#define DENSE_RULE TCEMU_INFERRED, "the dense rule on the stored products, as recorded on an H100"

/* Only an A100 has run the mma forms. A table passes one of these two, to say whether those results
 * speak for it, or else which evidence does. */
#define WITH_A100_RESULTS(count, otherwise) MIRROR_DIGESTS(count, "an A100")
#define WITHOUT_A100_RESULTS(count, otherwise) otherwise

/* `card` is the one that ran the wmma forms. */
/* clang-format off */
#define AMPERE_INSTRUCTIONS(card, A100_OR)                                                         \
    MMA(f16, f16, f32, 16, 8, 16, TURING, A100_OR("1,051,392", XIE)),                              \
    MMA(f16, f16, f16, 16, 8, 16, TURING, A100_OR("1,062,144", XIE)),                              \
    MMA(bf16, bf16, f32, 16, 8, 16, TURING, A100_OR("655,360", XIE)),                              \
    MMA(tf32, tf32, f32, 16, 8, 8, AMPERE_TF32, A100_OR("655,360", XIE)),                          \
    F64(mma, 8, 8, 4, XIE),                                                                        \
    MMA(f16, f16, f32, 16, 8, 8, TURING, A100_OR("658,176", XIE)),                                 \
    MMA(f16, f16, f16, 16, 8, 8, TURING, A100_OR("668,928", XIE)),                                 \
    MMA(bf16, bf16, f32, 16, 8, 8, TURING, A100_OR("655,360", XIE)),                               \
    MMA(tf32, tf32, f32, 16, 8, 4, AMPERE_TF32, A100_OR("655,360", XIE)),                          \
    WMMA(f16, f32, 16, 16, 16, TURING, KHATTAK(card, 8)),                                          \
    WMMA(f16, f16, 16, 16, 16, TURING, KHATTAK(card, 8)),                                          \
    WMMA(bf16, f32, 16, 16, 16, TURING, KHATTAK(card, 8)),                                         \
    WMMA(tf32, f32, 16, 16, 8, AMPERE_TF32, KHATTAK(card, 4)),                                     \
    F64(wmma, 8, 8, 4, SAME_DATAPATH),                                                             \
    WMMA_OBLONG(f16, f32, TURING, SAME_DATAPATH),                                                  \
    WMMA_OBLONG(f16, f16, TURING, SAME_DATAPATH),                                                  \
    WMMA_OBLONG(bf16, f32, TURING, SAME_DATAPATH),                                                 \
    F64_DIRECTED(mma, 8, 8, 4, AS_ON_HOPPER),                                                      \
    F64_DIRECTED(wmma, 8, 8, 4, AS_ON_HOPPER),                                                     \
    M8N8K4_ROUTINE(f32, f32, A100_OR("262,848", SAME_CODE_AS_HOPPER)),                             \
    M8N8K4_ROUTINE(f32, f16, A100_OR("262,784", SAME_CODE_AS_HOPPER)),                             \
    M8N8K4_ROUTINE(f16, f16, A100_OR("262,784", SAME_CODE_AS_HOPPER)),                             \
    INTEGERS_SINCE_AMPERE(AS_ON_HOPPER),                                                           \
    MMA_SP(f16, f16, f32, 16, 8, 32, AMPERE_SPARSE, DENSE_RULE),                                   \
    MMA_SP(f16, f16, f16, 16, 8, 32, AMPERE_SPARSE, DENSE_RULE),                                   \
    MMA_SP(bf16, bf16, f32, 16, 8, 32, AMPERE_SPARSE, DENSE_RULE),                                 \
    MMA_SP(f16, f16, f32, 16, 8, 16, AMPERE_SPARSE, DENSE_RULE),                                   \
    MMA_SP(f16, f16, f16, 16, 8, 16, AMPERE_SPARSE, DENSE_RULE),                                   \
    MMA_SP(bf16, bf16, f32, 16, 8, 16, AMPERE_SPARSE, DENSE_RULE),                                 \
    MMA_SP(tf32, tf32, f32, 16, 8, 16, AMPERE_SPARSE_TF32, DENSE_RULE),                            \
    MMA_SP(tf32, tf32, f32, 16, 8, 8, AMPERE_SPARSE_TF32, DENSE_RULE),                             \
    WMMA_MIXED(.widen_c = true, TURING, SAME_DATAPATH)
/* clang-format on */

#endif
