#include "base/text.h"
#include "cli/harness.h"
#include "cli/progress.h"
#include "cli/python.h"
#include "record/corner_cases.h"
#include "record/session.h"

#include <inttypes.h>

#define MOST_STREAMED 1e15

enum {
    DEFAULT_KEEP = 100,
    ARCHIVE_SECONDS = 1800,
    /* With more, an archive might be too large for tcemu validate to open. */
    ARCHIVE_MOST_CASES = 1000
};

typedef struct record_options {
    const char *output;
    bool all;
    cli_list instructions;
    int64_t seconds, seed, cases, keep, device, threads;
    double stream;
    cli_unit_options unit;
} record_options;

static const cli_option table[] = {
    CLI_FLAG(record_options, all, "all",
             "Also record cuBLAS's plans and PyTorch's operators, and save one .zip file."),
    CLI_INTEGER(record_options, seconds, "seconds", 1, 1000000, "N",
                "With --all, take at most about N seconds. Default: 1800."),
    CLI_TEXT(record_options, output, "output", "PATH",
             "The folder for the files, or with --all a new .zip file. By default it is named "
             "after the card.",
             .letter = 'o'),
    CLI_LIST(record_options, instructions, "instruction", "NAME",
             "Run only these: a name, a part of one such as wgmma, or a pattern such as '*.sp.*'. "
             "May be repeated."),
    CLI_INTEGER(record_options, cases, "cases", 1, 100000, "N",
                "Record N tiles of each instruction. They cycle through 14 kinds. Default: 140."),
    CLI_INTEGER(record_options, seed, "seed", 0, INT64_MAX, "N", "Seeds the inputs. Default: 0."),
    CLI_REAL(record_options, stream, "stream", "RESULTS",
             "Store only mismatches, and compare at least so many results of each instruction, "
             "such as 1e9."),
    CLI_INTEGER(record_options, keep, "keep", 1, 1000000, "N",
                "With --stream, reduce and keep at most N mismatches of each instruction. "
                "Default: 100."),
    CLI_INTEGER(record_options, threads, "threads", 0, TCEMU_MAX_THREADS, "N",
                "With --stream, use N threads. By default, one for each CPU."),
    CLI_INTEGER(record_options, device, "device", 0, 1023, "N", "Use CUDA device N. Default: 0."),
    CLI_TEXT(record_options, unit.gpu, "gpu", "NAME",
             "Compare with this GPU's model. By default, the card's own."),
    CLI_LIST(record_options, unit.set, "set", "KEY=VALUE",
             "Change a parameter of each unit that is compared. May be repeated."),
    CLI_TEXT(record_options, unit.file, "unit", "FILE",
             "Compare the instructions of its formats with this unit."),
    {0}};

/* tcemu/_archive/instructions.py reads these lines, and report_card's. */
static void report_outcome(const struct session_outcome *outcome, void *context)
{
    const cli_call *call = context;
    json_array_append_new(
        json_object_get(call->report, "instructions"),
        json_pack("{ss sI so? so* so*}", "instruction", outcome->instruction, "results",
                  (json_int_t)outcome->results, "mismatches",
                  outcome->compared ? json_integer((json_int_t)outcome->mismatches) : NULL, "file",
                  outcome->file ? io_json_text(outcome->file) : NULL, "error",
                  outcome->failure ? io_json_text(outcome->failure) : NULL));
    if (call->json)
        return;
    cli_progress_clear();
    cli_print(stdout, "%-46s %11" PRIu64 " results, ", outcome->instruction, outcome->results);
    if (outcome->compared)
        printf("%" PRIu64 " differ", outcome->mismatches);
    else
        printf(outcome->failure ? "not run" : "no model");
    if (outcome->failure)
        cli_print(stdout, "; FAILED: %s", outcome->failure);
    else if (outcome->mismatches)
        cli_print(stdout, ": %s", outcome->file);
    putchar('\n');
    fflush(stdout);
}

static void report_card(cli_call *call, const struct session *session)
{
    const struct card_info *info = card_info(session->card);
    const char *model = session->model ? session->model->name : NULL;
    json_object_update_new(call->report,
                           json_pack("{so si ss ss ss? sI s[]}", "device",
                                     io_json_text(info->device), "sm", info->sm, "driver",
                                     info->driver, "toolkit", info->toolkit, "model", model, "seed",
                                     (json_int_t)session->request.seed, "instructions"));
    if (!call->json)
        cli_print(stdout, "%s (sm_%d), driver %s, CUDA %s; model: %s\n", info->device, info->sm,
                  info->driver, info->toolkit, model ? model : "none");
}

static tcemu_status report_totals(cli_call *call, const struct session *session, bool streamed)
{
    cli_report(call, "results", json_integer((json_int_t)session->results));
    cli_report(call, "mismatches", json_integer((json_int_t)session->mismatches));
    call->mismatch = session->mismatches > 0;
    call->partial = true;
    if (!call->json)
        printf("%" PRIu64 " results compared, %" PRIu64 " differ\n", session->results,
               session->mismatches);
    if (!call->json && !streamed)
        cli_print(stdout, "The recordings are in %s\n", session->request.folder);
    if (session->unmodelled)
        cli_note(call, "%zu instructions have no model: tcemu fit finds one from a recording",
                 session->unmodelled);
    if (session->mismatches)
        cli_note(call, "tcemu validate shows a file's first mismatch, and tcemu fit looks for "
                       "units that explain it");
    if (!session->failed)
        return TCEMU_OK;
    return TCEMU_FAIL(call->error, TCEMU_UNSUPPORTED, "%zu of %zu instructions failed",
                      session->failed,
                      json_array_size(json_object_get(call->report, "instructions")));
}

