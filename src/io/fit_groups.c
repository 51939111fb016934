#include "io/fit_groups.h"

#include "analysis/fit/cases.h"
#include "io/evidence.h"
#include "io/tree.h"

#include <stdlib.h>

typedef struct loading {
    io_left_out left_out;
    void *context;
    io_fit_group *groups;
    const char *path;
    bool named;
    size_t recordings;
} loading;

static const char *text_or_empty(const io_recording *recording, const char *key)
{
    const char *text = io_recording_text(recording, key);
    return text ? text : "";
}

/* An instruction's name tells its formats and its k, whichever model has it. Nothing else is taken
 * from the model. */
static const tcemu_instruction *instruction_named(const io_recording *recording)
{
    const tcemu_model *model = NULL;
    const tcemu_instruction *found = NULL;
    if (io_recording_instruction(recording, NULL, &model, &found, NULL) == TCEMU_OK)
        return found;
    const char *name = text_or_empty(recording, "instruction");
    for (size_t i = 0; (model = tcemu_model_at(i)); i++) {
        for (size_t j = 0; (found = tcemu_model_instruction(model, j)); j++) {
            if (strcmp(found->name, name) == 0)
                return found;
        }
    }
    return NULL;
}

/* For an instruction that no model has. */
static tcemu_status formats_from_tensors(const io_recording *recording, tcemu_unit *formats,
                                         tcemu_error *error)
{
    const io_tensor *tensors[] = {&recording->a, &recording->b, &recording->c, &recording->d,
                                  &recording->scale_a};
    for (size_t i = 0; i < TCEMU_COUNT(tensors); i++) {
        if (tensors[i]->data && tensors[i]->typing != IO_TYPED)
            return IO_FAIL(error,
                           "neither the instruction's name nor the file gives the format of %s",
                           tensors[i]->name);
    }
    const char *name = text_or_empty(recording, "instruction");
    bool tf32 = recording->a.format == TCEMU_F32 && (strstr(name, "tf32") || strstr(name, "xf32"));
    size_t blocks = recording->scale_a.data ? recording->scale_a.shape[2] : 0;
    *formats = (tcemu_unit){.a_format = tf32 ? TCEMU_TF32 : recording->a.format,
                            .b_format = tf32 ? TCEMU_TF32 : recording->b.format,
                            .c_format = recording->c.format,
                            .d_format = recording->d.format,
                            .scale_format = recording->scale_a.format,
                            .scale_block = blocks ? (int)(recording->a.shape[2] / blocks) : 0};
    return TCEMU_OK;
}

static tcemu_status find_signature(io_recording *recording, tcemu_signature *signature,
                                   tcemu_error *error)
{
    const tcemu_instruction *instruction = instruction_named(recording);
    tcemu_unit formats;
    if (instruction)
        formats = *instruction->unit;
    else
        TCEMU_TRY(formats_from_tensors(recording, &formats, error));
    TCEMU_TRY(io_recording_set_formats(recording, &formats, error));
    size_t k = recording->a.shape[2];
    size_t min_k = instruction ? (size_t)instruction->k : 1;
    *signature = tcemu_signature_of(&formats, min_k, k > min_k ? k : min_k);
    if (formats.scale_format && (!formats.scale_block || recording->scale_a.shape[2] !=
                                                             tcemu_signature_blocks(signature, k)))
        return IO_FAIL(error, "%zu scales in a row do not suit %zu products",
                       recording->scale_a.shape[2], k);
    return TCEMU_OK;
}

static bool belongs(const io_fit_group *group, const io_fit_group *other)
{
    const tcemu_signature *left = &group->signature;
    const tcemu_signature *right = &other->signature;
    return strcmp(group->card, other->card) == 0 &&
           strcmp(group->instruction, other->instruction) == 0 && left->a == right->a &&
           left->b == right->b && left->c == right->c && left->d == right->d &&
           left->scale == right->scale && left->scale_block == right->scale_block;
}

