/* Running a problem on a chosen unit. */
#include "cli/problem.h"

#include "cli/progress.h"
#include "cli/scales.h"

#include <string.h>

static bool starts_from_c(const cli_choice *choice)
{
    char start[TCEMU_VALUE_SIZE] = "c";
    if (choice->plan)
        tcemu_plan_get(choice->plan, "start", start, NULL);
    return strcmp(start, "c") == 0;
}

json_t *cli_note_rounding(cli_call *call, const cli_problem *problem, const cli_choice *choice)
{
    static const char *const keys[] = {"a", "b", "c"};
    const io_tensor *tensors[] = {problem->a, problem->b, problem->c};
    json_t *counts = json_object();
    for (int i = 0; i < 2 + (problem->c->data && starts_from_c(choice)); i++) {
        tcemu_format format = tcemu_unit_format(choice->unit, (tcemu_operand)i);
        cli_losses losses = cli_count_losses(tensors[i], format);
        cli_note_losses(call, tensors[i]->name, losses, io_tensor_count(tensors[i]), format);
        json_object_set_new(counts, keys[i], json_integer((json_int_t)losses.rounded));
    }
    return counts;
}

tcemu_status cli_prepare(cli_call *call, const cli_problem *problem, const cli_choice *choice,
                         const cli_run_options *run, tcemu_gemm_args *args, io_tensor **d)
{
    *args = problem->args;
    TCEMU_TRY(cli_fit_scales(call, problem, choice->unit, args));
    TCEMU_TRY(cli_new_tensor(call, d));
    TCEMU_TRY(io_at(io_tensor_create(*d, choice->out, problem->rank, problem->shape, call->error),
                    call->error, "the result"));
    args->d = (tcemu_output){(*d)->data, choice->out, (ptrdiff_t)args->n, 1,
                             (ptrdiff_t)(args->m * args->n)};
    args->plan = choice->plan;
    args->threads = (int)run->threads;
    args->kernel = run->kernel;
    return TCEMU_OK;
}

tcemu_status cli_multiply(cli_call *call, const cli_problem *problem, const cli_choice *choice,
                          const cli_run_options *run, io_tensor **d, tcemu_gemm_report *report)
{
    tcemu_gemm_args args;
    TCEMU_TRY(cli_prepare(call, problem, choice, run, &args, d));
    cli_progress progress = cli_progress_start(call, choice->model ? choice->model->name : "unit");
    args.progress = progress.label ? cli_progress_show : NULL;
    args.progress_context = &progress;
    args.report = report;
    tcemu_status status = tcemu_gemm(choice->unit, &args, call->error);
    cli_progress_clear();
    return status;
}
