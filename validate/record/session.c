#include "record/session.h"

#include "base/text.h"
#include "base/threads.h"
#include "io/stream.h"
#include "record/any_shape.h"
#include "record/as_recording.h"
#include "record/comparison.h"
#include "record/corner_cases.h"
#include "record/emulate.h"
#include "record/tiles.h"
#include "select/spelling.h"
#include "unit/unit.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

tcemu_status session_start(struct session *session, struct card *card,
                           const struct session_request *request, tcemu_error *error)
{
    const struct card_info *info = card_info(card);
    *session = (struct session){.request = *request, .card = card, .model = card_model(info)};
    /* The card's name keeps two cards' recordings apart. */
    for (size_t i = 0; info->device[i]; i++) {
        int letter = (unsigned char)info->device[i];
        session->default_folder[i] = (char)(isalnum(letter) ? tolower(letter) : '-');
    }
    if (!request->folder)
        session->request.folder = session->default_folder;
    if (strlen(session->request.folder) > PATH_MAX - NAME_MAX - 2)
        return IO_FAIL(error, "the folder's name is too long");
    return request->gpu ? tcemu_model_find(request->gpu, &session->model, error) : TCEMU_OK;
}

/* Choosing instructions and their units */

static bool name_matches(const char *wanted, const char *name)
{
    tcemu_spelling part;
    tcemu_spelling whole;
    if (strpbrk(wanted, "*?["))
        return fnmatch(wanted, name, 0) == 0;
    return tcemu_spell(wanted, &part) && part.count && tcemu_spell(name, &whole) &&
           tcemu_spelling_within(&part, &whole);
}

/* The instruction of exactly this name, or else the first that matches. */
static tcemu_status find_instruction(const struct card_info *info, const char *name,
                                     const struct card_instruction **found, tcemu_error *error)
{
    *found = NULL;
    for (size_t i = 0; i < info->instruction_count; i++) {
        const struct card_instruction *it = &info->instructions[i];
        if (*found ? strcmp(name, it->name) == 0 : name_matches(name, it->name))
            *found = it;
    }
    if (*found)
        return TCEMU_OK;
    return IO_FAIL(error, "%s has no instruction '%s' that can be recorded", info->device, name);
}

static bool is_wanted(const struct session_request *request, const char *name)
{
    for (size_t i = 0; i < request->name_count; i++) {
        if (name_matches(request->names[i], name))
            return true;
    }
    return request->name_count == 0;
}

static bool has_formats_of(const tcemu_unit *unit, const struct card_instruction *instruction)
{
    return tcemu_unit_format(unit, TCEMU_OPERAND_A) == instruction->a &&
           tcemu_unit_format(unit, TCEMU_OPERAND_B) == instruction->b &&
           tcemu_unit_format(unit, TCEMU_OPERAND_C) == instruction->c &&
           tcemu_unit_format(unit, TCEMU_OPERAND_D) == instruction->d &&
           tcemu_unit_format(unit, TCEMU_OPERAND_SCALE) == instruction->scale;
}

/* The comparison's unit stays NULL if there is none for the instruction. */
static tcemu_status pair_with_unit(const struct session *session, const struct card_instruction *it,
                                   struct comparison *comparison, tcemu_error *error)
{
    struct unit_chooser chooser = session->request.chooser;
    struct unit_choice choice = {.instruction = model_entry(session->model, it->name)};
    choice.model = choice.instruction ? session->model : NULL;
    *comparison = (struct comparison){.instruction = it};
    if (!choice.model && !chooser.has_own_unit)
        return TCEMU_OK;
    TCEMU_TRY(io_at(chooser.choose(chooser.context, &choice, error), error, "%s", it->name));
    if (has_formats_of(choice.unit, it))
        comparison->unit = choice.unit;
    return TCEMU_OK;
}

