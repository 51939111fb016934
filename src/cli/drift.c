#include "cli/lists.h"
#include "cli/observed.h"
#include "cli/options.h"
#include "cli/plan_tables.h"
#include "cli/product.h"
#include "cli/report.h"

#include <string.h>

/* A run is one value from each of these. */
enum {
    GPU,
    INSTRUCTION,
    IN,
    ACCUMULATOR,
    PLAN,
    BATCH_SIZE,
    AXES
};

enum {
    MOST_RUNS = 64
};

typedef struct drift_options {
    cli_list axes[AXES];
    cli_list set, tables, observed;
    const char *file, *sweep, *samples;
    int64_t seed;
    cli_problem_options problem;
    cli_run_options run;
} drift_options;

/* The call owns all of it. */
typedef struct comparison {
    cli_list axes[AXES];
    bool usual_gpus;
    cli_operands operands;
    size_t count;
    struct {
        tcemu_drift_run run;
        tcemu_phrase label;
        cli_request request;
        cli_observed observed;
    } each[MOST_RUNS];
    const tcemu_drift_run *runs[MOST_RUNS + 1];
} comparison;

static const cli_option table[] = {
    CLI_LIST(drift_options, axes[GPU], "gpu", "NAME[,NAME]...",
             "The GPUs to compare. By default, those of V100, T4, A100, H100, B200 and MI300X "
             "that have the formats."),
    CLI_LIST(drift_options, axes[INSTRUCTION], "instruction", "NAME",
             "An instruction, or a part of its name. Repeat it to compare several."),
    CLI_LIST(drift_options, axes[IN], "in", "FORMAT[,FORMAT]",
             "The format in which A and B are multiplied, or one for each. Repeat it to compare."),
    CLI_LIST(drift_options, axes[ACCUMULATOR], "acc", "FORMAT",
             "The accumulator's format. Repeat it to compare."),
    CLI_LIST(drift_options, axes[PLAN], "plan", "PLAN",
             "A plan, as for tcemu gemm. Repeat it to compare."),
    CLI_LIST(drift_options, axes[BATCH_SIZE], "batch-size", "N[,N]...",
             "Give every row of A the plan that the library takes for N rows. It implies --plan "
             "cublas."),
    CLI_LIST(drift_options, tables, "plan-table", "FILE",
             "Recorded plans for --plan cublas, in the runs of the card that they are for. May be "
             "repeated."),
    CLI_LIST(drift_options, set, "set", "KEY=VALUE", "Change a parameter of every run's unit."),
    CLI_TEXT(drift_options, file, "unit", "FILE",
             "Take parameters of every run's unit from a JSON file."),
    CLI_LIST(drift_options, observed, "observed", "D",
             "Compare a result from elsewhere too. May be repeated."),
    CLI_TEXT(drift_options, sweep, "sweep-k", "K[,K]...",
             "Measure the product of the first K columns of A and rows of B, for each K."),
    CLI_TEXT(drift_options, samples, "samples", "N|all",
             "Compare at most N outputs, from rows and columns picked at random. By default 2^20."),
    CLI_INTEGER(drift_options, seed, "seed", 0, INT64_MAX, "N", "Picks the sample."),
    CLI_FORMAT(
        drift_options, problem.out, "out",
        "The output's format. By default that of 16-bit inputs, and bf16 for narrower ones, or f32 "
        "with --plan cublas. Wider data keeps the accumulator's format unless --in narrows it."),
    CLI_GROUP(drift_options, problem, cli_problem_table),
    CLI_GROUP(drift_options, run, cli_run_table),
    {0}};

static size_t length_of(cli_list axis)
{
    return axis.count ? axis.count : 1;
}

static tcemu_status list_gpus(cli_call *call, const drift_options *options, comparison *work)
{
    work->usual_gpus = !options->axes[GPU].count && !options->file;
    if (!work->usual_gpus)
        return cli_split_each(call, options->axes[GPU], &work->axes[GPU]);
    tcemu_phrase names = {""};
    for (size_t i = 0; tcemu_drift_usual_gpu(i); i++)
        tcemu_phrase_add(&names, "%s%s", i ? "," : "", tcemu_drift_usual_gpu(i));
    return cli_split(call, names.text, &work->axes[GPU]);
}

