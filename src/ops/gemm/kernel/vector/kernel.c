#include "ops/gemm/filter/filter.h"
#include "ops/gemm/kernel/vector/paths.h"
#include "ops/gemm/kernel/vector/rows.h"

/* A unit runs on the first path that accepts it. The first three read codes as they are stored, and
 * hand unusual data to the later ones. */
static const tcemu_path *const paths[] = {
    &ISA(fp4_path),            /* FP4, whose groups are summed as integers. */
    &ISA(fp8_short_path),      /* Ada's and Hopper's FP8. */
    &ISA(fp8_long_path),       /* Blackwell's FP8, FP6 and MX. */
    &ISA(fused32_path),        /* Fused blocks of up to 27 fraction bits, in 32-bit lanes. */
    &ISA(fused64_path),        /* Fused blocks whose sums fit a double, on any data. */
    &ISA(fused64_groups_path), /* The same, where a term is a group of products. */
    &ISA(fma_path),            /* f32 chains of fused multiply-adds. */
    &ISA(fma_f64_path),        /* f64 ones. */
    &ISA(exact_block_path),    /* CDNA1. */
    &ISA(pairwise_path),       /* CDNA2. */
    &ISA(staged_path),         /* CDNA3 and RDNA. */
    &ISA(integer_path),        /* Integer instructions. */
    NULL,
};

extern const tcemu_filter ISA(filter);

const tcemu_gemm_kernel ISA(gemm_kernel) = {
    WIDTH, paths, ISA(load_row), ISA(round_row), ISA(store_row), tcemu_fma_row, &ISA(filter)};