/* The wanted instructions, in the card's order. The list needs freeing after a failure too. */
static tcemu_status list_wanted(const struct session *session, struct comparison **list,
                                size_t *count, tcemu_error *error)
{
    const struct session_request *request = &session->request;
    const struct card_info *info = card_info(session->card);
    const struct card_instruction *it = NULL;
    for (size_t i = 0; i < request->name_count; i++)
        TCEMU_TRY(find_instruction(info, request->names[i], &it, error));
    *list = calloc(info->instruction_count, sizeof **list);
    if (!*list)
        return TCEMU_OUT_OF_MEMORY(error);
    for (it = info->instructions; it < info->instructions + info->instruction_count; it++) {
        if (is_wanted(request, it->name))
            TCEMU_TRY(pair_with_unit(session, it, &(*list)[(*count)++], error));
    }
    return TCEMU_OK;
}

/* Saving and reporting */

/* `origin` says where the inputs are from. */
static tcemu_status save(const struct session *session, const struct card_instruction *it,
                         const struct card_tiles *tiles, const char *path, const char *origin,
                         tcemu_error *error)
{
    const char *folder = session->request.folder;
    if (mkdir(folder, 0777) != 0 && errno != EEXIST)
        return TCEMU_FAIL(error, TCEMU_IO_ERROR, "%s: %s", folder, strerror(errno));
    const struct card_info *info = card_info(session->card);
    const tcemu_model *own = card_model(info);
    json_t *metadata =
        json_pack("{so so ss ss ss so}", "device", io_json_text(info->device), "arch",
                  own ? json_string(own->name) : json_sprintf("sm_%d", info->sm), "instruction",
                  it->name, "driver", info->driver, "toolkit", info->toolkit, "source",
                  json_sprintf("tcemu %s record, %s", tcemu_version(), origin));
    return tiles_save(path, tiles, it, metadata, error);
}

static void finish(struct session *session, struct session_outcome outcome)
{
    session->results += outcome.compared ? outcome.results : 0;
    session->mismatches += outcome.mismatches;
    session->failed += outcome.failure != NULL;
    session->unmodelled += !outcome.compared && !outcome.failure;
    session->request.finished(&outcome, session->request.context);
}

/* Runs the tiles, saves them, and compares them if there is a unit. */
static tcemu_status run_tiles(struct session *session, const struct comparison *chosen,
                              const struct card_tiles *tiles, const char *path, const char *origin,
                              tcemu_error *error)
{
    const struct card_instruction *it = chosen->instruction;
    struct session_outcome outcome = {.instruction = it->name};
    struct card_kernel *kernel = NULL;
    tcemu_status status = card_load(session->card, it, &kernel, error);
    if (status == TCEMU_OK)
        status = card_run_any_shape(kernel, it, tiles, error);
    card_unload(kernel);
    if (status == TCEMU_OK) {
        TCEMU_TRY(save(session, it, tiles, path, origin, error));
        outcome.file = path;
        if (chosen->unit)
            status = tiles_count_mismatches(tiles, it, chosen->unit, &outcome.mismatches, error);
    }
    if (status == TCEMU_OK) {
        outcome.results = tiles->count * tiles->m * tiles->n;
        outcome.compared = chosen->unit != NULL;
    } else {
        outcome.failure = error->message;
    }
    finish(session, outcome);
    return TCEMU_OK;
}

/* Seeded inputs */

static tcemu_status record_one(struct session *session, const struct comparison *chosen,
                               size_t cases, tcemu_error *error)
{
    const struct card_instruction *it = chosen->instruction;
    uint64_t seed = session->request.seed;
    struct card_tiles tiles;
    if (!tiles_allocate(&tiles, it, cases, (size_t)it->m, (size_t)it->n))
        return TCEMU_OUT_OF_MEMORY(error);
    cases_fill(&tiles, it, seed, 0);
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s.safetensors", session->request.folder, it->name);
    tcemu_phrase origin = tcemu_phrase_of("seed %" PRIu64, seed);
    tcemu_status status = run_tiles(session, chosen, &tiles, path, origin.text, error);
    tiles_free(&tiles);
    return status;
}

tcemu_status session_record(struct session *session, size_t cases, tcemu_error *error)
{
    struct comparison *list = NULL;
    size_t count = 0;
    tcemu_status status = list_wanted(session, &list, &count, error);
    for (size_t i = 0; i < count && status == TCEMU_OK; i++)
        status = record_one(session, &list[i], cases, error);
    free(list);
    return status;
}