static size_t count_combinations(const comparison *work)
{
    size_t count = 1;
    for (int axis = 0; axis < AXES && count <= MOST_RUNS; axis++)
        count *= length_of(work->axes[axis]);
    return count;
}

static tcemu_drift_run *add_run(comparison *work, const char *label)
{
    tcemu_drift_run *run = &work->each[work->count].run;
    *run = (tcemu_drift_run){.size = sizeof *run, .label = label};
    work->runs[work->count++] = run;
    return run;
}

/* The label names the GPU, and whatever else is not the same in all runs. */
static tcemu_status add_combination(cli_call *call, const drift_options *options, comparison *work)
{
    const char *values[AXES] = {0};
    size_t index = work->count;
    tcemu_phrase *label = &work->each[index].label;
    cli_request *made = &work->each[index].request;
    for (int axis = AXES - 1; axis >= 0; index /= length_of(work->axes[axis--])) {
        if (work->axes[axis].count)
            values[axis] = work->axes[axis].items[index % work->axes[axis].count];
    }
    *label = tcemu_phrase_of("%s", values[GPU] ? values[GPU] : options->file);
    for (int axis = GPU + 1; axis < AXES; axis++) {
        const char *key = axis == ACCUMULATOR ? "acc=" : axis == BATCH_SIZE ? "batch=" : "";
        if (work->axes[axis].count > 1)
            tcemu_phrase_add(label, " %s%s", key, values[axis]);
    }
    int64_t rows = 0;
    if (values[BATCH_SIZE]) {
        TCEMU_TRY(cli_parse_integer("--batch-size", values[BATCH_SIZE], 1, INT32_MAX, &rows,
                                    call->error));
        values[PLAN] = values[PLAN] ? values[PLAN] : "cublas";
    }
    cli_unit_options unit = {values[GPU], values[INSTRUCTION], values[IN], options->file,
                             .set = options->set};
    const cli_plan_options plan = {.plan = {&values[PLAN], values[PLAN] != NULL}};
    if (values[ACCUMULATOR])
        TCEMU_TRY(io_at(tcemu_format_parse(values[ACCUMULATOR], &unit.accumulator, call->error),
                        call->error, "--acc"));
    tcemu_status status = cli_make_request(call, &unit, &plan, made);
    made->request.library_rows = (size_t)rows;
    tcemu_drift_run *run = add_run(work, label->text);
    run->card = made->card;
    run->request = &made->request;
    run->optional = work->usual_gpus;
    /* The library leaves out a usual GPU that lacks the instruction, and says so. */
    bool lacks_it = work->usual_gpus &&
                    tcemu_request_check(run->card, run->request, NULL, NULL) == TCEMU_UNSUPPORTED;
    return lacks_it ? TCEMU_OK : status;
}

static bool quantizes(const cli_request *made)
{
    const char *name = made->request.in_format[0];
    return name &&
           tcemu_block_format_find(name, &(const tcemu_block_format *){0}, NULL) == TCEMU_OK;
}

/* Untyped files hold the format of the first run that has one. Where only some runs quantise, the
 * options of quantising are theirs alone. */
static tcemu_status load_operands(cli_call *call, const drift_options *options, comparison *work)
{
    const cli_request *reader = &work->each[0].request;
    bool any_quantizes = false;
    for (size_t i = 0; i < work->count; i++) {
        reader = reader->formats[0] ? reader : &work->each[i].request;
        any_quantizes = any_quantizes || quantizes(&work->each[i].request);
    }
    TCEMU_TRY(cli_load_operands(call, &options->problem, reader, &work->operands));
    for (size_t i = 0; i < work->count; i++) {
        cli_problem_options own = options->problem;
        cli_request *made = &work->each[i].request;
        if (any_quantizes && !quantizes(made))
            own.blocks = (cli_block_options){0};
        TCEMU_TRY(cli_complete_request(call, &own, &work->operands, &made->request));
    }
    return TCEMU_OK;
}

