#include "cli/choice.h"

#include "cli/problem.h"
#include "format/formats.h"
#include "io/settings.h"
#include "select/spelling.h"

tcemu_status cli_parse_in(cli_call *call, const char *text, tcemu_format formats[2],
                          const tcemu_block_format *blocks[2])
{
    formats[0] = formats[1] = TCEMU_NO_FORMAT;
    blocks[0] = blocks[1] = NULL;
    if (!text)
        return TCEMU_OK;
    cli_list names;
    TCEMU_TRY(cli_split(call, text, &names));
    if (names.count > 2)
        return IO_FAIL(call->error, "--in takes one format, or two as A,B, not '%s'", text);
    for (size_t i = 0; i < 2; i++)
        TCEMU_TRY(cli_parse_format("--in", names.items[names.count == 2 ? i : 0], &formats[i],
                                   &blocks[i], call->error));
    if (!blocks[0] != !blocks[1] || (blocks[0] && blocks[0]->scale != blocks[1]->scale))
        return IO_FAIL(call->error,
                       "--in %s: A and B need scales of one kind: both MX, or both NVFP4", text);
    return TCEMU_OK;
}

static tcemu_status parse_in(cli_call *call, const char *text, tcemu_format formats[2])
{
    const tcemu_block_format *blocks[2];
    return cli_parse_in(call, text, formats, blocks);
}

/* Reads the unit file, which may name a GPU and an instruction, and finds the model. */
static tcemu_status start_choice(cli_call *call, const cli_unit_options *options,
                                 cli_choice *choice)
{
    *choice = (cli_choice){.options = *options};
    if (options->file) {
        TCEMU_TRY(io_settings_load(options->file, &choice->unit_settings, call->error));
        TCEMU_TRY(cli_own_json(call, choice->unit_settings));
    }
    if (!options->gpu)
        choice->options.gpu = json_string_value(json_object_get(choice->unit_settings, "gpu"));
    if (!options->instruction)
        choice->options.instruction =
            json_string_value(json_object_get(choice->unit_settings, "instruction"));
    if (!choice->options.gpu)
        return TCEMU_OK;
    tcemu_status status = tcemu_model_find(choice->options.gpu, &choice->model, call->error);
    return options->gpu ? status : io_at(status, call->error, "%s", options->file);
}

static tcemu_status find(const cli_choice *choice, const tcemu_format formats[2],
                         const tcemu_instruction **instruction, tcemu_error *error)
{
    return tcemu_instruction_find(choice->model, choice->options.instruction, formats[0],
                                  formats[1], choice->options.accumulator, instruction, error);
}

/* The only format that the named instruction can take for A or B, if there is only one. */
static tcemu_format format_in_name(const cli_choice *choice, tcemu_operand operand)
{
    tcemu_format only = TCEMU_NO_FORMAT;
    for (int each = 1; choice->model && choice->options.instruction && tcemu_format_names[each];
         each++) {
        tcemu_format formats[2] = {TCEMU_NO_FORMAT, TCEMU_NO_FORMAT};
        const tcemu_instruction *instruction = NULL;
        formats[operand] = (tcemu_format)each;
        if (find(choice, formats, &instruction, NULL) != TCEMU_OK)
            continue;
        tcemu_format format = tcemu_unit_format(instruction->unit, operand);
        if (only && only != format)
            return TCEMU_NO_FORMAT;
        only = format;
    }
    return only;
}

static tcemu_status stated_formats(cli_call *call, const cli_choice *choice,
                                   tcemu_format formats[2])
{
    static const char *const keys[] = {"a_format", "b_format"};
    TCEMU_TRY(parse_in(call, choice->options.in, formats));
    for (int i = 0; i < 2; i++)
        if (!formats[i])
            formats[i] = format_in_name(choice, (tcemu_operand)i);
    for (int i = 0; i < 2; i++) {
        const char *name = json_string_value(json_object_get(choice->unit_settings, keys[i]));
        if (!formats[i] && name)
            tcemu_format_parse(name, &formats[i], NULL);
    }
    return TCEMU_OK;
}

static bool takes_scales(const tcemu_model *model, tcemu_format scale)
{
    const tcemu_instruction *each = NULL;
    for (size_t i = 0; (each = tcemu_model_instruction(model, i)); i++)
        if (tcemu_unit_format(each->unit, TCEMU_OPERAND_SCALE) == scale)
            return true;
    return false;
}

