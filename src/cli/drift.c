#include "base/phase.h"
#include "cli/drift_report.h"
#include "cli/lists.h"
#include "cli/observed.h"
#include "cli/options.h"
#include "cli/progress.h"
#include "cli/scales.h"
#include "format/formats.h"

#define USUAL_GPUS "v100,t4,a100,h100,b200,mi300x"

/* A run is one value from each of these. */
enum {
    GPU,
    INSTRUCTION,
    IN,
    ACCUMULATOR,
    PLAN,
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

typedef struct comparison {
    cli_call *call;
    const drift_options *options;
    cli_list axes[AXES];
    bool usual_gpus;
    size_t samples;
    cli_problem problem; /* Before any quantising. */
    /* For each --in: that one, or the same after quantising to a block format. */
    cli_problem *inputs[MOST_RUNS];
} comparison;

typedef struct variant {
    tcemu_error label;
    cli_choice choice;
    tcemu_gemm_args args;
} variant;

static const cli_option table[] = {
    CLI_LIST(drift_options, axes[GPU], "gpu", "NAME[,NAME]...",
             "The GPUs to compare. By default, those of " USUAL_GPUS " that have the formats."),
    CLI_LIST(drift_options, axes[INSTRUCTION], "instruction", "NAME",
             "An instruction, or a part of its name. Repeat it to compare several."),
    CLI_LIST(drift_options, axes[IN], "in", "FORMAT[,FORMAT]",
             "The format in which A and B are multiplied, or one for each. Repeat it to compare."),
    CLI_LIST(drift_options, axes[ACCUMULATOR], "acc", "FORMAT",
             "The accumulator's format. Repeat it to compare."),
    CLI_LIST(drift_options, axes[PLAN], "plan", "PLAN",
             "A plan, as for tcemu gemm. Repeat it to compare."),
    CLI_LIST(drift_options, tables, "plan-table", "FILE",
             "Add a table of recorded plans to those that --plan cublas draws on."),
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
    CLI_GROUP(drift_options, problem, cli_problem_table),
    CLI_GROUP(drift_options, run, cli_run_table),
    {0}};

static size_t length_of(cli_list axis)
{
    return axis.count ? axis.count : 1;
}

static tcemu_status list_gpus(comparison *work)
{
    const drift_options *options = work->options;
    work->usual_gpus = !options->axes[GPU].count && !options->file;
    return work->usual_gpus ? cli_split(work->call, USUAL_GPUS, &work->axes[GPU])
                            : cli_split_each(work->call, options->axes[GPU], &work->axes[GPU]);
}

static size_t count_variants(const comparison *work)
{
    size_t count = 1;
    for (int axis = 0; axis < AXES && count <= MOST_RUNS; axis++)
        count *= length_of(work->axes[axis]);
    return count;
}

/* The label names the GPU, and whatever else is not the same in all runs. */
static tcemu_status describe_variant(const comparison *work, size_t index, cli_unit_options *unit,
                                     cli_plan_options *plan, tcemu_error *label)
{
    const char **values[AXES] = {0};
    for (int axis = AXES - 1; axis >= 0; axis--) {
        if (work->axes[axis].count)
            values[axis] = &work->axes[axis].items[index % work->axes[axis].count];
        index /= length_of(work->axes[axis]);
    }
    const drift_options *options = work->options;
    tcemu_error_set(label, "%s", values[GPU] ? *values[GPU] : options->file);
    for (int axis = GPU + 1; axis < AXES; axis++) {
        if (work->axes[axis].count > 1)
            tcemu_error_append(label, " %s%s", axis == ACCUMULATOR ? "acc=" : "", *values[axis]);
    }
    *unit = (cli_unit_options){.gpu = values[GPU] ? *values[GPU] : NULL,
                               .instruction = values[INSTRUCTION] ? *values[INSTRUCTION] : NULL,
                               .in = values[IN] ? *values[IN] : NULL,
                               .file = options->file,
                               .set = options->set};
    *plan = (cli_plan_options){{values[PLAN], values[PLAN] != NULL}, options->tables};
    if (!values[ACCUMULATOR])
        return TCEMU_OK;
    tcemu_error *error = work->call->error;
    return io_at(tcemu_format_parse(*values[ACCUMULATOR], &unit->accumulator, error), error,
                 "--acc");
}

/* Data of 32 bits or more that nobody asked to narrow keeps the accumulator's format, so that a GPU
 * that falls back on f16 can be held against one with tf32. */
static tcemu_format output_format(const comparison *work, const cli_choice *choice)
{
    const cli_problem *problem = &work->problem;
    bool wide = tcemu_format_bytes(problem->a->format) > 2 && !choice->options.in;
    return problem->out || wide || choice->plan_from_library ? choice->out : TCEMU_NO_FORMAT;
}

static tcemu_status prepare_variant(const comparison *work, size_t index, variant *made)
{
    cli_call *call = work->call;
    cli_unit_options unit;
    cli_plan_options plan;
    TCEMU_TRY(describe_variant(work, index, &unit, &plan, &made->label));
    size_t alike = length_of(work->axes[ACCUMULATOR]) * length_of(work->axes[PLAN]);
    cli_problem problem = *work->inputs[index / alike % length_of(work->axes[IN])];
    problem.args.k = work->problem.args.k;
    TCEMU_TRY(cli_choose_unit(call, &unit, &problem, &made->choice));
    TCEMU_TRY(cli_choose_plan(call, &plan, &problem, &made->choice));
    made->args = problem.args;
    made->args.d.format = output_format(work, &made->choice);
    made->args.plan = made->choice.plan;
    return cli_fit_scales(call, &problem, made->choice.unit, &made->args);
}

static tcemu_status prepare_variants(const comparison *work, variant *variants, size_t *count)
{
    tcemu_error left_out = {""};
    tcemu_status status = TCEMU_OK;
    for (size_t i = 0; i < count_variants(work); i++) {
        status = prepare_variant(work, i, &variants[*count]);
        if (status == TCEMU_OK)
            ++*count;
        else if (work->usual_gpus)
            tcemu_error_append(&left_out, "%s%s", *left_out.message ? ", " : "",
                               variants[*count].label.message);
        else
            return status;
    }
    if (*count && *left_out.message)
        cli_note(work->call, "left out, for want of such an instruction: %s", left_out.message);
    return *count ? TCEMU_OK : status;
}

static tcemu_status add_observed(const comparison *work, tcemu_drift *drift,
                                 const cli_observed *observed, json_t *runs)
{
    for (size_t i = 0; i < work->options->observed.count; i++) {
        TCEMU_TRY(tcemu_drift_add_observed(drift, &observed[i].matrix, work->call->error));
        json_array_append_new(runs, json_pack("{so sb}", "label",
                                              io_json_text(work->options->observed.items[i]),
                                              "observed", true));
    }
    return TCEMU_OK;
}

static tcemu_status add_variant(tcemu_drift *drift, variant *run, json_t *runs, tcemu_error *error)
{
    TCEMU_TRY(io_at(tcemu_drift_add(drift, run->choice.unit, &run->args, error), error, "%s",
                    run->label.message));
    json_t *entry = json_pack("{so sb}", "label", io_json_text(run->label.message), "observed", 0);
    json_object_update_new(entry, cli_choice_json(&run->choice));
    return json_array_append_new(runs, entry) ? TCEMU_OUT_OF_MEMORY(error) : TCEMU_OK;
}

static bool has_given_scales(const comparison *work)
{
    return work->options->problem.scale_a || work->options->problem.scale_b;
}

static void set_running(const comparison *work, tcemu_phase *phase, tcemu_gemm_args *args)
{
    args->threads = (int)work->options->run.threads;
    args->kernel = work->options->run.kernel;
    args->progress = tcemu_phase_report;
    args->progress_context = phase;
}

static tcemu_status compare(const comparison *work, tcemu_phase whole, json_t *report)
{
    cli_call *call = work->call;
    size_t count = 0;
    variant *variants = cli_allocate(call, count_variants(work), sizeof *variants);
    cli_observed *observed =
        cli_allocate(call, length_of(work->options->observed), sizeof *observed);
    if (!variants || !observed)
        return TCEMU_NO_MEMORY;
    TCEMU_TRY(prepare_variants(work, variants, &count));
    for (size_t i = 0; i < work->options->observed.count; i++)
        TCEMU_TRY(cli_load_observed(call, work->options->observed.items[i], &work->problem,
                                    &observed[i]));

    /* The exact result, each run, and the statistics. */
    size_t parts = count + 2;
    tcemu_phase phase = tcemu_phase_part(whole, 0, parts);
    for (size_t i = 0; i < count; i++)
        set_running(work, &phase, &variants[i].args);
    /* Scales that were given take their format from a unit. */
    tcemu_gemm_args product = variants[0].args;
    if (!has_given_scales(work)) {
        product = work->problem.args;
        set_running(work, &phase, &product);
    }
    json_object_update_new(report,
                           json_pack("{sI sI sI sI s[]}", "batch", (json_int_t)product.batch, "m",
                                     (json_int_t)product.m, "n", (json_int_t)product.n, "k",
                                     (json_int_t)product.k, "runs"));
    json_t *runs = json_object_get(report, "runs");
    tcemu_drift *drift = NULL;
    tcemu_status status = tcemu_drift_create(&product, work->samples, (uint64_t)work->options->seed,
                                             &drift, call->error);
    for (size_t i = 0; status == TCEMU_OK && i < count; i++) {
        phase = tcemu_phase_part(whole, i + 1, parts);
        status = add_variant(drift, &variants[i], runs, call->error);
    }
    if (status == TCEMU_OK)
        status = add_observed(work, drift, observed, runs);
    if (status == TCEMU_OK)
        status = cli_drift_measure(drift, tcemu_phase_part(whole, parts - 1, parts), report,
                                   call->error);
    tcemu_drift_free(drift);
    return status;
}

static tcemu_status sweep(comparison *work, tcemu_phase whole)
{
    cli_call *call = work->call;
    cli_list depths;
    if (work->options->observed.count)
        return IO_FAIL(call->error, "--observed holds the result for one k, and cannot be swept");
    TCEMU_TRY(cli_split(call, work->options->sweep, &depths));
    int64_t *k = cli_allocate(call, depths.count, sizeof *k);
    if (!k)
        return TCEMU_NO_MEMORY;
    double total = 0;
    for (size_t i = 0; i < depths.count; i++) {
        TCEMU_TRY(cli_parse_integer("--sweep-k", depths.items[i], 1, (int64_t)work->problem.args.k,
                                    &k[i], call->error));
        total += (double)k[i];
    }
    cli_report(call, "sweep", json_array());
    for (size_t i = 0; i < depths.count; i++) {
        json_t *report = json_object();
        if (json_array_append_new(json_object_get(call->report, "sweep"), report))
            return TCEMU_OUT_OF_MEMORY(call->error);
        work->problem.args.k = (size_t)k[i];
        whole.length = (double)k[i] / total;
        TCEMU_TRY(compare(work, whole, report));
        whole.start += whole.length;
    }
    return TCEMU_OK;
}

/* Quantising is a run's input rounding, so the exact result is that of the data as it came. */
static tcemu_status load_problems(comparison *work, cli_unit_options unit)
{
    cli_call *call = work->call;
    const cli_problem_options *given = &work->options->problem;
    cli_problem_options plain = *given;
    const char *plain_in = NULL;
    for (size_t i = 0; i < length_of(work->axes[IN]); i++) {
        tcemu_format formats[2];
        const tcemu_block_format *blocks[2];
        unit.in = work->axes[IN].count ? work->axes[IN].items[i] : NULL;
        TCEMU_TRY(cli_parse_in(call, unit.in, formats, blocks));
        work->inputs[i] = &work->problem;
        if (!blocks[0] || has_given_scales(work)) {
            plain_in = plain_in ? plain_in : unit.in;
            continue;
        }
        plain.blocks = (cli_block_options){0};
        work->inputs[i] = cli_allocate(call, 1, sizeof(cli_problem));
        if (!work->inputs[i])
            return TCEMU_NO_MEMORY;
        TCEMU_TRY(cli_load_problem(call, given, &unit, call->operands, work->inputs[i]));
    }
    unit.in = plain_in;
    return cli_load_problem(call, &plain, &unit, call->operands, &work->problem);
}

static tcemu_status start(comparison *work)
{
    cli_call *call = work->call;
    const drift_options *options = work->options;
    memcpy(work->axes, options->axes, sizeof work->axes);
    TCEMU_TRY(list_gpus(work));
    if (count_variants(work) + options->observed.count > MOST_RUNS)
        return IO_FAIL(call->error, "these options make more than %d runs", MOST_RUNS);

    int64_t samples = options->samples ? INT64_MAX : TCEMU_DEFAULT_SAMPLES;
    if (options->samples && strcmp(options->samples, "all") != 0)
        TCEMU_TRY(
            cli_parse_integer("--samples", options->samples, 1, INT64_MAX, &samples, call->error));
    work->samples = (size_t)samples;

    cli_unit_options first;
    cli_plan_options plan;
    tcemu_error label;
    TCEMU_TRY(describe_variant(work, 0, &first, &plan, &label));
    return load_problems(work, first);
}

static tcemu_status run_drift(cli_call *call, const void *options)
{
    comparison work = {.call = call, .options = options};
    TCEMU_TRY(start(&work));
    cli_progress progress = cli_progress_start(call, "drift");
    tcemu_phase whole = {cli_progress_show, &progress, 0, 1};
    tcemu_status status =
        work.options->sweep ? sweep(&work, whole) : compare(&work, whole, call->report);
    cli_progress_clear();
    if (status != TCEMU_OK || call->json)
        return status;
    return work.options->sweep ? cli_drift_print_sweep(call, json_object_get(call->report, "sweep"))
                               : cli_drift_print(call, call->report);
}

const cli_command cli_drift_command = {
    .name = "drift",
    .usage = "[--gpu NAME,...] [OPTION]... A B [C]",
    .summary = "Compare one product across GPUs, formats and plans",
    .description =
        "Runs the product once for each combination of --gpu, --instruction, --in, --acc and "
        "--plan. It measures each run against the exact result and against the others, in the "
        "accumulator and after rounding to the output's format. It splits the error into input "
        "rounding, accumulation and output rounding, and gives the rtol and atol that a test "
        "across these runs needs on this data.\n"
        "Without --out, the output has the format of 16-bit inputs, and is bf16 for narrower ones. "
        "Wider data keeps the accumulator's format unless --in narrows it.",
    .examples = "tcemu drift --gpu v100,a100,h100 a.npy b.npy\n"
                "tcemu drift --gpu h100 --in f16 --in bf16 --in e4m3 a.npy b.npy\n"
                "tcemu drift --gpu h100 --in e4m3 --plan bare --plan promotion=128 "
                "--sweep-k 256,1024,4096 a.npy b.npy",
    .min_operands = 2,
    .max_operands = 3,
    .options = table,
    .options_size = sizeof(drift_options),
    .run = run_drift};
