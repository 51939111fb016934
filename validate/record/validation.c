#include "record/validation.h"

#include "base/fields.h"
#include "base/text.h"
#include "io/evidence.h"
#include "io/tree.h"

struct validation {
    const struct validation_request *request;
    const char *path; /* of the file in hand */
    json_t *rows, *failures, *ignored;
    json_t *rows_by_key;
    struct unit_choice last; /* Most recordings have the same unit as the one before. */
    size_t compared, mismatches;
};

static void add_to(json_t *row, const char *key, uint64_t amount)
{
    json_int_t before = json_integer_value(json_object_get(row, key));
    json_object_set_new(row, key, json_integer(before + (json_int_t)amount));
}

/* NULL if memory runs out. */
static json_t *row_for(struct validation *state, const io_recording *recording)
{
    const struct unit_choice *choice = &state->last;
    const char *card = io_recording_text(recording, "device");
    const char *instruction = choice->instruction ? choice->instruction->name
                                                  : io_recording_text(recording, "instruction");
    tcemu_phrase key = tcemu_phrase_of("%.200s\n%.200s\n%s", card ? card : "",
                                       instruction ? instruction : "", state->path);
    json_t *row = json_object_get(state->rows_by_key, key.text);
    if (row)
        return row;
    row = json_pack("{so ss? ss? ss?}", "file", io_json_text(state->path), "card",
                    card ? card : io_recording_text(recording, "arch"), "model",
                    choice->model ? choice->model->name : NULL, "instruction", instruction);
    if (json_array_append_new(state->rows, row) != 0)
        return NULL;
    json_object_set_nocheck(state->rows_by_key, key.text, row);
    return row;
}

static void tally(struct validation *state, json_t *row, size_t line, const struct replay *replay)
{
    add_to(row, "compared", replay->compared);
    add_to(row, "mismatches", replay->mismatches);
    add_to(row, "vector_tiles", replay->vector_tiles);
    add_to(row, "scalar_tiles", replay->scalar_tiles);
    if (replay->first_mismatch && !json_object_get(row, "first_mismatch")) {
        if (line)
            add_to(replay->first_mismatch, "line", line);
        json_object_set(row, "first_mismatch", replay->first_mismatch);
    }
    state->compared += replay->compared;
    state->mismatches += replay->mismatches;
    state->request->progress(state->request->progress_context, state->compared);
}

static tcemu_status choose_unit(struct validation *state, io_recording *recording,
                                tcemu_error *error)
{
    const struct validation_request *request = state->request;
    if (request->instruction && !recording->metadata)
        recording->metadata = json_object();
    if (request->instruction)
        json_object_set_new(recording->metadata, "instruction", io_json_text(request->instruction));
    struct unit_choice choice = {0};
    tcemu_status status = io_recording_instruction(recording, request->gpu, &choice.model,
                                                   &choice.instruction, error);
    if (status != TCEMU_OK) {
        if (!request->chooser.has_own_unit || request->gpu || request->instruction)
            return status;
        choice = (struct unit_choice){0};
    } else if (choice.instruction == state->last.instruction && choice.model == state->last.model) {
        return TCEMU_OK;
    }
    TCEMU_TRY(request->chooser.choose(request->chooser.context, &choice, error));
    state->last = choice;
    return TCEMU_OK;
}

/* `line` is 0 unless the file has a recording on each. */
static tcemu_status replay_one(struct validation *state, io_recording *recording, size_t line,
                               tcemu_error *error)
{
    TCEMU_TRY(choose_unit(state, recording, error));
    size_t k = state->last.instruction ? (size_t)state->last.instruction->k : 0;
    struct replay replay;
    tcemu_status status =
        replay_recording(recording, state->last.unit, k, state->request->replay, &replay, error);
    if (status == TCEMU_OK)
        tally(state, row_for(state, recording), line, &replay);
    json_decref(replay.first_mismatch);
    return status;
}

/* Returns TCEMU_OK, so that the next file or line gets its turn. */
static tcemu_status note_failure(struct validation *state, tcemu_status status,
                                 const tcemu_error *error)
{
    if (status != TCEMU_OK)
        json_array_append_new(state->failures, io_json_text(error->message));
    return TCEMU_OK;
}

/* A line that fails does not keep the file's other lines from their turn. */
static tcemu_status visit_recording(io_recording *recording, size_t line, void *context,
                                    tcemu_error *error)
{
    struct validation *state = context;
    tcemu_status status = replay_one(state, recording, line, error);
    if (!line)
        return status;
    return note_failure(state, io_at(status, error, "%s: line %zu", state->path, line), error);
}

static tcemu_status visit_file(const char *path, bool named, void *context, tcemu_error *error)
{
    struct validation *state = context;
    const char *left_out = NULL;
    state->path = path;
    tcemu_status status = io_visit_evidence(path, named, visit_recording, state, &left_out, error);
    if (left_out)
        json_array_append_new(state->ignored, io_json_text(path));
    return note_failure(state, status, error);
}

static tcemu_status validate_path(struct validation *state, const char *root, tcemu_error *error)
{
    size_t before = state->compared + json_array_size(state->failures);
    TCEMU_TRY(io_walk(root, visit_file, state, error));
    bool found = state->compared + json_array_size(state->failures) > before;
    return found ? TCEMU_OK : IO_FAIL(error, "%s: holds no recording of an instruction", root);
}

/* So that a bad name is reported once, and not for every file. */
static tcemu_status check_names(const struct validation_request *request, tcemu_error *error)
{
    enum {
        MOST_KERNELS = 16
    };
    const tcemu_model *model = NULL;
    const char *kernels[MOST_KERNELS + 1] = {"all"};
    for (size_t i = 0; i + 1 < MOST_KERNELS && tcemu_kernel_name(i); i++)
        kernels[i + 1] = tcemu_kernel_name(i);
    if (request->replay.kernel)
        TCEMU_TRY(tcemu_choose("kernel", kernels, request->replay.kernel, &(int){0}, error));
    return request->gpu ? tcemu_model_find(request->gpu, &model, error) : TCEMU_OK;
}

tcemu_status validate_recordings(const struct validation_request *request, json_t *report,
                                 tcemu_error *error)
{
    TCEMU_TRY(check_names(request, error));
    struct validation state = {.request = request,
                               .rows = json_array(),
                               .failures = json_array(),
                               .ignored = json_array(),
                               .rows_by_key = json_object()};
    for (size_t i = 0; i < request->path_count; i++)
        note_failure(&state, validate_path(&state, request->paths[i], error), error);
    json_decref(state.rows_by_key);
    json_t *found =
        json_pack("{so sI sI so so}", "recordings", state.rows, "compared",
                  (json_int_t)state.compared, "mismatches", (json_int_t)state.mismatches,
                  "failures", state.failures, "ignored", state.ignored);
    return json_object_update_new(report, found) == 0 ? TCEMU_OK : TCEMU_OUT_OF_MEMORY(error);
}