/* Asked before the operands are quantised, which takes a while. */
static tcemu_status check_block_format(cli_call *call, const cli_choice *choice)
{
    tcemu_format formats[2];
    const tcemu_block_format *blocks[2];
    TCEMU_TRY(cli_parse_in(call, choice->options.in, formats, blocks));
    if (!blocks[0] || !choice->model || takes_scales(choice->model, blocks[0]->scale))
        return TCEMU_OK;
    tcemu_error_set(call->error, "%s has no block-scaled instruction for --in %s. These have one:",
                    choice->model->name, choice->options.in);
    const tcemu_model *model = NULL;
    for (size_t i = 0; (model = tcemu_model_at(i)); i++)
        if (takes_scales(model, blocks[0]->scale))
            tcemu_error_append(call->error, " %s", model->name);
    return TCEMU_INVALID;
}

tcemu_status cli_stated_format(cli_call *call, const cli_unit_options *options,
                               tcemu_operand operand, tcemu_format *format)
{
    cli_choice choice;
    tcemu_format formats[2];
    *format = options->accumulator;
    if (operand != TCEMU_OPERAND_A && operand != TCEMU_OPERAND_B)
        return TCEMU_OK;
    TCEMU_TRY(start_choice(call, options, &choice));
    TCEMU_TRY(check_block_format(call, &choice));
    TCEMU_TRY(stated_formats(call, &choice, formats));
    *format = formats[operand];
    return TCEMU_OK;
}

/* Numbers with no format of their own follow the other operand, or else are f16. */
static tcemu_format format_for_data(const cli_choice *choice, const io_tensor *own,
                                    const io_tensor *other)
{
    const io_tensor *typed = own->typing == IO_TYPED ? own : other;
    if (typed->typing != IO_TYPED)
        return TCEMU_F16;
    return tcemu_model_input_format(choice->model, typed->format);
}

static bool answers_to(const tcemu_instruction *instruction, const char *name)
{
    tcemu_spelling given;
    tcemu_spelling own;
    return tcemu_spell(name, &given) && tcemu_spell(instruction->name, &own) &&
           tcemu_spelling_within(&given, &own);
}

/* The first instruction of the name, if one is given, that takes the problem's block scales. */
static const tcemu_instruction *find_scaled(const cli_choice *choice, const cli_problem *problem,
                                            const tcemu_format formats[2])
{
    tcemu_format wanted = cli_block_scale_format(problem, formats[0]);
    const char *name = choice->options.instruction;
    const tcemu_instruction *each = NULL;
    for (size_t i = 0; wanted && (each = tcemu_model_instruction(choice->model, i)); i++) {
        const tcemu_unit *unit = each->unit;
        tcemu_format accumulator = tcemu_unit_format(unit, TCEMU_OPERAND_ACCUMULATOR);
        if (tcemu_unit_format(unit, TCEMU_OPERAND_SCALE) == wanted &&
            tcemu_unit_format(unit, TCEMU_OPERAND_A) == formats[0] &&
            tcemu_unit_format(unit, TCEMU_OPERAND_B) == formats[1] &&
            (!choice->options.accumulator || choice->options.accumulator == accumulator) &&
            (!name || answers_to(each, name)) && cli_scales_fit(problem, unit))
            return each;
    }
    return NULL;
}

static tcemu_status find_for_data(cli_call *call, const cli_problem *problem,
                                  const cli_choice *choice, const tcemu_instruction **instruction)
{
    tcemu_format stated[2];
    TCEMU_TRY(stated_formats(call, choice, stated));
    if (!problem)
        return find(choice, stated, instruction, call->error);
    const io_tensor *data[2] = {problem->a, problem->b};
    tcemu_format formats[2];
    for (int i = 0; i < 2; i++)
        formats[i] = stated[i] ? stated[i] : format_for_data(choice, data[i], data[1 - i]);

    *instruction = find_scaled(choice, problem, formats);
    tcemu_status status = *instruction ? TCEMU_OK : find(choice, formats, instruction, call->error);
    if (problem->block_format && status == TCEMU_OK &&
        tcemu_unit_format((*instruction)->unit, TCEMU_OPERAND_SCALE) !=
            problem->block_format->scale)
        return IO_FAIL(
            call->error,
            "%s has no block-scaled instruction for --in %s%s. tcemu list %s prints its "
            "instructions",
            choice->model->name, choice->options.in,
            choice->options.instruction || choice->options.accumulator ? " with these options" : "",
            choice->model->name);
    if (status != TCEMU_OK && !(stated[0] && stated[1]))
        tcemu_error_append(call->error, "\nThe formats were taken from the data: --in sets them.");
    for (int i = 0; i < 2 && status == TCEMU_OK; i++)
        if (!stated[i] && (data[i]->typing != IO_TYPED || data[i]->format != formats[i]))
            cli_note(call, "%s is multiplied as %s; --in chooses another format",
                     data[i]->typing == IO_TYPED ? tcemu_format_names[data[i]->format]
                                                 : "untyped data",
                     tcemu_format_names[formats[i]]);
    return status;
}

