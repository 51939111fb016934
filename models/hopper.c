#include "integer.h"

/* The run of validate/recordings/h100-stream.txt. */
#define RECORDED TCEMU_RECORDED, "1,001,914,368 results from an H100 (tcemu record, CUDA 13.0)"

#define SPARSE_K32(d) FUSED(d, .block_size = 32, HOPPER_ADDER(d)), TWO_OF_FOUR
#define SPARSE_K16(d) HOPPER(d), TWO_OF_FOUR
#define SPARSE_TF32_K16(d) HOPPER(d), ONE_OF_TWO
#define SPARSE_TF32_K8(d) HOPPER_K8(d), ONE_OF_TWO
#define SPARSE_FP8(d) FUSED(d, .block_size = 64, HOPPER_FP8_ADDER(d)), TWO_OF_FOUR
#define SPARSE_FP8_AS_F16(d) FP8_AS_TWO_F16(d, .block_size = 32, .interleave = 4), TWO_OF_FOUR

#define WGMMA_SP(a, b, d, m, n, k, datapath)                                                       \
    ENTRY("wgmma.sp" SHAPE(m, n, k) "." #d "." #a "." #b, m, n, k,                                 \
          UNIT(FORMATS(d, a, b), datapath(d)), RECORDED)

static const tcemu_instruction instructions[] = {
    WGMMA(f16, f16, f32, 64, 8, 16, HOPPER, RECORDED),
    WGMMA(f16, f16, f16, 64, 8, 16, HOPPER, RECORDED),
    WGMMA(bf16, bf16, f32, 64, 8, 16, HOPPER, RECORDED),
    WGMMA(tf32, tf32, f32, 64, 8, 8, HOPPER_K8, RECORDED),
    EACH_FP8_PAIR(WGMMA, f32, 64, 8, 32, HOPPER_FP8, RECORDED),
    EACH_FP8_PAIR(WGMMA, f16, 64, 8, 32, HOPPER_FP8, RECORDED),

    MMA(f16, f16, f32, 16, 8, 16, HOPPER, RECORDED),
    MMA(f16, f16, f16, 16, 8, 16, HOPPER, RECORDED),
    MMA(bf16, bf16, f32, 16, 8, 16, HOPPER, RECORDED),
    MMA(f16, f16, f32, 16, 8, 8, HOPPER_K8, RECORDED),
    MMA(f16, f16, f16, 16, 8, 8, HOPPER_K8, RECORDED),
    MMA(bf16, bf16, f32, 16, 8, 8, HOPPER_K8, RECORDED),
    MMA(tf32, tf32, f32, 16, 8, 8, HOPPER_K8, RECORDED),
    MMA(tf32, tf32, f32, 16, 8, 4, HOPPER_K4, RECORDED),
    EACH_FP8_PAIR(MMA, f32, 16, 8, 32, FP8_AS_F16, RECORDED),
    EACH_FP8_PAIR(MMA, f16, 16, 8, 32, FP8_AS_F16, RECORDED),
    EACH_FP8_PAIR(MMA, f32, 16, 8, 16, FP8_AS_F16_K16, RECORDED),
    EACH_FP8_PAIR(MMA, f16, 16, 8, 16, FP8_AS_F16_K16, RECORDED),
    F64_EACH_ROUNDING(mma, 16, 8, 8, RECORDED),
    F64_EACH_ROUNDING(mma, 16, 8, 4, RECORDED),
    F64_EACH_ROUNDING(mma, 16, 8, 16, RECORDED),
    F64_EACH_ROUNDING(mma, 8, 8, 4, RECORDED),
    M8N8K4_ROUTINES(RECORDED ", where it uses no tensor core"),

    WMMA(f16, f32, 16, 16, 16, HOPPER, RECORDED),
    WMMA(f16, f16, 16, 16, 16, HOPPER, RECORDED),
    WMMA(bf16, f32, 16, 16, 16, HOPPER, RECORDED),
    WMMA(tf32, f32, 16, 16, 8, HOPPER_K4, RECORDED),
    F64_EACH_ROUNDING(wmma, 8, 8, 4, RECORDED),
    WMMA_OBLONG(f16, f32, HOPPER, RECORDED),
    WMMA_OBLONG(f16, f16, HOPPER, RECORDED),
    WMMA_OBLONG(bf16, f32, HOPPER, RECORDED),
    WMMA_MIXED(.widen_c = true, HOPPER, RECORDED),

    INTEGER_WGMMA(INT8, 64, 8, 32, RECORDED),
    ONE_BIT("wgmma", "", and, 64, 8, 256, RECORDED),
    INTEGERS_SINCE_AMPERE(RECORDED),

    WGMMA_SP(f16, f16, f32, 64, 8, 32, SPARSE_K32),
    WGMMA_SP(f16, f16, f16, 64, 8, 32, SPARSE_K32),
    WGMMA_SP(bf16, bf16, f32, 64, 8, 32, SPARSE_K32),
    WGMMA_SP(tf32, tf32, f32, 64, 8, 16, SPARSE_TF32_K16),
    EACH_FP8_PAIR(WGMMA_SP, f32, 64, 8, 64, SPARSE_FP8),
    EACH_FP8_PAIR(WGMMA_SP, f16, 64, 8, 64, SPARSE_FP8),
    MMA_SP(f16, f16, f32, 16, 8, 32, SPARSE_K32, RECORDED),
    MMA_SP(f16, f16, f16, 16, 8, 32, SPARSE_K32, RECORDED),
    MMA_SP(bf16, bf16, f32, 16, 8, 32, SPARSE_K32, RECORDED),
    MMA_SP(f16, f16, f32, 16, 8, 16, SPARSE_K16, RECORDED),
    MMA_SP(f16, f16, f16, 16, 8, 16, SPARSE_K16, RECORDED),
    MMA_SP(bf16, bf16, f32, 16, 8, 16, SPARSE_K16, RECORDED),
    MMA_SP(tf32, tf32, f32, 16, 8, 16, SPARSE_TF32_K16, RECORDED),
    MMA_SP(tf32, tf32, f32, 16, 8, 8, SPARSE_TF32_K8, RECORDED),
    EACH_FP8_PAIR(MMA_SP, f32, 16, 8, 64, SPARSE_FP8_AS_F16, RECORDED),
    INTEGER_WGMMA_SP(INT8, 64, 8, 64, RECORDED),
};

const tcemu_model_table tcemu_hopper = {
    .model = {.name = "hopper",
              .vendor = "NVIDIA",
              .cards = NAMES("H100", "H200", "H800", "H20", "GH200"),
              .targets = NAMES("sm_90", "sm_90a")},
    .more_cards = NAMES("H20X"),
    INSTRUCTIONS(instructions),
};
