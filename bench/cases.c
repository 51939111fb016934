#include "bench.h"

#define CORE(label, gpu, format, ...)                                                              \
    {                                                                                              \
        "units", label, gpu, .input = TCEMU_##format, .at_twice_the_size_too = true, __VA_ARGS__   \
    }
#define ROUNDED(label, gpu, format, ...)                                                           \
    {                                                                                              \
        "rounded", label, gpu, .input = TCEMU_##format, .result = TCEMU_##format, __VA_ARGS__      \
    }
#define LAYER(label, columns, depth)                                                               \
    ROUNDED(label, "h100", BF16, .m = 512, .n = (columns), .k = (depth), .b_transposed = true)
#define HARD(label, kind)                                                                          \
    ROUNDED(label, "h100", BF16, .data = DATA_##kind, .against_f32_result = true)
#define VARIANT(label, gpu, format, neighbour, ...)                                                \
    {                                                                                              \
        "variants", label, gpu, neighbour, TCEMU_##format, __VA_ARGS__                             \
    }
#define CUSTOM(key, value)                                                                         \
    VARIANT("H100, " key "=" value, "h100", F16, "H100 f16", .unit_setting = {key, value})
#define DATA(label, kind)                                                                          \
    {                                                                                              \
        "data", label, "h100", "H100 bf16", TCEMU_BF16, .data = DATA_##kind                        \
    }
#define DECODE(rows, transposed, label)                                                            \
    {                                                                                              \
        "shapes", label, "h100", .input = TCEMU_BF16, .m = (rows), .n = 4096, .k = 4096,           \
                                 .b_transposed = (transposed)                                      \
    }
#define OTHER(label, gpu, format, ...)                                                             \
    {                                                                                              \
        "other", label, gpu, .input = TCEMU_##format, __VA_ARGS__                                  \
    }
#define MI300X_DATA(label, kind)                                                                   \
    {                                                                                              \
        "other", "MI300X, " label, "mi300x", "MI300X bf16", TCEMU_BF16, .data = DATA_##kind        \
    }
#define AS_IT_IS .data = DATA_NORMAL

const bench_case bench_cases[] = {
    ROUNDED("H100 bf16 to bf16", "h100", BF16, .at_twice_the_size_too = true),
    ROUNDED("A100 bf16 to bf16", "a100", BF16, .at_twice_the_size_too = true),
    ROUNDED("H100 f16 to f16", "h100", F16, AS_IT_IS),
    LAYER("a layer that widens", 1536, 576),
    LAYER("a layer that narrows", 576, 1536),
    ROUNDED("one token", "h100", BF16, .m = 1, .n = 1536, .k = 576, .b_transposed = true),
    HARD("every sum cancels", CANCELLING),
    HARD("a quarter of the sums cancel", PARTLY_CANCELLING),
    HARD("heavy tails, to bf16", HEAVY_TAILS),
    HARD("attention weights, to bf16", ATTENTION),
    HARD("near 1e-30, to bf16", TINY),
    HARD("one NaN, to bf16", ONE_NAN),

    CORE("H100 f16", "h100", F16, AS_IT_IS),
    CORE("H100 f16, stored as f32", "h100", F16, .stored = TCEMU_F32),
    CORE("H100 bf16", "h100", BF16, AS_IT_IS),
    CORE("H100 e4m3", "h100", E4M3, AS_IT_IS),
    CORE("H100 e4m3, promoted", "h100", E4M3, .plan_setting = {"promotion", "128"}),
    CORE("H100 tf32", "h100", TF32, .stored = TCEMU_F32),
    CORE("A100 f16", "a100", F16, AS_IT_IS),
    CORE("A100 bf16", "a100", BF16, AS_IT_IS),
    CORE("T4 f16", "t4", F16, AS_IT_IS),
    CORE("A100 tf32", "a100", TF32, .stored = TCEMU_F32),
    CORE("V100 f16", "v100", F16, AS_IT_IS),

    VARIANT("H100, f16 accumulator", "h100", F16, "H100 f16", .accumulator = TCEMU_F16),
    VARIANT("A100, f16 accumulator", "a100", F16, "A100 f16", .accumulator = TCEMU_F16),
    VARIANT("V100, f16 accumulator", "v100", F16, "V100 f16", .accumulator = TCEMU_F16),
    CUSTOM("fraction_bits", "27"),
    CUSTOM("block_size", "12"),
    CUSTOM("rounding", "nearest-even"),
    CUSTOM("term_rounding", "nearest-even"),
    CUSTOM("term_rounding", "sticky"),
    CUSTOM("normalize_products", "true"),
    CUSTOM("carry_bits", "3"),
    CUSTOM("c_join", "after-step"),

    DATA("heavy tails and outlier channels", HEAVY_TAILS),
    DATA("ReLU zeros", RELU),
    DATA("causal attention weights", ATTENTION),
    DATA("gradients near 1e-30", TINY),
    DATA("subnormal results", SUBNORMAL_RESULTS),
    DATA("one NaN in each matrix", ONE_NAN),
    DATA("one 1e30 in each matrix", ONE_OUTLIER),
    DATA("random bits", RANDOM_BITS),
    DATA("every term at its largest", LARGEST_TERMS),

    DECODE(1, false, "B as [k, n]"),
    DECODE(1, true, "B as [n, k]"),
    DECODE(4, false, "B as [k, n]"),
    DECODE(4, true, "B as [n, k]"),
    DECODE(16, false, "B as [k, n]"),
    DECODE(16, true, "B as [n, k]"),
    {"shapes", "attention heads", "h100", .input = TCEMU_BF16, .batch = 96, .m = 128, .n = 128,
     .k = 64, .b_transposed = true},
    {"shapes", "matrix times vector", "h100", .input = TCEMU_BF16, .m = 4096, .n = 1, .k = 4096},

    OTHER("B200 e4m3", "b200", E4M3, AS_IT_IS),
    OTHER("B200 e2m1", "b200", E2M1, AS_IT_IS),
    OTHER("B200 MXFP8", "b200", E4M3, .instruction = "mxf8f6f4"),
    OTHER("B200 MXFP4", "b200", E2M1, .instruction = "mxf4"),
    OTHER("B200 NVFP4", "b200", E2M1, .instruction = "mxf4nvf4"),
    OTHER("H100 e4m3, mma", "h100", E4M3, .instruction = "mma"),
    OTHER("H100 f64", "h100", F64, .accumulator = TCEMU_F64),
    OTHER("MI100 f16", "mi100", F16, AS_IT_IS),
    OTHER("MI100 bf16", "mi100", BF16, AS_IT_IS),
    OTHER("MI250X f16", "mi250x", F16, AS_IT_IS),
    OTHER("MI250X bf16", "mi250x", BF16, AS_IT_IS),
    OTHER("MI300X f16", "mi300x", F16, AS_IT_IS),
    OTHER("MI300X bf16", "mi300x", BF16, AS_IT_IS),
    OTHER("MI300X xf32", "mi300x", TF32, AS_IT_IS),
    OTHER("MI300X e4m3fnuz", "mi300x", E4M3FNUZ, AS_IT_IS),
    OTHER("MI300X e5m2fnuz", "mi300x", E5M2FNUZ, AS_IT_IS),
    OTHER("MI300X f32", "mi300x", F32, AS_IT_IS),
    OTHER("MI300X f64", "mi300x", F64, .accumulator = TCEMU_F64),
    OTHER("MI300X s8", "mi300x", S8, .accumulator = TCEMU_S32),
    MI300X_DATA("ReLU zeros", RELU),
    MI300X_DATA("gradients near 1e-30", TINY),
    MI300X_DATA("one NaN in each matrix", ONE_NAN),
    OTHER("RDNA3 f16", "rdna3", F16, AS_IT_IS),
    OTHER("RDNA3 bf16", "rdna3", BF16, AS_IT_IS),
    OTHER("RDNA3, f16 accumulator", "rdna3", F16, .accumulator = TCEMU_F16),
    OTHER("RDNA3, bf16 accumulator", "rdna3", BF16, .accumulator = TCEMU_BF16),
    OTHER("RDNA4 f16", "rdna4", F16, AS_IT_IS),
    OTHER("RDNA4 bf16", "rdna4", BF16, AS_IT_IS),
    OTHER("RDNA4, f16 accumulator", "rdna4", F16, .accumulator = TCEMU_F16),
    OTHER("RDNA4, bf16 accumulator", "rdna4", BF16, .accumulator = TCEMU_BF16),
    OTHER("RDNA4 e4m3", "rdna4", E4M3, AS_IT_IS),
    OTHER("RDNA4 s4", "rdna4", S4, .accumulator = TCEMU_S32),
    {0},
};