static tcemu_status apply_set(cli_call *call, const char *given, tcemu_unit *unit)
{
    cli_list settings;
    TCEMU_TRY(cli_split(call, given, &settings));
    for (size_t i = 0; i < settings.count; i++) {
        char name[TCEMU_VALUE_SIZE];
        const char *setting = settings.items[i];
        size_t length = strcspn(setting, "=");
        if (!setting[length])
            return IO_FAIL(call->error, "--set takes KEY=VALUE, not '%s'", setting);
        snprintf(name, sizeof name, "%.*s", (int)length, setting);
        TCEMU_TRY(io_at(tcemu_unit_set(unit, name, setting + length + 1, call->error), call->error,
                        "--set %s", setting));
    }
    return TCEMU_OK;
}

/* --in and --acc outrank a unit file. */
static tcemu_status apply_formats(cli_call *call, cli_choice *choice)
{
    static const char *const keys[] = {"a_format", "b_format", "accumulator"};
    tcemu_format formats[] = {TCEMU_NO_FORMAT, TCEMU_NO_FORMAT, choice->options.accumulator};
    TCEMU_TRY(parse_in(call, choice->options.in, formats));
    for (size_t i = 0; i < TCEMU_COUNT(keys); i++)
        if (formats[i])
            TCEMU_TRY(
                tcemu_unit_set(choice->unit, keys[i], tcemu_format_names[formats[i]], call->error));
    return TCEMU_OK;
}

static bool same_parameters(const tcemu_unit *left, const tcemu_unit *right)
{
    json_t *ours = io_unit_json(left);
    json_t *theirs = io_unit_json(right);
    bool same = json_equal(ours, theirs);
    json_decref(ours);
    json_decref(theirs);
    return same;
}

static void release_unit(void *unit)
{
    tcemu_unit_free(unit);
}

static tcemu_status make_unit(cli_call *call, const tcemu_unit *base, cli_choice *choice)
{
    const cli_unit_options *options = &choice->options;
    tcemu_error *error = call->error;
    TCEMU_TRY(tcemu_unit_create(base, &choice->unit, error));
    TCEMU_TRY(cli_own(call, choice->unit, release_unit));
    if (options->file) {
        TCEMU_TRY(io_at(io_unit_apply(choice->unit_settings, choice->unit, error), error, "%s",
                        options->file));
        TCEMU_TRY(apply_formats(call, choice));
    }
    for (size_t i = 0; i < options->set.count; i++)
        TCEMU_TRY(apply_set(call, options->set.items[i], choice->unit));
    return TCEMU_OK;
}

tcemu_status cli_check_changes(cli_call *call, const cli_unit_options *options)
{
    cli_choice choice;
    TCEMU_TRY(start_choice(call, options, &choice));
    return make_unit(call, NULL, &choice);
}

tcemu_status cli_use_instruction(cli_call *call, const tcemu_instruction *instruction,
                                 cli_choice *choice)
{
    const cli_unit_options *options = &choice->options;
    choice->instruction = instruction;
    TCEMU_TRY(make_unit(call, instruction ? instruction->unit : NULL, choice));
    choice->changed = !instruction || ((options->file || options->set.count) &&
                                       !same_parameters(choice->unit, instruction->unit));
    return io_at(tcemu_unit_check(choice->unit, call->error), call->error, "%s",
                 options->file && !options->set.count ? options->file : "--set");
}

tcemu_status cli_choose_unit(cli_call *call, const cli_unit_options *options,
                             const cli_problem *problem, cli_choice *choice)
{
    const tcemu_instruction *instruction = NULL;
    TCEMU_TRY(start_choice(call, options, choice));
    if (choice->model)
        TCEMU_TRY(find_for_data(call, problem, choice, &instruction));
    else if (!options->file || choice->options.instruction)
        return IO_FAIL(call->error, "give --gpu NAME%s. tcemu list names the GPUs",
                       options->file ? " for the instruction" : ", or --unit FILE");
    TCEMU_TRY(cli_use_instruction(call, instruction, choice));
    choice->out =
        problem && problem->out ? problem->out : tcemu_unit_format(choice->unit, TCEMU_OPERAND_D);
    return TCEMU_OK;
}
