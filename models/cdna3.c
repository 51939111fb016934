#include "amd.h"

#define STAGED                                                                                     \
    CDNA(.summation = TCEMU_SUM_STAGED, .sum_guard_bits = 8, .normalized_bits = 31,                \
         .product_overflow = true, .signed_underflow = true)
#define EIGHTS(k) STAGED, BLOCKS_OF_AT_MOST(8, k)
#define FOURS(k) STAGED, BLOCKS_OF_AT_MOST(4, k)
#define EVEN_AND_ODD(k)                                                                            \
    STAGED, BLOCKS_OF_AT_MOST(16, k), .stage_size = 8, .stage_alternates = true, .c_reach = 25

#define MI300X(count) ROCJITSU(count, "an MI300X")

#define SIXTEEN_BIT(a)                                                                             \
    MFMA_F32(32, 32, 8, "_" #a, a, EIGHTS, MI300X(10)),                                            \
        MFMA_F32(16, 16, 16, "_" #a, a, EIGHTS, MI300X(10)),                                       \
        MFMA_F32(32, 32, 4, "_2b_" #a, a, EIGHTS, MI300X(10)),                                     \
        MFMA_F32(16, 16, 4, "_4b_" #a, a, EIGHTS, MI300X(10)),                                     \
        MFMA_F32(4, 4, 4, "_16b_" #a, a, EIGHTS, MI300X(10))
#define EIGHT_BIT(tail, a, b, count)                                                               \
    MFMA(f32, 32, 32, 16, tail, f32, a, b, EVEN_AND_ODD, MI300X(count)),                           \
        MFMA(f32, 16, 16, 32, tail, f32, a, b, EVEN_AND_ODD, MI300X(count))

static const tcemu_instruction instructions[] = {
    SIXTEEN_BIT(f16),
    SIXTEEN_BIT(bf16),
    MFMA_F32(32, 32, 4, "_xf32", tf32, FOURS, MI300X(10)),
    MFMA_F32(16, 16, 8, "_xf32", tf32, FOURS, MI300X(10)),
    EIGHT_BIT("_fp8_fp8", e4m3fnuz, e4m3fnuz, 10),
    EIGHT_BIT("_bf8_bf8", e5m2fnuz, e5m2fnuz, 12),
    EIGHT_BIT("_fp8_bf8", e4m3fnuz, e5m2fnuz, 10),
    EIGHT_BIT("_bf8_fp8", e5m2fnuz, e4m3fnuz, 10),
    MFMA_F32(32, 32, 2, "_f32", f32, FMA_CHAIN, XIE),
    MFMA_F32(16, 16, 4, "_f32", f32, FMA_CHAIN, XIE),
    MFMA_F32(32, 32, 1, "_2b_f32", f32, FMA_CHAIN, XIE),
    MFMA_F32(16, 16, 1, "_4b_f32", f32, FMA_CHAIN, XIE),
    MFMA_F32(4, 4, 1, "_16b_f32", f32, FMA_CHAIN, XIE),
    MFMA_F64(16, 16, 4, "_f64"),
    MFMA_F64(4, 4, 4, "_4b_f64"),
    MFMA_I8(32, 32, 16, "_i8"),
    MFMA_I8(16, 16, 32, "_i8"),
    MFMA_I8(32, 32, 4, "_2b_i8"),
    MFMA_I8(16, 16, 4, "_4b_i8"),
    MFMA_I8(4, 4, 4, "_16b_i8"),
};

const tcemu_model_table tcemu_cdna3 = {
    .model = {.name = "cdna3",
              .vendor = "AMD",
              .cards = NAMES("MI300", "MI300A", "MI300X", "MI308X", "MI325X"),
              .targets = NAMES("gfx942")},
    .more_cards = NAMES("MI308", "MI325"),
    INSTRUCTIONS(instructions),
};
