/* The shape of a model's table. Of the entries that fit a request, the first one wins, so each
 * table begins with the instructions that the vendor's GEMMs use. */
#ifndef TCEMU_MODELS_TABLES_H
#define TCEMU_MODELS_TABLES_H

#include "base/error.h"
#include "unit/unit.h"

#include <tcemu/model.h>

typedef struct tcemu_model_table {
    tcemu_model model; /* First, so that a model's address is its table's. */
    /* Names that are accepted but not listed, or NULL. Like a listed card, each is looked for among
     * the words of a device's name, so it need only be enough to tell the architecture. */
    const char *const *more_cards;
    const tcemu_instruction *instructions;
    size_t count;
} tcemu_model_table;

/* Ends with NULL. */
extern const tcemu_model_table *const tcemu_model_tables[];

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define UNIT(...) (&(const tcemu_unit){__VA_ARGS__})
#define INSTRUCTIONS(array) .instructions = (array), .count = TCEMU_COUNT(array)

/* A table that borrows another's entries cannot borrow their evidence. Its file defines
 * ASSUMED_SOURCE before it includes them. */
#ifdef ASSUMED_SOURCE
#define EVIDENCE(...) TCEMU_ASSUMED, ASSUMED_SOURCE
#else
#define EVIDENCE(...) __VA_ARGS__
#endif

/* An instruction of shape M x N x K. Its last arguments are its evidence and its source. */
#define ENTRY(text, M, N, K, datapath, ...)                                                        \
    {                                                                                              \
        .name = text, .unit = datapath, .m = M, .n = N, .k = K, EVIDENCE(__VA_ARGS__)              \
    }

/* Formats as instruction names spell them. */
#define FORMAT_f64 TCEMU_F64
#define FORMAT_f32 TCEMU_F32
#define FORMAT_tf32 TCEMU_TF32
#define FORMAT_bf16 TCEMU_BF16
#define FORMAT_f16 TCEMU_F16
#define FORMAT_e4m3 TCEMU_E4M3
#define FORMAT_e5m2 TCEMU_E5M2
#define FORMAT_e4m3fnuz TCEMU_E4M3FNUZ
#define FORMAT_e5m2fnuz TCEMU_E5M2FNUZ
#define FORMAT_e2m3 TCEMU_E2M3
#define FORMAT_e3m2 TCEMU_E3M2
#define FORMAT_e2m1 TCEMU_E2M1
#define FORMAT_ue8m0 TCEMU_UE8M0
#define FORMAT_ue4m3 TCEMU_UE4M3
#define FORMAT_s32 TCEMU_S32
#define FORMAT_s8 TCEMU_S8
#define FORMAT_u8 TCEMU_U8
#define FORMAT_s4 TCEMU_S4
#define FORMAT_u4 TCEMU_U4
#define FORMAT_b1 TCEMU_B1

#define FORMATS(d, a, b) .accumulator = FORMAT_##d, .a_format = FORMAT_##a, .b_format = FORMAT_##b

/* A unit that aligns nothing, and rounds as IEEE 754 does by default. The adder's parameters are
 * there for whoever sets summation=fused. */
#define IEEE_SUM(how)                                                                              \
    .summation = TCEMU_SUM_##how, .fraction_bits = 23, .term_rounding = TCEMU_TOWARD_ZERO,         \
    .exponent_floor = TCEMU_NO_FLOOR, .carry_bits = TCEMU_UNLIMITED
#define IEEE_UNIT(how, products) IEEE_SUM(how), .block_size = (products), .blocks_per_step = 1

/* Calls X(a, b, ...) for every pair of these formats. */
#define LIKE_INT8_PAIRS(X, ...) X(s8, s8, __VA_ARGS__), X(u8, u8, __VA_ARGS__)
#define LIKE_INT4_PAIRS(X, ...) X(s4, s4, __VA_ARGS__), X(u4, u4, __VA_ARGS__)
#define EACH_INT8_PAIR(X, ...)                                                                     \
    LIKE_INT8_PAIRS(X, __VA_ARGS__), X(s8, u8, __VA_ARGS__), X(u8, s8, __VA_ARGS__)
#define EACH_INT4_PAIR(X, ...)                                                                     \
    LIKE_INT4_PAIRS(X, __VA_ARGS__), X(s4, u4, __VA_ARGS__), X(u4, s4, __VA_ARGS__)
#define EACH_FP8_PAIR(X, ...)                                                                      \
    X(e4m3, e4m3, __VA_ARGS__), X(e5m2, e5m2, __VA_ARGS__), X(e4m3, e5m2, __VA_ARGS__),            \
        X(e5m2, e4m3, __VA_ARGS__)
#define WITH_FP6_FP4(X, a, ...)                                                                    \
    X(a, e3m2, __VA_ARGS__), X(a, e2m3, __VA_ARGS__), X(a, e2m1, __VA_ARGS__)
#define WITH_FP8_FP6_FP4(X, a, ...)                                                                \
    X(a, e4m3, __VA_ARGS__), X(a, e5m2, __VA_ARGS__), WITH_FP6_FP4(X, a, __VA_ARGS__)
#define EACH_F8F6F4_PAIR(X, ...)                                                                   \
    WITH_FP8_FP6_FP4(X, e4m3, __VA_ARGS__), WITH_FP8_FP6_FP4(X, e5m2, __VA_ARGS__),                \
        WITH_FP8_FP6_FP4(X, e3m2, __VA_ARGS__), WITH_FP8_FP6_FP4(X, e2m3, __VA_ARGS__),            \
        WITH_FP8_FP6_FP4(X, e2m1, __VA_ARGS__)

#endif
