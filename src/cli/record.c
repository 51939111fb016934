#include "cli/record.h"

#include "any_shape.h"
#include "as_recording.h"
#include "cases.h"
#include "cli/progress.h"
#include "emulate.h"
#include "format/formats.h"
#include "ops/gemm/threads.h"
#include "select/spelling.h"
#include "stream.h"
#include "tiles.h"
#include "unit/unit.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#define MOST_STREAMED 1e15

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

static bool name_matches(const char *wanted, const char *name)
{
    tcemu_spelling part;
    tcemu_spelling whole;
    if (strpbrk(wanted, "*?["))
        return fnmatch(wanted, name, 0) == 0;
    return tcemu_spell(wanted, &part) && part.count && tcemu_spell(name, &whole) &&
           tcemu_spelling_within(&part, &whole);
}

static tcemu_status no_such_instruction(const record_session *session, const char *name)
{
    return IO_FAIL(session->call->error, "%s has no instruction '%s' that can be recorded",
                   card_info(session->card)->device, name);
}

/* The instructions that --instruction asks for, in the card's order, each with its unit. */
static tcemu_status choose(record_session *session, struct comparison **chosen, size_t *count)
{
    const struct card_info *info = card_info(session->card);
    cli_list wanted = session->options->instructions;
    bool *used = cli_allocate(session->call, wanted.count + 1, sizeof *used);
    *chosen = cli_allocate(session->call, info->instruction_count, sizeof **chosen);
    if (!used || !*chosen)
        return TCEMU_NO_MEMORY;
    for (size_t i = 0; i < info->instruction_count; i++) {
        const struct card_instruction *it = &info->instructions[i];
        bool asked = wanted.count == 0;
        for (size_t w = 0; w < wanted.count; w++) {
            if (name_matches(wanted.items[w], it->name))
                asked = used[w] = true;
        }
        if (!asked)
            continue;
        (*chosen)[*count].instruction = it;
        TCEMU_TRY(record_unit(session, it, &(*chosen)[(*count)++].unit));
    }
    for (size_t w = 0; w < wanted.count; w++) {
        if (!used[w])
            return no_such_instruction(session, wanted.items[w]);
    }
    return TCEMU_OK;
}

/* Runs the tiles, saves them, and compares them if there is a unit. A card that cannot run one
 * instruction may well run the next, so that failure is only reported. */
static tcemu_status record_tiles(record_session *session, const struct card_instruction *it,
                                 const tcemu_unit *unit, const struct card_tiles *tiles,
                                 const char *path, const char *what)
{
    tcemu_error *error = session->call->error;
    record_outcome outcome = {.instruction = it->name};
    struct card_kernel *kernel = NULL;
    tcemu_status status = card_load(session->card, it, &kernel, error);
    if (status == TCEMU_OK)
        status = card_run_any_shape(kernel, it, tiles, error);
    card_unload(kernel);
    if (status != TCEMU_OK) {
        outcome.failure = error->message;
    } else {
        TCEMU_TRY(record_save(session, it, tiles, path, what, error));
        outcome.file = path;
        outcome.results = tiles->count * tiles->m * tiles->n;
        outcome.compared = unit != NULL;
        if (unit && tiles_count_mismatches(tiles, it, unit, &outcome.mismatches, error) != TCEMU_OK)
            outcome = (record_outcome){it->name, .file = path, .failure = error->message};
    }
    record_report(session, outcome);
    return TCEMU_OK;
}

static tcemu_status record_cases(record_session *session, const struct comparison *chosen)
{
    const record_options *options = session->options;
    const struct card_instruction *it = chosen->instruction;
    char path[PATH_MAX];
    char what[64];
    snprintf(path, sizeof path, "%s/%s.safetensors", session->folder, it->name);
    snprintf(what, sizeof what, "seed %" PRId64, options->seed);
    struct card_tiles tiles;
    if (!tiles_allocate(&tiles, it, (size_t)options->cases, (size_t)it->m, (size_t)it->n))
        return TCEMU_OUT_OF_MEMORY(session->call->error);
    cases_fill(&tiles, it, (uint64_t)options->seed, 0);
    tcemu_status status = record_tiles(session, it, chosen->unit, &tiles, path, what);
    tiles_free(&tiles);
    return status;
}

static const struct card_instruction *named(const struct card_info *info, const char *name)
{
    const struct card_instruction *found = NULL;
    for (size_t i = 0; i < info->instruction_count; i++) {
        const struct card_instruction *it = &info->instructions[i];
        if (found ? strcmp(name, it->name) == 0 : name_matches(name, it->name))
            found = it;
    }
    return found;
}

/* Gives a recording the instruction's formats and k. */
static tcemu_status fit_inputs(io_recording *recording, const struct card_instruction *it,
                               tcemu_error *error)
{
    const tcemu_unit formats = {.a_format = it->a,
                                .b_format = it->b,
                                .c_format = it->c,
                                .d_format = it->d,
                                .scale_format = it->scale};
    TCEMU_TRY(io_recording_set_formats(recording, &formats, error));
    TCEMU_TRY(io_recording_pad(recording, (size_t)it->k, error));
    if (recording->a.shape[2] != (size_t)it->k ||
        recording->scale_a.shape[2] != (size_t)it->scale_blocks)
        return IO_FAIL(error, "%s takes %d products and %d scales in a row", it->name, it->k,
                       it->scale_blocks);
    return TCEMU_OK;
}

