#include "cli/faults.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "cli/report.h"

typedef struct exceptions_options {
    cli_watched_options watched;
    cli_output_options output;
    cli_run_options run;
} exceptions_options;

static const exceptions_options defaults = {.watched.product.shows_overflow = true};

static const cli_option table[] = {CLI_GROUP(exceptions_options, watched, cli_watched_table),
                                   CLI_TEXT(exceptions_options, output.path, "output", "FILE",
                                            "Write the result too.", .letter = 'o'),
                                   CLI_GROUP(exceptions_options, run, cli_run_table),
                                   {0}};

static tcemu_status run_exceptions(cli_call *call, const void *given)
{
    const exceptions_options *options = given;
    cli_watched watched;
    io_tensor *d = NULL;
    TCEMU_TRY(cli_load_watched(call, &options->watched, &watched));
    cli_progress progress = cli_progress_start(call, "exceptions");
    const tcemu_context context = cli_context(&options->run, &progress);
    TCEMU_TRY(cli_new_result(call, &watched.product, NULL, NULL, &d));
    if (options->output.path)
        TCEMU_TRY(cli_check_output(call, &options->output, d));

    const tcemu_report *report = NULL;
    TCEMU_TRY(tcemu_report_exceptions(watched.product.choice, d->data, watched.faults,
                                      watched.fault_count, &context, &report, call->error));
    cli_print_watched(call, &watched);
    TCEMU_TRY(cli_pass_on(call, report, call->report));
    if (!options->output.path)
        return TCEMU_OK;
    return cli_write_output(call, &options->output, d, (io_save_options){.name = "d"});
}

const cli_command cli_exceptions_command = {
    .name = "exceptions",
    .usage = "--gpu NAME [OPTION]... A B [C] [-o D]",
    .summary = "Find the NaNs, infinities, overflows, subnormals and flushes of a product",
    .description =
        "Runs gemm, and counts the exceptional values in the input casts, the sum inside the "
        "matrix "
        "unit, the plan's epilogue and the output cast. For each kind it says whether it appeared, "
        "propagated or disappeared, and where it did so first. trace --at then draws that output.",
    .examples = "tcemu exceptions --gpu v100 --acc f16 a.npy b.npy\n"
                "tcemu exceptions --gpu mi250x --out f16 gradient.npy weight.npy --json",
    .min_operands = 2,
    .max_operands = 3,
    .options = table,
    .options_size = sizeof(exceptions_options),
    .defaults = &defaults,
    .run = run_exceptions};
