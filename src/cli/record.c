#include "cli/harness.h"
#include "cli/progress.h"
#include "record/corner_cases.h"
#include "record/session.h"

#include <inttypes.h>

#define MOST_STREAMED 1e15

typedef struct record_options {
    const char *folder;
    cli_list instructions;
    int64_t seed, cases, keep, device, threads;
    double stream;
    cli_unit_options unit;
} record_options;

static const cli_option table[] = {
    CLI_TEXT(record_options, folder, "output", "FOLDER",
             "Where files go. By default, a folder named after the card.", .letter = 'o'),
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

static tcemu_status run_record(cli_call *call, const void *given)
{
    const record_options *options = given;
    bool streamed = options->stream != 0;
    if (streamed && !(options->stream >= 1 && options->stream <= MOST_STREAMED))
        return IO_FAIL(call->error, "--stream takes from 1 to %g results", MOST_STREAMED);
    if (call->operands.count && (streamed || options->instructions.count > 1))
        return IO_FAIL(call->error,
                       "input files go with no --stream, and one --instruction at most");
    cli_unit_changes changes = {call, &options->unit};
    cli_progress progress = cli_progress_start(call, "comparing");
    struct session_request request = {.gpu = options->unit.gpu,
                                      .folder = options->folder,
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
        "of its own inputs.",
    .examples = "tcemu record\n"
                "tcemu record --stream 1e9 --instruction wmma\n"
                "tcemu record -o answers questions.safetensors",
    .max_operands = SIZE_MAX,
    .options = table,
    .options_size = sizeof(record_options),
    .defaults = &(const record_options){.cases = 10 * (int64_t)CASE_KINDS, .keep = 100},
    .run = run_record};