/* Doubles the group's room at each power of two. */
static tcemu_status make_room(io_fit_group *group, tcemu_error *error)
{
    if (group->count & (group->count - 1))
        return TCEMU_OK;
    size_t room = (2 * group->count) + 1;
    io_recording *recordings = realloc(group->recordings, room * sizeof *recordings);
    group->recordings = recordings ? recordings : group->recordings;
    tcemu_tiles *tiles = realloc(group->tiles, room * sizeof *tiles);
    group->tiles = tiles ? tiles : group->tiles;
    return recordings && tiles ? TCEMU_OK : TCEMU_OUT_OF_MEMORY(error);
}

/* Takes the recording's contents. */
static tcemu_status add_to_group(loading *state, io_recording *r, tcemu_signature signature,
                                 tcemu_error *error)
{
    const char *device = io_recording_text(r, "device");
    io_fit_group wanted = {.card = device ? device : text_or_empty(r, "arch"),
                           .instruction = text_or_empty(r, "instruction"),
                           .metadata = r->metadata,
                           .signature = signature};
    io_fit_group **link = &state->groups;
    while (*link && !belongs(*link, &wanted))
        link = &(*link)->next;
    if (!*link) {
        *link = malloc(sizeof wanted);
        if (!*link)
            return TCEMU_OUT_OF_MEMORY(error);
        **link = wanted;
    }
    io_fit_group *group = *link;
    if (signature.k > group->signature.k)
        group->signature.k = signature.k;
    TCEMU_TRY(make_room(group, error));
    group->tiles[group->count] =
        (tcemu_tiles){r->d.shape[0], r->d.shape[1], r->d.shape[2],   r->a.shape[2],   r->a.data,
                      r->b.data,     r->c.data,     r->scale_a.data, r->scale_b.data, r->d.data};
    group->recordings[group->count++] = *r;
    *r = (io_recording){0};
    state->recordings++;
    return TCEMU_OK;
}

static tcemu_status leave_out(const loading *state, const char *why, tcemu_error *error)
{
    if (state->named)
        return IO_FAIL(error, "%s", why);
    state->left_out(state->context, state->path, why);
    return TCEMU_OK;
}

static tcemu_status take(io_recording *recording, size_t line, void *context, tcemu_error *error)
{
    (void)line;
    loading *state = context;
    tcemu_signature signature;
    TCEMU_TRY(find_signature(recording, &signature, error));
    if (tcemu_is_integer(signature.a))
        return leave_out(state, "an integer instruction has no rounding to fit", error);
    return add_to_group(state, recording, signature, error);
}

static tcemu_status load_file(const char *path, bool named, void *context, tcemu_error *error)
{
    loading *state = context;
    state->path = path;
    state->named = named;
    const char *why = NULL;
    TCEMU_TRY(io_visit_evidence(path, named, take, state, &why, error));
    return why ? leave_out(state, why, error) : TCEMU_OK;
}

tcemu_status io_fit_groups_load(const char *const *paths, size_t count, io_left_out left_out,
                                void *context, io_fit_group **groups, tcemu_error *error)
{
    loading state = {.left_out = left_out, .context = context};
    tcemu_status status = TCEMU_OK;
    for (size_t i = 0; status == TCEMU_OK && i < count; i++) {
        size_t before = state.recordings;
        status = io_walk(paths[i], load_file, &state, error);
        if (status == TCEMU_OK && state.recordings == before)
            status = IO_FAIL(error, "%s: holds no recording to fit", paths[i]);
    }
    if (status != TCEMU_OK)
        io_fit_groups_free(state.groups);
    *groups = status == TCEMU_OK ? state.groups : NULL;
    return status;
}

void io_fit_groups_free(io_fit_group *groups)
{
    while (groups) {
        io_fit_group *next = groups->next;
        for (size_t i = 0; i < groups->count; i++)
            io_recording_free(&groups->recordings[i]);
        free(groups->recordings);
        free(groups->tiles);
        free(groups);
        groups = next;
    }
}
