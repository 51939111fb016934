#include "base/sizes.h"
#include "ops/reduce/fold.h"

#include <math.h>

enum {
    WORK_PER_ELEMENT = 16
};

TCEMU_KERNEL_TABLE(kernels, tcemu_reduce_kernel, reduce_kernel);

/* The results along the first axis that is kept. */
static size_t line_of(const tcemu_reduce_layout *layout)
{
    return layout->reduced_rank < layout->rank ? layout->shape[layout->reduced_rank] : 1;
}

static tcemu_status reduce_tile(void *context, size_t index, tcemu_thread *thread,
                                tcemu_error *error)
{
    (void)error;
    const tcemu_fold *fold = context;
    const size_t line = line_of(&fold->layout);
    const size_t tiles = tcemu_divide_up(line, fold->columns);
    const size_t column = index % tiles * fold->columns;
    tcemu_fold_results(fold, index / tiles * line + column,
                       tcemu_smaller(fold->columns, line - column), thread);
    return TCEMU_OK;
}

static tcemu_status run_fold(tcemu_fold *fold, const tcemu_run *run, tcemu_error *error)
{
    tcemu_isa isa = TCEMU_SCALAR;
    TCEMU_TRY(tcemu_isa_find(run->context.kernel, &isa, error));
    const tcemu_reduce_args *args = &fold->args;
    const tcemu_reduce_layout *layout = &fold->layout;
    const bool is_f64 = args->x.format == TCEMU_F64;
    const bool picks = args->statistic == TCEMU_LARGEST || args->statistic == TCEMU_SMALLEST;
    fold->kernel = is_f64 ? &tcemu_f64_reduce_kernel : kernels[isa];
    fold->floats = is_f64 || picks ? NULL : tcemu_floats_for(isa);
    fold->rule =
        (tcemu_reduce_rule){.statistic = args->statistic,
                            .order = args->order,
                            .correction = args->correction,
                            .results = (double)layout->results,
                            .elements = (double)(layout->results * layout->length),
                            /* What the code of f16's infinity is worth at the top of an f32. */
                            .infinity = picks && args->x.format == TCEMU_F16 ? 0x1p121 : INFINITY};
    const size_t workspace_bytes = tcemu_fold_prepare(fold);
    const size_t line = line_of(layout);
    const tcemu_job job = {.task = reduce_tile,
                           .context = fold,
                           .task_count =
                               layout->results / line * tcemu_divide_up(line, fold->columns),
                           .workspace_bytes = workspace_bytes,
                           .work = fold->rule.elements * WORK_PER_ELEMENT};
    return tcemu_run_job(run, &job, run->whole, NULL, error);
}

tcemu_status tcemu_reduce(const tcemu_op_choice *choice, const tcemu_reduce_args *args,
                          const tcemu_context *context, tcemu_error *error)
{
    tcemu_fold fold;
    TCEMU_TRY(tcemu_reduce_read_plan(choice, &fold.plan, error));
    TCEMU_TRY(tcemu_reduce_read_args(args, &fold.args, &fold.layout, error));
    TCEMU_TRY(tcemu_op_check_memory(&tcemu_reduce_signature, &fold.args, error));
    tcemu_run run;
    TCEMU_TRY(tcemu_run_begin(&run, context, error));
    return tcemu_run_end(&run, run_fold(&fold, &run, error));
}
