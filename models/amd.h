/* What AMD's tables share: the datapaths, the instructions' names, and the sources. */
#ifndef TCEMU_MODELS_AMD_H
#define TCEMU_MODELS_AMD_H

#include "tables.h"

/* A step is one instruction of k products, in blocks of `most` or fewer. Padding k to whole
 * instructions shows in the sign of a zero. */
#define BLOCK_COUNT(most, k) (((k) + (most)-1) / (most))
#define BLOCKS_OF_AT_MOST(most, k)                                                                 \
    .block_size = (k) / BLOCK_COUNT(most, k), .blocks_per_step = BLOCK_COUNT(most, k)
#define AMD_ADDER                                                                                  \
    .fraction_bits = 24, .exponent_floor = TCEMU_NO_FLOOR, .carry_bits = TCEMU_UNLIMITED

/* Only the MI300X's NaN has been recorded, and the other CDNA units borrow it. */
#define CDNA(...)                                                                                  \
    AMD_ADDER, .term_rounding = TCEMU_TOWARD_ZERO, .nan = TCEMU_NAN_NEGATIVE_QUIET, __VA_ARGS__

/* Each of CDNA's datapaths takes the instruction's k. */
#define FMA_CHAIN(k) CDNA(.summation = TCEMU_SUM_FMA, .block_size = (k), .blocks_per_step = 1)
#define INTEGER_SUM(k) IEEE_UNIT(INTEGER, k)

/* `tail` is what follows the shape in the name. The last argument is the evidence. */
#define MFMA(result, m, n, k, tail, d, a, b, datapath, ...)                                        \
    ENTRY("mfma." #result "_" #m "x" #n "x" #k tail, m, n, k, UNIT(FORMATS(d, a, b), datapath(k)), \
          __VA_ARGS__)
#define MFMA_F32(m, n, k, tail, a, ...) MFMA(f32, m, n, k, tail, f32, a, a, __VA_ARGS__)
#define MFMA_F64(m, n, k, tail) MFMA(f64, m, n, k, tail, f64, f64, f64, FMA_CHAIN, XIE)
#define MFMA_I8(m, n, k, tail) MFMA(i32, m, n, k, tail, s32, s8, s8, INTEGER_SUM, WRAPPING_SUM)

/* The instructions of CDNA1, which CDNA2 keeps with other datapaths. */
#define CDNA1_F16(datapath)                                                                        \
    MFMA_F32(32, 32, 8, "f16", f16, datapath, XIE),                                                \
        MFMA_F32(16, 16, 16, "f16", f16, datapath, XIE),                                           \
        MFMA_F32(32, 32, 4, "f16", f16, datapath, XIE),                                            \
        MFMA_F32(16, 16, 4, "f16", f16, datapath, XIE),                                            \
        MFMA_F32(4, 4, 4, "f16", f16, datapath, XIE)
#define CDNA1_OTHERS(bf16_datapath)                                                                \
    MFMA_F32(32, 32, 4, "bf16", bf16, bf16_datapath, XIE),                                         \
        MFMA_F32(16, 16, 8, "bf16", bf16, bf16_datapath, XIE),                                     \
        MFMA_F32(32, 32, 2, "bf16", bf16, bf16_datapath, XIE),                                     \
        MFMA_F32(16, 16, 2, "bf16", bf16, bf16_datapath, XIE),                                     \
        MFMA_F32(4, 4, 2, "bf16", bf16, bf16_datapath, XIE),                                       \
        MFMA_F32(32, 32, 2, "f32", f32, FMA_CHAIN, XIE),                                           \
        MFMA_F32(16, 16, 4, "f32", f32, FMA_CHAIN, XIE),                                           \
        MFMA_F32(32, 32, 1, "f32", f32, FMA_CHAIN, XIE),                                           \
        MFMA_F32(16, 16, 1, "f32", f32, FMA_CHAIN, XIE),                                           \
        MFMA_F32(4, 4, 1, "f32", f32, FMA_CHAIN, XIE), MFMA_I8(32, 32, 8, "i8"),                   \
        MFMA_I8(16, 16, 16, "i8"), MFMA_I8(32, 32, 4, "i8"), MFMA_I8(16, 16, 4, "i8"),             \
        MFMA_I8(4, 4, 4, "i8")

#define RDNA(...)                                                                                  \
    AMD_ADDER, .summation = TCEMU_SUM_STAGED, .stage_join = TCEMU_JOIN_WITH_C, .c_headroom = 2,    \
               .nan = TCEMU_NAN_PROPAGATE, .nan_tag = 0xA3D, __VA_ARGS__

/* How each accumulator is rounded to. */
#define RDNA_RESULT_f32 .rounding = TCEMU_NEAREST_EVEN
#define RDNA_RESULT_f16 .rounding = TCEMU_NEAREST_EVEN
#define RDNA_RESULT_bf16 .rounding = TCEMU_TOWARD_ZERO, .round_through = TCEMU_F32

#define WMMA(d, tail, a, b, datapath, ...)                                                         \
    ENTRY("wmma." #d "_16x16x16_" tail, 16, 16, 16,                                                \
          UNIT(FORMATS(d, a, b), datapath, RDNA_RESULT_##d), __VA_ARGS__)

/* One mnemonic takes either sign in each operand, so the name ends with their formats. The last
 * argument is the block size: how often the CLAMP modifier acts, for whoever sets
 * carry_overflow=saturate. */
#define WMMA_INTEGER(a, b, tail, m, n, k, ...)                                                     \
    ENTRY("wmma.i32_" #m "x" #n "x" #k "_" tail "." #a "." #b, m, n, k,                            \
          UNIT(FORMATS(s32, a, b), IEEE_SUM(INTEGER), .blocks_per_step = 1, __VA_ARGS__),          \
          WRAPPING_SUM)

#define XIE TCEMU_LITERATURE, "Xie et al., arXiv 2511.10909"
#define WRAPPING_SUM TCEMU_LITERATURE, "AMD's rocjitsu emulator (ROCm/rocm-systems)"
/* The results are in emulation/rocjitsu/tests/fixtures/float_dot. They were replayed once, on the
 * scalar, AVX2 and AVX-512 kernels:
 *   MI300X  204, 160 of them finite: all of cdna3_mfma_cases.h at commit e552e4b.
 *   W7900   589, 310 finite: a sample of rdna_wmma_*_cases.h at 48e35bb.
 *   R9700   832, 605 finite: a sample of those files at 48e35bb and 94d89d3, and of
 *           rdna_f8_samples.h at 6baddd9.
 * The RDNA samples cover waves of 32 and 64 lanes, in a kernel's default mode. */
#define ROCJITSU(count, card)                                                                      \
    TCEMU_RECORDED, #count " results from " card " (ROCm/rocm-systems, rocjitsu's fixtures)"

#endif
