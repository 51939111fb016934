#include "cli/faults.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "cli/report.h"

typedef struct inject_options {
    cli_watched_options watched;
    cli_output_options output;
    int64_t show;
    cli_run_options run;
} inject_options;

static const inject_options defaults = {.show = 20};

static const cli_option table[] = {
    CLI_GROUP(inject_options, watched, cli_watched_table),
    CLI_INTEGER(inject_options, show, "show", 0, 1 << 16, "N",
                "List at most N of the changed outputs. By default 20."),
    CLI_TEXT(inject_options, output.path, "output", "FILE", "Write the faulty result.",
             .letter = 'o'),
    CLI_GROUP(inject_options, run, cli_run_table),
    {0}};

static tcemu_status run_inject(cli_call *call, const void *given)
{
    const inject_options *options = given;
    if (!options->watched.faults.count)
        return IO_FAIL(call->error,
                       "give a --fault, such as accumulator,bit=30,k=0,row=0,column=0");
    cli_watched watched;
    tcemu_gemm_args args;
    io_tensor *faulty = NULL;
    TCEMU_TRY(cli_load_watched(call, &options->watched, &watched));
    cli_progress progress = cli_progress_start(call, "inject");
    const tcemu_context context = cli_context(&options->run, &progress);
    TCEMU_TRY(cli_new_result(call, &watched.product, &context, &args, &faulty));
    if (options->output.path)
        TCEMU_TRY(cli_check_output(call, &options->output, faulty));

    TCEMU_TRY(tcemu_gemm_inject(watched.product.choice->unit, &args, watched.faults,
                                watched.fault_count, call->error));
    io_tensor *golden = NULL;
    TCEMU_TRY(cli_new_result(call, &watched.product, &context, &args, &golden));
    TCEMU_TRY(tcemu_gemm(watched.product.choice->unit, &args, call->error));

    const tcemu_report *report = NULL;
    TCEMU_TRY(tcemu_report_changes(golden->data, faulty->data, golden->format, args.batch, args.m,
                                   args.n, (size_t)options->show, &report, call->error));
    cli_print_watched(call, &watched);
    TCEMU_TRY(cli_pass_on(call, report, call->report));
    if (!options->output.path)
        return TCEMU_OK;
    return cli_write_output(call, &options->output, faulty, (io_save_options){.name = "d"});
}

const cli_command cli_inject_command = {
    .name = "inject",
    .usage = "--gpu NAME --fault FAULT... [OPTION]... A B [C] [-o D]",
    .summary = "Flip or stick a bit inside the matrix unit",
    .description =
        "Runs gemm with the faults and without, and lists the outputs that differ. A fault strikes "
        "factor or product k of one output's sum, or its accumulator after the block that holds k. "
        "trace and exceptions take --fault too.",
    .examples =
        "tcemu inject --gpu a100 --fault accumulator,bit=30,k=64,row=1,column=2 a.npy b.npy\n"
        "tcemu inject --gpu h100 --fault a,bit=9,stuck=1,k=all,column=all a.npy b.npy -o d.npy",
    .min_operands = 2,
    .max_operands = 3,
    .options = table,
    .options_size = sizeof(inject_options),
    .defaults = &defaults,
    .run = run_inject};