/* Given inputs */

/* Finds the recording's instruction, and gives the recording its formats and k. */
static tcemu_status fit_to_instruction(const struct session *session, io_recording *recording,
                                       const struct card_instruction **found, tcemu_error *error)
{
    const char *name = session->request.name_count ? session->request.names[0]
                                                   : io_recording_text(recording, "instruction");
    if (!name)
        return IO_FAIL(error, "it names no instruction: give --instruction");
    TCEMU_TRY(find_instruction(card_info(session->card), name, found, error));
    const struct card_instruction *it = *found;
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

static tcemu_status rerun_loaded(struct session *session, io_recording *recording,
                                 const char *input, tcemu_error *error)
{
    const struct card_instruction *it = NULL;
    tcemu_status status = fit_to_instruction(session, recording, &it, error);
    if (status != TCEMU_OK)
        return io_at(status, error, "%s", input);
    char path[PATH_MAX];
    const char *slash = strrchr(input, '/');
    snprintf(path, sizeof path, "%s/%s", session->request.folder, slash ? slash + 1 : input);
    if (access(path, F_OK) == 0)
        return IO_FAIL(error, "%s exists already: give another folder with -o", path);
    struct comparison chosen;
    TCEMU_TRY(pair_with_unit(session, it, &chosen, error));
    struct card_tiles tiles = tiles_of(recording);
    return run_tiles(session, &chosen, &tiles, path, "on given inputs", error);
}

tcemu_status session_rerun(struct session *session, const char *input, tcemu_error *error)
{
    io_recording recording;
    tcemu_status status = io_recording_load(input, &recording, error);
    if (status == TCEMU_OK)
        status = rerun_loaded(session, &recording, input, error);
    io_recording_free(&recording);
    return status;
}

/* A stream */

static void finish_streamed(const struct comparison *comparison, void *context)
{
    struct session *session = context;
    const struct card_instruction *it = comparison->instruction;
    struct session_outcome outcome = {it->name, .compared = comparison->results > 0,
                                      .results = comparison->results,
                                      .mismatches = comparison->mismatches};
    char path[PATH_MAX];
    tcemu_error error;
    snprintf(path, sizeof path, "%s/%s.mismatches.safetensors", session->request.folder, it->name);
    if (comparison->kept.count) {
        if (save(session, it, &comparison->kept, path, "reduced mismatches", &error) == TCEMU_OK)
            outcome.file = path;
        else
            outcome.failure = error.message;
    }
    if (comparison->status != TCEMU_OK)
        outcome.failure = comparison->error.message;
    finish(session, outcome);
}

static tcemu_status stream_modelled(struct session *session, struct comparison *list, size_t count,
                                    const struct stream_options *options, tcemu_error *error)
{
    size_t modelled = 0;
    for (size_t i = 0; i < count; i++) {
        if (list[i].unit)
            list[modelled++] = list[i];
        else
            finish(session, (struct session_outcome){.instruction = list[i].instruction->name});
    }
    if (modelled == 0)
        return IO_FAIL(error, "there is no model to compare with: give --gpu or --unit, or leave "
                              "out --stream to make recordings for tcemu fit");
    return stream_compare(session->card, list, modelled, options, error);
}

tcemu_status session_stream(struct session *session, uint64_t results, size_t keep, int threads,
                            tcemu_error *error)
{
    struct stream_options options = {.seed = session->request.seed,
                                     .results = results,
                                     .keep = keep,
                                     .finished = finish_streamed,
                                     .context = session,
                                     .progress = session->request.progress,
                                     .progress_context = session->request.progress_context};
    TCEMU_TRY(tcemu_thread_limit(threads, &options.threads, error));
    struct comparison *list = NULL;
    size_t count = 0;
    tcemu_status status = list_wanted(session, &list, &count, error);
    if (status == TCEMU_OK)
        status = stream_modelled(session, list, count, &options, error);
    free(list);
    return status;
}
