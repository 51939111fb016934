/* What NVIDIA's tables share: the fused block, the instructions' names, and the sources. */
#ifndef TCEMU_MODELS_NVIDIA_H
#define TCEMU_MODELS_NVIDIA_H

#include "tables.h"

#define ROUNDING_f32 TCEMU_TOWARD_ZERO
#define ROUNDING_f16 TCEMU_NEAREST_EVEN

/* Each datapath takes `d`, the accumulator's format. */
#define FUSED_SUM(d)                                                                               \
    .summation = TCEMU_SUM_FUSED, .term_rounding = TCEMU_TOWARD_ZERO,                              \
    .carry_bits = TCEMU_UNLIMITED, .rounding = ROUNDING_##d, .overflow = TCEMU_OVERFLOW_INFINITY,  \
    .nan = TCEMU_NAN_ALL_ONES
#define FUSED(d, ...) FUSED_SUM(d), .blocks_per_step = 1, __VA_ARGS__

#define VOLTA_FLOOR_f32 (-131)
#define VOLTA_FLOOR_f16 (-19)
#define TURING_FLOOR_f32 (-132)
#define TURING_FLOOR_f16 (-20)
#define HOPPER_FLOOR_f32 (-133)
#define HOPPER_FLOOR_f16 (-21)

/* The adders. Ampere and Ada keep Turing's, and Blackwell keeps Hopper's. */
#define VOLTA_ADDER(d) .fraction_bits = 23, .exponent_floor = VOLTA_FLOOR_##d
#define TURING_ADDER(d) .fraction_bits = 24, .exponent_floor = TURING_FLOOR_##d
#define HOPPER_ADDER(d) .fraction_bits = 25, .exponent_floor = HOPPER_FLOOR_##d
#define ADA_FP8_ADDER(d) .fraction_bits = 13, .result_bits = 13, .exponent_floor = TURING_FLOOR_##d
#define HOPPER_FP8_ADDER(d)                                                                        \
    .fraction_bits = 13, .result_bits = 13, .exponent_floor = HOPPER_FLOOR_##d

#define VOLTA(d) FUSED(d, .block_size = 4, VOLTA_ADDER(d))
#define TURING(d) FUSED(d, .block_size = 8, TURING_ADDER(d))
#define AMPERE_TF32(d) FUSED(d, .block_size = 4, TURING_ADDER(d))
#define ADA_FP8(d) FUSED(d, .block_size = 16, ADA_FP8_ADDER(d))
#define HOPPER(d) FUSED(d, .block_size = 16, HOPPER_ADDER(d))
#define HOPPER_K8(d) FUSED(d, .block_size = 8, HOPPER_ADDER(d))
#define HOPPER_K4(d) FUSED(d, .block_size = 4, HOPPER_ADDER(d))
#define HOPPER_FP8(d) FUSED(d, .block_size = 32, HOPPER_FP8_ADDER(d))
#define BLACKWELL_FP8(d) FUSED(d, .block_size = 32, HOPPER_ADDER(d))
#define BLACKWELL_FP8_K16 HOPPER

/* No FP8 hardware: two f16 instructions, on k mod 4 in {0, 1} and in {2, 3}, then an addition. */
#define FP8_AS_TWO_F16(d, ...)                                                                     \
    FUSED_SUM(d), HOPPER_ADDER(d), .widen_to = TCEMU_F16, .blocks_per_step = 2,                    \
                                   .c_join = TCEMU_C_AFTER_STEP, __VA_ARGS__
#define FP8_AS_F16(d) FP8_AS_TWO_F16(d, .block_size = 16, .interleave = 2)
#define FP8_AS_F16_K16(d) FP8_AS_TWO_F16(d, .block_size = 8, .interleave = 2)

