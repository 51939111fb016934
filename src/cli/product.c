#include "cli/product.h"

#include "cli/report.h"

const cli_option cli_product_table[] = {
    CLI_GROUP(cli_product_options, unit, cli_unit_table),
    CLI_FORMAT(cli_product_options, problem.out, "out",
               "The result's format. By default the accumulator's, or with --plan cublas, that of "
               "16-bit inputs."),
    CLI_GROUP(cli_product_options, problem, cli_problem_table),
    CLI_GROUP(cli_product_options, plan, cli_plan_table),
    {0}};

const cli_option cli_run_table[] = {
    CLI_INTEGER(cli_run_options, threads, "threads", 0, TCEMU_MAX_THREADS, "N",
                "Use at most N threads. By default $TCEMU_THREADS, or else one for each CPU."),
    CLI_TEXT(cli_run_options, kernel, "kernel", "NAME",
             "The CPU code to run, from tcemu list --kernels. All give the same bits. By default "
             "$TCEMU_KERNEL, or else the fastest."),
    {0}};

tcemu_context cli_context(const cli_run_options *run, cli_progress *progress)
{
    return (tcemu_context){.size = sizeof(tcemu_context),
                           .threads = (int)run->threads,
                           .kernel = run->kernel,
                           .progress = progress->label ? cli_progress_show : NULL,
                           .progress_context = progress};
}

static void release_report(void *report)
{
    tcemu_report_free(report);
}

tcemu_status cli_open_product(cli_call *call, const cli_product_options *options,
                              cli_product *product)
{
    cli_request made;
    TCEMU_TRY(cli_make_request(call, &options->unit, &options->plan, &made));
    TCEMU_TRY(cli_load_operands(call, &options->problem, &made, &product->operands));
    TCEMU_TRY(cli_complete_request(call, &options->problem, &product->operands, &made.request));
    made.request.shows_overflow = options->shows_overflow;
    TCEMU_TRY(cli_resolve(call, &made, &product->operands.args, &product->choice));
    TCEMU_TRY(cli_note_formats(call, &product->operands, product->choice));

    const tcemu_report *report = NULL;
    TCEMU_TRY(tcemu_report_choice(product->choice, made.unit_file, made.request.plan_text, &report,
                                  call->error));
    TCEMU_TRY(cli_own(call, (void *)report, release_report));
    product->description = report->text;
    return cli_add_members(call, report, call->report);
}

tcemu_status cli_new_result(cli_call *call, const cli_product *product,
                            const tcemu_context *context, tcemu_gemm_args *args, io_tensor **d)
{
    const tcemu_tensor *result = &product->choice->result;
    TCEMU_TRY(cli_new_tensor(call, d));
    TCEMU_TRY(io_at(io_tensor_create(*d, result->format, result->rank, result->shape, call->error),
                    call->error, "the result"));
    if (!args)
        return TCEMU_OK;
    args->size = sizeof *args;
    return tcemu_choice_flatten(product->choice, (*d)->data, context, args, call->error);
}
