#include "ops/gemm/kernel/vector/paths.h"
#include "ops/gemm/kernel/vector/rows.h"

static const tcemu_path *const paths[] = {
    &ISA(narrow_path),      &ISA(wide_path),
    &ISA(wide_groups_path), &ISA(fma_path),
    &ISA(fma_f64_path),     &ISA(exact_block_path),
    &ISA(pairwise_path),    &ISA(staged_path),
    &ISA(integer_path),     NULL,
};

const tcemu_kernel ISA(kernel) = {ISA_NAME,      WIDTH,          paths,
                                  ISA(load_row), ISA(round_row), ISA(store_row)};
