#include "cli/lists.h"
#include "cli/observed.h"
#include "cli/plan_tables.h"
#include "cli/product.h"
#include "cli/report.h"

typedef struct explain_options {
    const char *observed;
    cli_list gpus, tables;
    cli_unit_options unit;
    int64_t limit;
    cli_problem_options problem;
    cli_run_options run;
} explain_options;

static const cli_option table[] = {
    CLI_TEXT(explain_options, observed, "observed", "D", "The result to explain. Required."),
    CLI_LIST(explain_options, gpus, "gpu", "NAME[,NAME]...", "Search only these GPUs."),
    CLI_TEXT(explain_options, unit.in, "in", "FORMAT[,FORMAT]",
             "The format in which A and B were multiplied, or one for each, if it is known."),
    CLI_FORMAT(explain_options, unit.accumulator, "acc",
               "The accumulator's format, if it is known."),
    CLI_LIST(explain_options, tables, "plan-table", "FILE",
             "Try the plans that were recorded on a card too. May be repeated."),
    CLI_INTEGER(
        explain_options, limit, "limit", 1, INT32_MAX, "N",
        "Stop after N plans that fit. By default, only where confirming them all would take long."),
    CLI_FORMAT(explain_options, problem.out, "out",
               "The format that D was rounded to. Without it, text is read as f32, NumPy's untyped "
               "16-bit elements as bf16, and integers as the bits of A's format."),
    CLI_GROUP(explain_options, problem, cli_problem_table),
    CLI_GROUP(explain_options, run, cli_run_table),
    {0}};

static tcemu_status find_models(cli_call *call, cli_list given, tcemu_explain_options *search)
{
    cli_list names;
    TCEMU_TRY(cli_split_each(call, given, &names));
    const tcemu_model **models =
        (const tcemu_model **)cli_allocate(call, names.count + 1, sizeof(void *));
    if (!models)
        return TCEMU_NO_MEMORY;
    for (size_t i = 0; i < names.count; i++)
        TCEMU_TRY(tcemu_model_find(names.items[i], &models[i], call->error));
    search->models = models;
    return TCEMU_OK;
}

static tcemu_status run_explain(cli_call *call, const void *given)
{
    const explain_options *options = given;
    if (!options->observed)
        return IO_FAIL(call->error, "give the result to explain: --observed D");
    tcemu_explain_options search = {.size = sizeof search, .limit = (size_t)options->limit};
    if (options->gpus.count)
        TCEMU_TRY(find_models(call, options->gpus, &search));
    TCEMU_TRY(cli_cards_of_tables(call, options->tables, &search.cards));
    cli_request known;
    cli_operands operands;
    cli_observed observed;
    TCEMU_TRY(cli_make_request(call, &options->unit, NULL, &known));
    TCEMU_TRY(cli_load_operands(call, &options->problem, &known, &operands));
    TCEMU_TRY(cli_complete_request(call, &options->problem, &operands, &known.request));
    TCEMU_TRY(
        cli_load_observed(call, options->observed, &operands, options->problem.out, &observed));
    search.any_nan = observed.from_text;

    cli_progress progress = cli_progress_start(call, "explain");
    const tcemu_context context = cli_context(&options->run, &progress);
    const tcemu_report *report = NULL;
    TCEMU_TRY(cli_reword(tcemu_report_explain(&operands.args, &known.request, &observed.tensor,
                                              &search, &context, &report, call->error),
                         call->error));
    return cli_pass_on(call, report, call->report);
}

const cli_command cli_explain_command = {
    .name = "explain",
    .usage = "[OPTION]... A B [C] --observed D",
    .summary = "Find the GPUs and plans that give a result exactly",
    .description =
        "Searches the GPUs, their instructions and the plans around them (split-K, promotion, "
        "TF32 rounding, the order of k, the epilogue) for those that give every bit of D. It "
        "lists all that fit and exits with 0, or shows the nearest and exits with 1.\n"
        "The sign of a zero counts, and so do the bits of a NaN, unless D is text or has been "
        "widened.\n"
        "A +N after an instruction counts others of that model that fit too. --json names them.",
    .examples = "tcemu explain a.npy b.npy --observed d.npy\n"
                "tcemu explain --gpu h100 --in bf16 x.npy w.npy --transpose-b --observed y.npy",
    .min_operands = 2,
    .max_operands = 3,
    .options = table,
    .options_size = sizeof(explain_options),
    .run = run_explain};