static tcemu_status record_all(cli_call *call, const record_options *options)
{
    const cli_unit_options *unit = &options->unit;
    if (call->operands.count || options->instructions.count || options->stream != 0 ||
        options->keep != DEFAULT_KEEP || options->threads || unit->gpu || unit->file ||
        unit->set.count)
        return IO_FAIL(call->error, "--all goes only with --seconds, --output, --cases and --seed");
    if (options->device)
        return IO_FAIL(call->error, "with --all, choose the card by CUDA_VISIBLE_DEVICES");
    if (options->output && !io_has_suffix(options->output, ".zip"))
        return IO_FAIL(call->error, "with --all, the output is a file whose name ends in .zip");
    if (options->cases > ARCHIVE_MOST_CASES || options->seed > INT32_MAX)
        return IO_FAIL(call->error, "--all takes at most %d cases, and a seed of at most %d",
                       ARCHIVE_MOST_CASES, INT32_MAX);
    tcemu_phrase seconds =
        tcemu_phrase_of("%" PRId64, options->seconds ? options->seconds : ARCHIVE_SECONDS);
    tcemu_phrase seed = tcemu_phrase_of("%" PRId64, options->seed);
    tcemu_phrase cases = tcemu_phrase_of("%" PRId64, options->cases);
    const char *words[] = {seconds.text, seed.text, cases.text};
    return cli_hand_to_archive(call, "record", options->output,
                               (cli_list){words, TCEMU_COUNT(words)});
}

static tcemu_status run_record(cli_call *call, const void *given)
{
    const record_options *options = given;
    if (options->all)
        return record_all(call, options);
    if (options->seconds)
        return IO_FAIL(call->error, "--seconds goes with --all");
    bool streamed = options->stream != 0;
    if (streamed && !(options->stream >= 1 && options->stream <= MOST_STREAMED))
        return IO_FAIL(call->error, "--stream takes from 1 to %g results", MOST_STREAMED);
    if (call->operands.count && (streamed || options->instructions.count > 1))
        return IO_FAIL(call->error,
                       "input files go with no --stream, and one --instruction at most");
    cli_unit_changes changes = {call, &options->unit};
    cli_progress progress = cli_progress_start(call, "comparing");
    struct session_request request = {.gpu = options->unit.gpu,
                                      .folder = options->output,
                                      .names = options->instructions.items,
                                      .name_count = options->instructions.count,
                                      .seed = (uint64_t)options->seed,
                                      .chooser = cli_unit_chooser(&changes),
                                      .finished = report_outcome,
                                      .context = call,
                                      .progress = cli_progress_show,
                                      .progress_context = &progress};
    struct card *card = NULL;
    struct session session;
    TCEMU_TRY(cli_open_card(call, options->device, &card));
    TCEMU_TRY(session_start(&session, card, &request, call->error));
    report_card(call, &session);
    for (size_t i = 0; i < call->operands.count; i++)
        TCEMU_TRY(session_rerun(&session, call->operands.items[i], call->error));
    if (streamed)
        TCEMU_TRY(session_stream(&session, (uint64_t)options->stream, (size_t)options->keep,
                                 (int)options->threads, call->error));
    else if (!call->operands.count)
        TCEMU_TRY(session_record(&session, (size_t)options->cases, call->error));
    return report_totals(call, &session, streamed);
}

const cli_command cli_record_command = {
    .name = "record",
    .usage = "[OPTION]... [INPUTS.safetensors]...",
    .summary = "Run this machine's GPU, and compare it with its model",
    .description =
        "Runs every matrix instruction of the NVIDIA card in this machine on seeded inputs, writes "
        "a recording of each, and compares it with the card's model, if there is one. The exit "
        "status is 1 if a result differs.\n"
        "With --stream it stores only the mismatches, each reduced to the fewest non-zero terms. "
        "Given recordings, such as those that tcemu fit proposes, it runs their a, b and c instead "
        "of its own inputs.\n"
        "With --all it records and streams the instructions, makes a table of cuBLAS's plans, and "
        "checks fresh products and operators, all within a time limit. It saves one file, which "
        "holds nothing of yours, and which tcemu validate checks on any machine. All but the "
        "instructions need PyTorch, which runs without variables such as "
        "CUBLAS_WORKSPACE_CONFIG. " CLI_WHICH_PYTHON,
    .examples = "tcemu record\n"
                "tcemu record --all --seconds 600 -o t4.zip\n"
                "tcemu record --stream 1e9 --instruction wmma\n"
                "tcemu record -o answers questions.safetensors",
    .max_operands = SIZE_MAX,
    .options = table,
    .options_size = sizeof(record_options),
    .defaults = &(const record_options){.cases = 10 * (int64_t)CASE_KINDS, .keep = DEFAULT_KEEP},
    .run = run_record};
