#include "cli/request.h"

#include "base/text.h"
#include "cli/plan_tables.h"
#include "io/settings.h"

#include <stdlib.h>
#include <string.h>

const cli_option cli_unit_table_without_gpu[] = {
    CLI_TEXT(cli_unit_options, instruction, "instruction", "NAME",
             "An instruction as tcemu list GPU names it, a part of a name such as mma, or PTX's "
             "spelling. By default, the one that the vendor's GEMMs use for the formats."),
    CLI_TEXT(cli_unit_options, in, "in", "FORMAT[,FORMAT]",
             "The format in which A and B are multiplied, or one for each. By default, that of the "
             "data or the nearest that the GPU has, and f16 for text. A block format, such as "
             "mxfp8 or nvfp4, quantises an operand that comes without scales."),
    CLI_FORMAT(cli_unit_options, accumulator, "acc", "The accumulator's format."),
    CLI_LIST(cli_unit_options, set, "set", "KEY=VALUE",
             "Change a parameter of the unit. May be repeated. See tcemu list --parameters."),
    CLI_TEXT(cli_unit_options, file, "unit", "FILE",
             "Take parameters of the unit from a JSON file, before any --set."),
    {0}};

const cli_option cli_unit_table[] = {
    CLI_TEXT(cli_unit_options, gpu, "gpu", "NAME",
             "A card, an architecture or a target, such as V100, hopper, sm_89 or mi300x."),
    {.kind = CLI_KIND_GROUP, .group = cli_unit_table_without_gpu},
    {0}};

const cli_option cli_plan_table[] = {
    CLI_LIST(cli_plan_options, plan, "plan", "PLAN",
             "What the kernel does around the instruction: a name from tcemu list --plans, a .json "
             "file, or KEY=VALUE, several with commas between them. cublas is the plan that "
             "PyTorch gets on this card for this shape, and may be followed by fast-accumulation, "
             "full-precision-reduction, no-split-k and no-tf32. By default, one chain that starts "
             "from C."),
    CLI_LIST(cli_plan_options, tables, "plan-table", "FILE",
             "Add a table of recorded plans to those that --plan cublas draws on."),
    {0}};

tcemu_status cli_reword(tcemu_status status, tcemu_error *error)
{
    static const char *const options[][2] = {{"`gpu`", "--gpu"},
                                             {"`instruction`", "--instruction"},
                                             {"`in_format`", "--in"},
                                             {"`acc_format`", "--acc"},
                                             {"`unit_changes`", "--set"},
                                             {"`plan`", "--plan"},
                                             {"`scale_a`", "--scale-a"},
                                             {"`scale_b`", "--scale-b"},
                                             {"`scale_block`", "--scale-block"},
                                             {"`scale_rule`", "--scale-rule"},
                                             {"`tensor_scale`", "--tensor-scale"}};
    for (size_t i = 0; status != TCEMU_OK && i < TCEMU_COUNT(options); i++) {
        for (const char *at; (at = strstr(error->message, options[i][0]));) {
            tcemu_phrase reworded =
                tcemu_phrase_of("%.*s%s%s", (int)(at - error->message), error->message,
                                options[i][1], at + strlen(options[i][0]));
            tcemu_error_set(error, "%s", reworded.text);
        }
    }
    return status;
}

static void release_card(void *card)
{
    tcemu_card_free(card);
}

tcemu_status cli_own_card(cli_call *call, tcemu_card *card)
{
    return cli_own(call, card, release_card);
}

static void release_choice(void *choice)
{
    tcemu_choice_free(choice);
}

static tcemu_status load_settings(cli_call *call, const char *path, json_t **settings)
{
    TCEMU_TRY(io_settings_load(path, settings, call->error));
    return cli_own_json(call, *settings);
}

/* Joins an option's values with commas. A .json file stands for its settings. */
static tcemu_status join_words(cli_call *call, const char *option, cli_list values,
                               tcemu_text *words)
{
    bool is_plan = strcmp(option, "--plan") == 0;
    for (size_t i = 0; i < values.count; i++) {
        cli_list parts;
        TCEMU_TRY(cli_split(call, values.items[i], &parts));
        for (const char **part = parts.items; part < parts.items + parts.count; part++) {
            json_t *settings = NULL;
            if (!**part)
                return IO_FAIL(call->error, "%s has a comma with nothing on one side of it",
                               option);
            if (!is_plan || !io_has_suffix(*part, ".json")) {
                tcemu_text_add(words, "%s%s", words->length ? "," : "", *part);
                continue;
            }
            TCEMU_TRY(load_settings(call, *part, &settings));
            TCEMU_TRY(io_at(io_settings_words(settings, false, words, call->error), call->error,
                            "%s", *part));
        }
    }
    return TCEMU_OK;
}

