#include "cli/report.h"
#include "io/fit_groups.h"
#include "record/as_recording.h"

typedef struct fit_options {
    const char *output, *inputs;
} fit_options;

static const cli_option table[] = {
    CLI_TEXT(fit_options, output, "output", "FILE",
             "Write the unit that fits as a file for --unit.", .letter = 'o'),
    CLI_TEXT(
        fit_options, inputs, "inputs", "FILE",
        "Write inputs that tell the candidates apart to a .safetensors file, for tcemu record."),
    {0}};

static tcemu_status write_inputs(cli_call *call, const char *path, const io_fit_group *group,
                                 const tcemu_tiles *inputs)
{
    if (!inputs->count) {
        cli_note(call, "there are no candidates to tell apart, so %s was not written", path);
        return TCEMU_OK;
    }
    const tcemu_signature *signature = &group->signature;
    size_t block = signature->scale_block;
    struct card_instruction shape = {.k = (int)inputs->k,
                                     .a = signature->a,
                                     .b = signature->b,
                                     .c = signature->c,
                                     .d = signature->d,
                                     .scale = signature->scale,
                                     .scale_blocks =
                                         block ? (int)((inputs->k + block - 1) / block) : 0};
    struct card_tiles tiles = {inputs->count,
                               1,
                               1,
                               (void *)inputs->a,
                               (void *)inputs->b,
                               (void *)inputs->c,
                               inputs->d,
                               (void *)inputs->scale_a,
                               (void *)inputs->scale_b};
    json_t *metadata = json_pack("{ss ss sO* sO* sO*}", IO_PREDICTED, "true", "source",
                                 "tcemu fit: d is the first candidate's, and no card's", "device",
                                 json_object_get(group->metadata, "device"), "arch",
                                 json_object_get(group->metadata, "arch"), "instruction",
                                 json_object_get(group->metadata, "instruction"));
    TCEMU_TRY(tiles_save(path, &tiles, &shape, metadata, call->error));
    if (!call->json)
        cli_print(stdout, "  %s has %zu inputs that tell the candidates apart.\n", path,
                  inputs->count);
    return TCEMU_OK;
}

static void release_fit(void *found)
{
    tcemu_fit_report_free(found);
}

static tcemu_status fit_one(cli_call *call, const fit_options *options, const io_fit_group *group,
                            json_t *rows)
{
    const tcemu_fit_report *found = NULL;
    const tcemu_report *report = NULL;
    TCEMU_TRY(io_at(tcemu_fit(&group->signature, group->tiles, group->count, &found, call->error),
                    call->error, "%s %s", group->card, group->instruction));
    TCEMU_TRY(cli_own(call, (void *)found, release_fit));
    if (!call->json && json_array_size(rows))
        putchar('\n');
    json_t *row = json_object();
    if (json_array_append_new(rows, row) != 0)
        return TCEMU_OUT_OF_MEMORY(call->error);
    TCEMU_TRY(tcemu_report_fit(found, group->card, group->instruction, &report, call->error));
    TCEMU_TRY(cli_pass_on(call, report, row));
    fflush(stdout);
    TCEMU_TRY(cli_save_unit(call, row, options->output, "nothing fits"));
    return options->inputs ? write_inputs(call, options->inputs, group, &found->inputs) : TCEMU_OK;
}

/* The value that the groups agree on. Those that pin it outvote those that leave it open. */
static json_t *common_value(const json_t *rows, const char *key)
{
    json_t *values[2] = {NULL, NULL};
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        json_t *value = json_object_get(row, key);
        json_t **seen = &values[json_object_get(json_object_get(row, "open"), key) != NULL];
        *seen = !*seen || json_equal(*seen, value) ? value : json_null();
    }
    return json_incref(values[0] ? values[0] : values[1]);
}

static tcemu_status check_outputs(cli_call *call, const fit_options *options)
{
    if (options->inputs && !io_has_suffix(options->inputs, ".safetensors"))
        return IO_FAIL(call->error, "--inputs writes a .safetensors file, not %s", options->inputs);
    if (options->inputs)
        TCEMU_TRY(io_check_writable(options->inputs, call->error));
    return options->output ? io_check_writable(options->output, call->error) : TCEMU_OK;
}

static void note_left_out(void *call, const char *path, const char *why)
{
    cli_note(call, "%s was left out: %s", path, why);
}

static void release_groups(void *groups)
{
    io_fit_groups_free(groups);
}

static tcemu_status run_fit(cli_call *call, const void *given)
{
    const fit_options *options = given;
    io_fit_group *groups = NULL;
    json_t *rows = json_array();
    TCEMU_TRY(cli_own_json(call, rows));
    TCEMU_TRY(check_outputs(call, options));
    TCEMU_TRY(io_fit_groups_load(call->operands.items, call->operands.count, note_left_out, call,
                                 &groups, call->error));
    TCEMU_TRY(cli_own(call, groups, release_groups));
    if (groups->next && (options->output || options->inputs))
        return IO_FAIL(call->error,
                       "%s is for one instruction of one card, and here are %s %s and %s %s",
                       options->output ? "-o" : "--inputs", groups->card, groups->instruction,
                       groups->next->card, groups->next->instruction);
    for (const io_fit_group *group = groups; group; group = group->next)
        TCEMU_TRY(fit_one(call, options, group, rows));
    cli_report(call, "block_size", common_value(rows, "block_size"));
    cli_report(call, "fraction_bits", common_value(rows, "fraction_bits"));
    cli_report(call, "fits", json_boolean(!call->mismatch));
    if (groups->next)
        json_object_set(call->report, "groups", rows);
    else
        json_object_update(call->report, json_array_get(rows, 0));
    return TCEMU_OK;
}

const cli_command cli_fit_command = {
    .name = "fit",
    .usage = "[OPTION]... FILE_OR_FOLDER...",
    .summary = "Find the units that reproduce recordings",
    .description =
        "Searches for a unit that gives every recorded bit, for each card and instruction among "
        "the recordings. Says which of its parameters the data leaves open, and can write inputs "
        "that would settle them. Reads what tcemu validate reads. The card need not have a model.\n"
        "The exit status is 1 if nothing is found that fits.",
    .examples = "tcemu fit validate/recordings/h100/wgmma.m64n8k16.f32.bf16.bf16.safetensors\n"
                "tcemu fit recording.safetensors -o unit.json --inputs next.safetensors",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .options = table,
    .options_size = sizeof(fit_options),
    .run = run_fit};
