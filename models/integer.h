/* NVIDIA's integer and one-bit instructions. Each adds c and all of its products exactly, and then
 * wraps, or under `satfinite` clamps. */
#ifndef TCEMU_MODELS_INTEGER_H
#define TCEMU_MODELS_INTEGER_H

#include "nvidia.h"

#define INTEGER_UNIT(a, b, k, ...) UNIT(FORMATS(s32, a, b), IEEE_UNIT(INTEGER, k), __VA_ARGS__)

/* `c` is C's type as the name spells it: wgmma accumulates in place, and has none. */
#define WRAP_AND_CLAMP(a, b, family, c, sparse, m, n, k, ...)                                      \
    ENTRY(family SHAPE(m, n, k) ".s32." #a "." #b c, m, n, k,                                      \
          INTEGER_UNIT(a, b, k, .sparsity = (sparse)), __VA_ARGS__),                               \
        ENTRY(                                                                                     \
            family SHAPE(m, n, k) ".satfinite.s32." #a "." #b c, m, n, k,                          \
            INTEGER_UNIT(a, b, k, .sparsity = (sparse), .carry_overflow = TCEMU_CARRY_SATURATES),  \
            __VA_ARGS__)
#define SPARSITY_INT8 TCEMU_SPARSE_2_OF_4
#define SPARSITY_INT4 TCEMU_SPARSE_4_OF_8

/* Each takes INT8 or INT4, then m, n and k, and last the evidence. */
#define INTEGER_MMA(width, ...)                                                                    \
    EACH_##width##_PAIR(WRAP_AND_CLAMP, "mma", ".s32", TCEMU_DENSE, __VA_ARGS__)
#define INTEGER_MMA_SP(width, ...)                                                                 \
    EACH_##width##_PAIR(WRAP_AND_CLAMP, "mma.sp", ".s32", SPARSITY_##width, __VA_ARGS__)
#define INTEGER_WGMMA(width, ...)                                                                  \
    EACH_##width##_PAIR(WRAP_AND_CLAMP, "wgmma", "", TCEMU_DENSE, __VA_ARGS__)
#define INTEGER_WGMMA_SP(width, ...)                                                               \
    EACH_##width##_PAIR(WRAP_AND_CLAMP, "wgmma.sp", "", SPARSITY_##width, __VA_ARGS__)
#define INTEGER_WMMA(width, ...)                                                                   \
    LIKE_##width##_PAIRS(WRAP_AND_CLAMP, "wmma", ".s32", TCEMU_DENSE, __VA_ARGS__)

/* Counting the ones among a AND b is multiplying. */
#define PRODUCT_and TCEMU_PRODUCT_MULTIPLY
#define PRODUCT_xor TCEMU_PRODUCT_XOR
#define ONE_BIT(family, c, operation, m, n, k, ...)                                                \
    ENTRY(family SHAPE(m, n, k) "." #operation ".s32.b1.b1" c, m, n, k,                            \
          INTEGER_UNIT(b1, b1, k, .product = PRODUCT_##operation), __VA_ARGS__)
#define AND_AND_XOR(family, ...)                                                                   \
    ONE_BIT(family, ".s32", and, __VA_ARGS__), ONE_BIT(family, ".s32", xor, __VA_ARGS__)

/* clang-format off */
#define INTEGERS_SINCE_XAVIER(...)                                                                 \
    INTEGER_WMMA(INT8, 16, 16, 16, __VA_ARGS__),                                                   \
    INTEGER_WMMA(INT8, 32, 8, 16, __VA_ARGS__),                                                    \
    INTEGER_WMMA(INT8, 8, 32, 16, __VA_ARGS__)
#define INTEGERS_SINCE_TURING(...)                                                                 \
    INTEGER_MMA(INT8, 8, 8, 16, __VA_ARGS__),                                                      \
    INTEGERS_SINCE_XAVIER(__VA_ARGS__),                                                            \
    INTEGER_MMA(INT4, 8, 8, 32, __VA_ARGS__),                                                      \
    INTEGER_WMMA(INT4, 8, 8, 32, __VA_ARGS__),                                                     \
    ONE_BIT("mma", ".s32", xor, 8, 8, 128, __VA_ARGS__),                                           \
    ONE_BIT("wmma", ".s32", xor, 8, 8, 128, __VA_ARGS__)
#define INTEGERS_SINCE_AMPERE(...)                                                                 \
    INTEGER_MMA(INT8, 16, 8, 32, __VA_ARGS__),                                                     \
    INTEGER_MMA(INT8, 16, 8, 16, __VA_ARGS__),                                                     \
    INTEGER_MMA(INT4, 16, 8, 64, __VA_ARGS__),                                                     \
    INTEGER_MMA(INT4, 16, 8, 32, __VA_ARGS__),                                                     \
    AND_AND_XOR("mma", 16, 8, 256, __VA_ARGS__),                                                   \
    AND_AND_XOR("mma", 16, 8, 128, __VA_ARGS__),                                                   \
    ONE_BIT("mma", ".s32", and, 8, 8, 128, __VA_ARGS__),                                           \
    ONE_BIT("wmma", ".s32", and, 8, 8, 128, __VA_ARGS__),                                          \
    INTEGERS_SINCE_TURING(__VA_ARGS__),                                                            \
    INTEGER_MMA_SP(INT8, 16, 8, 64, __VA_ARGS__),                                                  \
    INTEGER_MMA_SP(INT8, 16, 8, 32, __VA_ARGS__),                                                  \
    INTEGER_MMA_SP(INT4, 16, 8, 128, __VA_ARGS__),                                                 \
    INTEGER_MMA_SP(INT4, 16, 8, 64, __VA_ARGS__)
/* clang-format on */

#endif
