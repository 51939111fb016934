#include "cli/product.h"

#include "base/text.h"
#include "cli/choice.h"

const cli_option cli_product_table[] = {CLI_GROUP(cli_product_options, unit, cli_unit_table),
                                        CLI_GROUP(cli_product_options, problem, cli_problem_table),
                                        CLI_GROUP(cli_product_options, plan, cli_plan_table),
                                        {0}};

const cli_option cli_run_table[] = {
    CLI_INTEGER(cli_run_options, threads, "threads", 0, TCEMU_MAX_THREADS, "N",
                "Use at most N threads. By default, one for each CPU."),
    CLI_TEXT(cli_run_options, kernel, "kernel", "NAME",
             "The CPU code to run, from tcemu list --kernels. By default, the fastest."),
    {0}};

tcemu_context cli_context(const cli_run_options *run, cli_progress *progress)
{
    return (tcemu_context){.size = sizeof(tcemu_context),
                           .threads = (int)run->threads,
                           .kernel = run->kernel,
                           .progress = progress->label ? cli_progress_show : NULL,
                           .progress_context = progress};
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

    const tcemu_choice *c = product->choice;
    cli_choice old = {.options = options->unit,
                      .model = c->model,
                      .instruction = c->instruction,
                      .unit = (tcemu_unit *)c->unit,
                      .changed = c->changed,
                      .plan = (tcemu_plan *)c->plan,
                      .plan_from_library = c->plan_from_library,
                      .plan_evidence = c->plan_evidence};
    snprintf(old.plan_name, sizeof old.plan_name, "%s", c->plan ? made.request.plan_text : "");
    snprintf(old.plan_source, sizeof old.plan_source, "%s", c->plan_source);
    tcemu_phrase *text = cli_allocate(call, 1, sizeof *text);
    if (!text)
        return TCEMU_NO_MEMORY;
    *text = tcemu_phrase_of("%s\n", cli_choice_text(&old).message);
    product->description = text->text;
    json_object_update_new(call->report, cli_choice_json(&old));
    return TCEMU_OK;
}

tcemu_status cli_new_result(cli_call *call, const cli_product *product,
                            const tcemu_context *context, tcemu_gemm_args *args, io_tensor **d)
{
    const tcemu_tensor *result = &product->choice->result;
    TCEMU_TRY(cli_new_tensor(call, d));
    TCEMU_TRY(io_at(io_tensor_create(*d, result->format, result->rank, result->shape, call->error),
                    call->error, "the result"));
    args->size = sizeof *args;
    return tcemu_choice_flatten(product->choice, (*d)->data, context, args, call->error);
}
