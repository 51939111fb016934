#include "ops/gemm/filter/filter.h"
#include "ops/gemm/kernel/vector/paths.h"
#include "ops/gemm/kernel/vector/rows.h"

static const tcemu_path *const paths[] = {
    &ISA(fp4_path),
    &ISA(fp8_short_path),
    &ISA(fp8_long_path),
    &ISA(fused32_path),
    &ISA(fused64_path),
    &ISA(fused64_groups_path),
    &ISA(fma_path),
    &ISA(fma_f64_path),
    &ISA(exact_block_path),
    &ISA(pairwise_path),
    &ISA(staged_path),
    &ISA(integer_path),
    NULL,
};

extern const tcemu_filter ISA(filter);

const tcemu_gemm_kernel ISA(gemm_kernel) = {
    WIDTH, paths, ISA(load_row), ISA(round_row), ISA(store_row), tcemu_fma_row, &ISA(filter)};