static tcemu_status rerun_loaded(record_session *session, io_recording *r, const char *input)
{
    tcemu_error *error = session->call->error;
    cli_list wanted = session->options->instructions;
    const char *name = wanted.count ? wanted.items[0] : io_recording_text(r, "instruction");
    if (!name)
        return IO_FAIL(error, "%s names no instruction: give --instruction", input);
    const struct card_instruction *it = named(card_info(session->card), name);
    if (!it)
        return io_at(no_such_instruction(session, name), error, "%s", input);
    TCEMU_TRY(io_at(fit_inputs(r, it, error), error, "%s", input));

    char path[PATH_MAX];
    const char *slash = strrchr(input, '/');
    snprintf(path, sizeof path, "%s/%s", session->folder, slash ? slash + 1 : input);
    if (access(path, F_OK) == 0)
        return IO_FAIL(error, "%s exists already: give another folder with -o", path);
    const tcemu_unit *unit = NULL;
    TCEMU_TRY(record_unit(session, it, &unit));
    struct card_tiles tiles = tiles_of(r);
    return record_tiles(session, it, unit, &tiles, path, "on given inputs");
}

static tcemu_status rerun(record_session *session, const char *input)
{
    io_recording recording;
    tcemu_status status = io_recording_load(input, &recording, session->call->error);
    if (status == TCEMU_OK)
        status = rerun_loaded(session, &recording, input);
    io_recording_free(&recording);
    return status;
}

static void report_streamed(const struct comparison *comparison, void *context)
{
    record_session *session = context;
    const struct card_instruction *it = comparison->instruction;
    record_outcome outcome = {it->name, .compared = comparison->results > 0,
                              .results = comparison->results, .mismatches = comparison->mismatches};
    char path[PATH_MAX];
    tcemu_error error;
    snprintf(path, sizeof path, "%s/%s.mismatches.safetensors", session->folder, it->name);
    if (comparison->kept.count) {
        if (record_save(session, it, &comparison->kept, path, "reduced mismatches", &error) ==
            TCEMU_OK)
            outcome.file = path;
        else
            outcome.failure = error.message;
    }
    if (comparison->status != TCEMU_OK)
        outcome.failure = comparison->error.message;
    record_report(session, outcome);
}

static tcemu_status stream(record_session *session, struct comparison *chosen, size_t count)
{
    const record_options *options = session->options;
    cli_call *call = session->call;
    size_t modelled = 0;
    for (size_t i = 0; i < count; i++) {
        if (chosen[i].unit)
            chosen[modelled++] = chosen[i];
        else
            record_report(session, (record_outcome){.instruction = chosen[i].instruction->name});
    }
    if (modelled == 0)
        return IO_FAIL(call->error, "there is no model to compare with: give --gpu or --unit, or "
                                    "leave out --stream to make recordings for tcemu fit");
    cli_progress progress = cli_progress_start(call, "comparing");
    struct stream_options how = {.seed = (uint64_t)options->seed,
                                 .results = (uint64_t)options->stream,
                                 .keep = (size_t)options->keep,
                                 .finished = report_streamed,
                                 .context = session,
                                 .progress = cli_progress_show,
                                 .progress_context = &progress};
    TCEMU_TRY(tcemu_thread_limit((int)options->threads, &how.threads, call->error));
    return stream_compare(session->card, chosen, modelled, &how, call->error);
}

static tcemu_status check_usage(const cli_call *call, const record_options *options)
{
    if (options->stream != 0 && !(options->stream >= 1 && options->stream <= MOST_STREAMED))
        return IO_FAIL(call->error, "--stream takes from 1 to %g results", MOST_STREAMED);
    if (call->operands.count && (options->stream != 0 || options->instructions.count > 1))
        return IO_FAIL(call->error,
                       "input files go with no --stream, and one --instruction at most");
    if (options->folder && strlen(options->folder) > PATH_MAX - NAME_MAX - 2)
        return IO_FAIL(call->error, "the folder's name is too long");
    return TCEMU_OK;
}

static tcemu_status run_record(cli_call *call, const void *given)
{
    const record_options *options = given;
    record_session session;
    struct comparison *chosen = NULL;
    size_t count = 0;
    TCEMU_TRY(check_usage(call, options));
    TCEMU_TRY(record_open(call, options, &session));
    for (size_t i = 0; i < call->operands.count; i++)
        TCEMU_TRY(rerun(&session, call->operands.items[i]));
    if (!call->operands.count)
        TCEMU_TRY(choose(&session, &chosen, &count));
    if (options->stream != 0)
        TCEMU_TRY(stream(&session, chosen, count));
    for (size_t i = 0; i < count && options->stream == 0; i++)
        TCEMU_TRY(record_cases(&session, &chosen[i]));
    return record_close(&session);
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