static tcemu_status list_runs(cli_call *call, const drift_options *options, comparison *work)
{
    memcpy(work->axes, options->axes, sizeof work->axes);
    TCEMU_TRY(list_gpus(call, options, work));
    work->axes[BATCH_SIZE] = (cli_list){0};
    TCEMU_TRY(cli_split_each(call, options->axes[BATCH_SIZE], &work->axes[BATCH_SIZE]));
    if (count_combinations(work) + options->observed.count > MOST_RUNS)
        return IO_FAIL(call->error, "these options make more than %d runs", MOST_RUNS);
    cli_request *requests[MOST_RUNS];
    while (work->count < count_combinations(work)) {
        requests[work->count] = &work->each[work->count].request;
        TCEMU_TRY(add_combination(call, options, work));
    }
    TCEMU_TRY(cli_add_tables(call, options->tables, requests, work->count));
    TCEMU_TRY(load_operands(call, options, work));
    for (size_t i = 0; i < options->observed.count; i++) {
        const char *path = options->observed.items[i];
        cli_observed *observed = &work->each[work->count].observed;
        TCEMU_TRY(cli_load_observed(call, path, &work->operands, options->problem.out, observed));
        add_run(work, path)->observed = &observed->tensor;
    }
    return TCEMU_OK;
}

static tcemu_status parse_sweep(cli_call *call, const char *text, const tcemu_tensor *a,
                                tcemu_drift_options *measure)
{
    cli_list parts;
    TCEMU_TRY(cli_split(call, text, &parts));
    size_t *lengths = cli_allocate(call, parts.count, sizeof *lengths);
    if (!lengths)
        return TCEMU_NO_MEMORY;
    int64_t longest = a->rank ? (int64_t)a->shape[a->rank - 1] : 1;
    for (size_t i = 0; i < parts.count; i++) {
        int64_t k = 0;
        TCEMU_TRY(cli_parse_integer("--sweep-k", parts.items[i], 1, longest, &k, call->error));
        lengths[i] = (size_t)k;
    }
    measure->sweep = lengths;
    measure->sweep_count = parts.count;
    return TCEMU_OK;
}

static tcemu_status run_drift(cli_call *call, const void *given)
{
    const drift_options *options = given;
    int64_t samples = options->samples ? INT64_MAX : 0;
    if (options->samples && strcmp(options->samples, "all") != 0)
        TCEMU_TRY(
            cli_parse_integer("--samples", options->samples, 1, INT64_MAX, &samples, call->error));
    tcemu_drift_options measure = {
        .size = sizeof measure, .samples = (size_t)samples, .seed = (uint64_t)options->seed};
    comparison *work = cli_allocate(call, 1, sizeof *work);
    if (!work)
        return TCEMU_NO_MEMORY;
    TCEMU_TRY(list_runs(call, options, work));
    if (options->sweep)
        TCEMU_TRY(parse_sweep(call, options->sweep, &work->operands.args.a, &measure));

    cli_progress progress = cli_progress_start(call, "drift");
    const tcemu_context context = cli_context(&options->run, &progress);
    const tcemu_report *report = NULL;
    TCEMU_TRY(cli_reword(tcemu_report_drift(&work->operands.args, work->runs, &measure, &context,
                                            &report, call->error),
                         call->error));
    return cli_pass_on(call, report, call->report);
}

const cli_command cli_drift_command = {
    .name = "drift",
    .usage = "[--gpu NAME,...] [OPTION]... A B [C]",
    .summary = "Compare one product across GPUs, formats, plans and batch sizes",
    .description =
        "Runs the product once for each combination of --gpu, --instruction, --in, --acc, "
        "--plan and --batch-size, up to 64 in all. It measures each run against the exact result "
        "and against the others, in the accumulator and after rounding to the output's format. It "
        "splits the error into input "
        "rounding, accumulation and output rounding, and gives the rtol and atol that a test "
        "across these runs needs on this data. Where a library's plan is not recorded, it gives "
        "the range over the plausible ones.",
    .examples = "tcemu drift --gpu v100,a100,h100 a.npy b.npy\n"
                "tcemu drift --gpu a100 --batch-size 1,8,512 a.npy b.npy\n"
                "tcemu drift --gpu h100 --in f16 --in bf16 --in e4m3 a.npy b.npy\n"
                "tcemu drift --gpu h100 --in e4m3 --plan bare --plan promotion=128 "
                "--sweep-k 256,1024,4096 a.npy b.npy",
    .min_operands = 2,
    .max_operands = 3,
    .options = table,
    .options_size = sizeof(drift_options),
    .run = run_drift};