#define MXF8F6F4(d) BLACKWELL_FP8(d), .scale_format = TCEMU_UE8M0, .scale_block = 32
/* PTX's 2X and 4X say how many scales there are for the instruction's 64 products. */
#define SCALES_2x .scale_block = 32
#define SCALES_4x .scale_block = 16
#define FP4_GROUPS(scales, scale)                                                                  \
    FUSED(f32, .block_size = 64, .group_size = 16, .fraction_bits = 35, .exponent_floor = -139,    \
          .scale_format = FORMAT_##scale, SCALES_##scales)

/* A sparse instruction is the dense one on its stored products, so its blocks span twice the k. */
#define TWO_OF_FOUR .sparsity = TCEMU_SPARSE_2_OF_4
#define ONE_OF_TWO .sparsity = TCEMU_SPARSE_1_OF_2
#define FMA_CHAIN(k) IEEE_UNIT(FMA, k), .nan = TCEMU_NAN_PROPAGATE

#define SHAPE(m, n, k) ".m" #m "n" #n "k" #k

/* An entry gives its formats, its m, n and k, its datapath, and last its evidence. */
#define MMA(a, b, d, m, n, k, datapath, ...)                                                       \
    ENTRY("mma" SHAPE(m, n, k) "." #d "." #a "." #b "." #d, m, n, k,                               \
          UNIT(FORMATS(d, a, b), datapath(d)), __VA_ARGS__)
#define MMA_SP(a, b, d, m, n, k, datapath, ...)                                                    \
    ENTRY("mma.sp" SHAPE(m, n, k) "." #d "." #a "." #b "." #d, m, n, k,                            \
          UNIT(FORMATS(d, a, b), datapath(d)), __VA_ARGS__)
#define WMMA(a, d, m, n, k, datapath, ...)                                                         \
    ENTRY("wmma" SHAPE(m, n, k) "." #d "." #a "." #a "." #d, m, n, k,                              \
          UNIT(FORMATS(d, a, a), datapath(d)), __VA_ARGS__)
#define WGMMA(a, b, d, m, n, k, datapath, ...)                                                     \
    ENTRY("wgmma" SHAPE(m, n, k) "." #d "." #a "." #b, m, n, k,                                    \
          UNIT(FORMATS(d, a, b), datapath(d)), __VA_ARGS__)
#define F64(family, m, n, k, ...)                                                                  \
    ENTRY(#family SHAPE(m, n, k) ".f64.f64.f64.f64", m, n, k,                                      \
          UNIT(FORMATS(f64, f64, f64), FMA_CHAIN(k)), __VA_ARGS__)

/* PTX's other roundings of an f64 instruction. */
#define F64_ROUNDED(suffix, direction, family, m, n, k, ...)                                       \
    ENTRY(#family SHAPE(m, n, k) suffix ".f64.f64.f64.f64", m, n, k,                               \
          UNIT(FORMATS(f64, f64, f64), FMA_CHAIN(k), .rounding = (direction)), __VA_ARGS__)
#define F64_DIRECTED(...)                                                                          \
    F64_ROUNDED(".rz", TCEMU_TOWARD_ZERO, __VA_ARGS__),                                            \
        F64_ROUNDED(".rm", TCEMU_DOWN, __VA_ARGS__), F64_ROUNDED(".rp", TCEMU_UP, __VA_ARGS__)
#define F64_EACH_ROUNDING(...) F64(__VA_ARGS__), F64_DIRECTED(__VA_ARGS__)

/* From Ampere on, the compiler turns f16 m8n8k4 into a routine of f32 operations. For an f32 D it
 * sums the products from +0 and then adds c. For an f16 D it adds them to c two at a time. */
#define ROUTINE_CHAIN                                                                              \
    IEEE_SUM(FMA), .block_size = 4, .blocks_per_step = 1, .c_join = TCEMU_C_AFTER_STEP,            \
                   .widen_c = true
#define ROUTINE_PAIRS IEEE_SUM(PAIRWISE), .block_size = 2, .blocks_per_step = 2
#define ROUTINE_f32_f32 ROUTINE_CHAIN
#define ROUTINE_f32_f16 ROUTINE_CHAIN, .c_format = TCEMU_F16
#define ROUTINE_f16_f16 ROUTINE_PAIRS, .c_format = TCEMU_F16, .d_format = TCEMU_F16
#define M8N8K4_ROUTINE(d, c, ...)                                                                  \
    ENTRY("mma.m8n8k4." #d ".f16.f16." #c, 8, 8, 4,                                                \
          UNIT(FORMATS(f32, f16, f16), ROUTINE_##d##_##c), __VA_ARGS__)
#define M8N8K4_ROUTINES(...)                                                                       \
    M8N8K4_ROUTINE(f32, f32, __VA_ARGS__), M8N8K4_ROUTINE(f32, f16, __VA_ARGS__),                  \
        M8N8K4_ROUTINE(f16, f16, __VA_ARGS__)

/* wmma's other two shapes of 16-bit products. */
#define WMMA_OBLONG(a, d, ...)                                                                     \
    WMMA(a, d, 32, 8, 16, __VA_ARGS__), WMMA(a, d, 8, 32, 16, __VA_ARGS__)

/* f16 products where C and D differ in format. The sum is formed in f32. Only m8n8k4, which
 * Volta's wmma is made of, takes an f16 C as it is. */
#define MIXED(family, d, c, widening, m, n, k, datapath, ...)                                      \
    ENTRY(#family SHAPE(m, n, k) "." #d ".f16.f16." #c, m, n, k,                                   \
          UNIT(FORMATS(f32, f16, f16), datapath(f32), .c_format = FORMAT_##c,                      \
               .d_format = FORMAT_##d, widening),                                                  \
          __VA_ARGS__)
#define WMMA_MIXED_SHAPES(d, c, widening, ...)                                                     \
    MIXED(wmma, d, c, widening, 16, 16, 16, __VA_ARGS__),                                          \
        MIXED(wmma, d, c, widening, 32, 8, 16, __VA_ARGS__),                                       \
        MIXED(wmma, d, c, widening, 8, 32, 16, __VA_ARGS__)
#define WMMA_MIXED(...)                                                                            \
    WMMA_MIXED_SHAPES(f32, f16, __VA_ARGS__), WMMA_MIXED_SHAPES(f16, f32, __VA_ARGS__)

#define XIE TCEMU_LITERATURE, "Xie et al., arXiv 2511.10909"
/* A recorded entry's source begins with the number of results compared. */
#define KHATTAK(card, products)                                                                    \
    TCEMU_RECORDED, "5,000 results from " card                                                     \
                    " (Khattak and Mikaitis, MATLAB-tensor-core), each of " #products              \
                    " products of ordinary magnitude; the exponent floor is from Xie et al."
#define TENSOR_MIRROR(count, card)                                                                 \
    TCEMU_RECORDED,                                                                                \
        count " results from " card " (PabloSoage/tensor-mirror, rebuilt to its published "        \
              "digests); the exponent floor is from Xie et al."
#define MIRROR_DIGESTS(count, card)                                                                \
    TCEMU_RECORDED, count " results from " card                                                    \
                          " (PabloSoage/tensor-mirror, compared by its published digests)"
#define SAME_DATAPATH                                                                              \
    TCEMU_INFERRED, "CUDA compiles it to this architecture's other matrix instructions"
#define AS_ON_HOPPER TCEMU_INFERRED, "as recorded on an H100, and as far as it goes, the PTX ISA"
#define SAME_CODE_AS_HOPPER                                                                        \
    TCEMU_INFERRED, "CUDA 13.0 compiles it to the same operations as for the recorded H100"

#endif