/* Gives the words to the call, which frees them after a failure too. */
static tcemu_status keep_words(cli_call *call, tcemu_status status, tcemu_text *words,
                               const char **kept)
{
    char *text = NULL;
    TCEMU_TRY(tcemu_text_finish(words, &text, call->error));
    TCEMU_TRY(cli_own(call, text, free));
    *kept = text;
    return status;
}

/* The options outrank a unit file, which may also name a GPU, an instruction and formats. */
static tcemu_status read_unit_file(cli_call *call, cli_unit_options *unit, cli_request *made,
                                   tcemu_text *changes)
{
    static const char *const format_keys[] = {"a_format", "b_format"};
    json_t *settings = NULL;
    TCEMU_TRY(load_settings(call, unit->file, &settings));
    if (!unit->gpu)
        unit->gpu = json_string_value(json_object_get(settings, "gpu"));
    if (!unit->instruction)
        unit->instruction = json_string_value(json_object_get(settings, "instruction"));
    for (int i = 0; i < 2; i++) {
        const char *format = json_string_value(json_object_get(settings, format_keys[i]));
        if (unit->in)
            json_object_del(settings, format_keys[i]);
        else if (format && tcemu_format_parse(format, &made->formats[i], NULL) == TCEMU_OK &&
                 !unit->instruction)
            made->request.in_format[i] = format;
    }
    if (unit->accumulator)
        json_object_del(settings, "accumulator");
    return io_at(io_settings_words(settings, true, changes, call->error), call->error, "%s",
                 unit->file);
}

static tcemu_status read_unit_options(cli_call *call, cli_unit_options *unit, cli_request *made)
{
    cli_list in = {0};
    if (unit->in)
        TCEMU_TRY(cli_split(call, unit->in, &in));
    if (in.count > 2)
        return IO_FAIL(call->error, "--in takes one format, or two as A,B, not '%s'", unit->in);
    for (size_t i = 0; i < 2 && in.count; i++)
        made->request.in_format[i] = in.items[i % in.count];
    if (!unit->file && !unit->set.count)
        return TCEMU_OK;
    tcemu_text changes = {0};
    tcemu_status status = unit->file ? read_unit_file(call, unit, made, &changes) : TCEMU_OK;
    if (status == TCEMU_OK)
        status = join_words(call, "--set", unit->set, &changes);
    return keep_words(call, status, &changes, &made->request.unit_changes);
}

static tcemu_status read_plan_options(cli_call *call, const cli_plan_options *plan,
                                      cli_request *made)
{
    tcemu_text words = {0};
    const char **text = &made->request.plan_text;
    if (plan->plan.count)
        TCEMU_TRY(keep_words(call, join_words(call, "--plan", plan->plan, &words), &words, text));
    return cli_add_tables(call, plan->tables, &made, 1);
}

tcemu_status cli_make_request(cli_call *call, const cli_unit_options *unit,
                              const cli_plan_options *plan, cli_request *made)
{
    cli_unit_options options = *unit;
    *made =
        (cli_request){.request = {.size = sizeof made->request, .acc_format = unit->accumulator},
                      .unit_file = unit->file};
    TCEMU_TRY(read_unit_options(call, &options, made));
    made->request.instruction = options.instruction;
    if (options.gpu) {
        tcemu_status status = tcemu_card_create(options.gpu, &made->card, call->error);
        TCEMU_TRY(unit->gpu ? status : io_at(status, call->error, "%s", unit->file));
        TCEMU_TRY(cli_own_card(call, made->card));
    }
    if (plan)
        TCEMU_TRY(read_plan_options(call, plan, made));
    tcemu_format fixed[2];
    TCEMU_TRY(cli_reword(tcemu_request_check(made->card, &made->request, fixed, call->error),
                         call->error));
    for (int i = 0; i < 2; i++)
        made->formats[i] = fixed[i] ? fixed[i] : made->formats[i];
    return TCEMU_OK;
}

tcemu_status cli_resolve(cli_call *call, const cli_request *made, const tcemu_matmul_args *operands,
                         tcemu_choice **choice)
{
    if (!made->card && !made->unit_file)
        return IO_FAIL(call->error, "give --gpu NAME, or --unit FILE. tcemu list names the GPUs");
    TCEMU_TRY(cli_reword(tcemu_resolve(made->card, &made->request, operands, choice, call->error),
                         call->error));
    return cli_own(call, *choice, release_choice);
}

tcemu_status cli_find_unit(cli_call *call, const cli_unit_options *unit, tcemu_choice **choice)
{
    cli_request made;
    TCEMU_TRY(cli_make_request(call, unit, NULL, &made));
    return cli_resolve(call, &made, NULL, choice);
}
