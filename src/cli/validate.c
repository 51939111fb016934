#include "cli/harness.h"
#include "cli/progress.h"
#include "cli/python.h"
#include "cli/report.h"
#include "record/validation.h"

typedef struct validate_options {
    cli_unit_options unit;
    const char *kernel, *output;
    int64_t threads;
} validate_options;

static const cli_option table[] = {
    CLI_TEXT(validate_options, unit.gpu, "gpu", "NAME",
             "Replay on this GPU's model, and not on that of the recorded card."),
    CLI_TEXT(validate_options, unit.instruction, "instruction", "NAME",
             "Replay on this instruction, and not on the recorded one."),
    CLI_LIST(validate_options, unit.set, "set", "KEY=VALUE",
             "Change a parameter of the unit, to test a hypothesis. May be repeated."),
    CLI_TEXT(validate_options, unit.file, "unit", "FILE",
             "Take parameters of the unit from a JSON file."),
    CLI_TEXT(validate_options, kernel, "kernel", "NAME",
             "The CPU code to run, from tcemu list --kernels, or all. By default, the fastest."),
    CLI_INTEGER(validate_options, threads, "threads", 0, TCEMU_MAX_THREADS, "N",
                "Use at most N threads."),
    CLI_TEXT(validate_options, output, "output", "FOLDER",
             "Keep the files of a .zip archive, its plan table among them, in this new folder.",
             .letter = 'o'),
    {0}};

static json_int_t number_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static const char *text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static void print_mismatch(const char *file, const json_t *mismatch)
{
    static const char *const keys[] = {"a", "b", "scale_a", "scale_b", "c", "card", "model"};
    cli_print(stdout, "\nFirst mismatch in %s, ", file);
    if (number_at(mismatch, "line"))
        printf("line %lld", number_at(mismatch, "line"));
    else
        printf("tile %lld, row %lld, column %lld", number_at(mismatch, "tile"),
               number_at(mismatch, "row"), number_at(mismatch, "column"));
    printf(" (%s kernel):\n", text_at(mismatch, "kernel"));
    for (size_t i = 0; i < TCEMU_COUNT(keys); i++) {
        const json_t *part = json_object_get(mismatch, keys[i]);
        if (!part)
            continue;
        printf("  %-7s", keys[i]);
        for (size_t j = 0; j < json_array_size(part); j++)
            printf(" %s", json_string_value(json_array_get(part, j)));
        if (json_is_object(part))
            printf(" %s  %s", text_at(part, "bits"), text_at(part, "value"));
        putchar('\n');
    }
}

static tcemu_status print_outcomes(cli_call *call)
{
    const json_t *rows = json_object_get(call->report, "recordings");
    tcemu_table shown = tcemu_table_of("card|instruction|>compared|>mismatches");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        tcemu_cell(&shown, "%s", text_at(row, "card"));
        tcemu_cell(&shown, "%s", text_at(row, "instruction"));
        tcemu_cell(&shown, "%lld", number_at(row, "compared"));
        tcemu_cell(&shown, "%lld", number_at(row, "mismatches"));
    }
    TCEMU_TRY(cli_print_table(call, &shown));
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *mismatch = json_object_get(json_array_get(rows, i), "first_mismatch");
        if (mismatch)
            print_mismatch(text_at(json_array_get(rows, i), "file"), mismatch);
    }
    json_int_t compared = number_at(call->report, "compared");
    json_int_t mismatches = number_at(call->report, "mismatches");
    printf("\n%lld result%s compared, %lld mismatch%s\n", compared, compared == 1 ? "" : "s",
           mismatches, mismatches == 1 ? "" : "es");
    return TCEMU_OK;
}

static tcemu_status report(cli_call *call)
{
    call->mismatch = number_at(call->report, "mismatches") > 0;
    call->partial = true;
    const json_t *ignored = json_object_get(call->report, "ignored");
    size_t count = json_array_size(ignored);
    if (count && !call->json)
        cli_note(call, "left out %zu file%s no recording of an instruction: %s%s", count,
                 count == 1 ? " that is" : "s that are",
                 json_string_value(json_array_get(ignored, 0)),
                 count == 1 ? "" : " and others, which --json lists");
    if (!call->json && number_at(call->report, "compared"))
        TCEMU_TRY(print_outcomes(call));
    fflush(stdout);

    /* The last failure is the command's own. */
    const json_t *failures = json_object_get(call->report, "failures");
    count = json_array_size(failures);
    for (size_t i = 0; i + 1 < count; i++)
        cli_print(stderr, "tcemu: %s\n", json_string_value(json_array_get(failures, i)));
    if (count)
        return IO_FAIL(call->error, "%s", json_string_value(json_array_get(failures, count - 1)));
    return TCEMU_OK;
}

static void show_progress(void *progress, size_t results_compared)
{
    cli_progress_count(progress, results_compared, "results");
}

static tcemu_status validate_archive(cli_call *call, const validate_options *options)
{
    const cli_unit_options *unit = &options->unit;
    if (call->operands.count > 1 || unit->gpu || unit->instruction || unit->file ||
        unit->set.count || options->kernel || options->threads)
        return IO_FAIL(call->error, "an archive goes only with --output. For the other options, "
                                    "unpack it with that, and give the folder");
    return cli_hand_to_archive(call, "validate", options->output, call->operands);
}

static tcemu_status run_validate(cli_call *call, const void *given)
{
    const validate_options *options = given;
    for (size_t i = 0; i < call->operands.count; i++) {
        if (io_has_suffix(call->operands.items[i], ".zip"))
            return validate_archive(call, options);
    }
    if (options->output)
        return IO_FAIL(call->error, "--output goes with a .zip archive");
    cli_unit_changes changes = {call, &options->unit};
    cli_progress progress = cli_progress_start(call, "validate");
    struct validation_request request = {.paths = call->operands.items,
                                         .path_count = call->operands.count,
                                         .gpu = options->unit.gpu,
                                         .instruction = options->unit.instruction,
                                         .chooser = cli_unit_chooser(&changes),
                                         .replay = {options->kernel, (int)options->threads},
                                         .progress = show_progress,
                                         .progress_context = &progress};
    TCEMU_TRY(cli_make_request(
        call, &(cli_unit_options){.file = options->unit.file, .set = options->unit.set}, NULL,
        &(cli_request){0}));
    TCEMU_TRY(validate_recordings(&request, call->report, call->error));
    cli_progress_clear();
    return report(call);
}

const cli_command cli_validate_command = {
    .name = "validate",
    .usage = "[OPTION]... FILE_OR_FOLDER...",
    .summary = "Replay recordings of real GPUs, and compare every bit",
    .description =
        "Runs the operands of each recording on the model of its card and instruction, and "
        "compares the results bit for bit. Prints the operands of each recording's first mismatch "
        "in hex.\n"
        "Reads .safetensors recordings, .jsonl files of single dot products, and a checkout of "
        "MATLAB-tensor-core's model_validation. Folders are searched to any depth. A recording "
        "that cannot be read or has no model is reported, and the exit status is then 2.\n"
        "Given a .zip archive from tcemu record --all, it also replays the products and operators "
        "in it, which needs PyTorch. It runs no code from the archive. " CLI_WHICH_PYTHON,
    .examples = "tcemu validate t4.zip -o t4\n"
                "tcemu validate validate/recordings/h100 --kernel all\n"
                "tcemu validate MATLAB-tensor-core/model_validation/V100\n"
                "tcemu validate validate/recordings/h100 --set fraction_bits=24",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .options = table,
    .options_size = sizeof(validate_options),
    .run = run_validate};
