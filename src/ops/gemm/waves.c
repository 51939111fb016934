#include "ops/gemm/waves.h"

tcemu_plan tcemu_plan_of_output(const tcemu_gemm_args *args, size_t batch, size_t row,
                                size_t column)
{
    tcemu_plan plan = *args->plan;
    size_t wave = (size_t)plan.wave;
    if (!wave)
        return plan;
    const size_t counts[] = {tcemu_divide_up(args->m, (size_t)plan.block_rows),
                             tcemu_divide_up(args->n, (size_t)plan.block_columns)};
    const size_t at[] = {row / (size_t)plan.block_rows, column / (size_t)plan.block_columns};
    /* Blocks are counted along one side and back, as a field is ploughed. */
    size_t line = at[plan.blocks_run_down], along = at[!plan.blocks_run_down];
    size_t length = counts[!plan.blocks_run_down];
    size_t index =
        batch * counts[0] * counts[1] + line * length + (line % 2 ? length - 1 - along : along);
    size_t blocks = args->batch * counts[0] * counts[1];
    size_t last = blocks % wave;
    plan.splits = blocks - index <= last ? (int)tcemu_smaller((size_t)plan.splits, wave / last) : 1;
    plan.wave = 0;
    return plan;
}
