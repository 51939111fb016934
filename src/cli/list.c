#include "cli/report.h"

#include "format/formats.h"
#include "ops/gemm/plan.h"
#include "report/json.h"

#include <stdlib.h>
#include <string.h>
#include <tcemu/quantize.h>

typedef struct list_options {
    const char *instruction;
    bool formats, parameters, plans, kernels;
} list_options;

static const cli_option table[] = {
    CLI_TEXT(list_options, instruction, "instruction", "NAME",
             "Print the unit of one of the GPU's instructions, as a file for --unit."),
    CLI_FLAG(list_options, formats, "formats", "List the number formats and the block formats."),
    CLI_FLAG(list_options, parameters, "parameters", "List the parameters of a unit, for --set."),
    CLI_FLAG(list_options, plans, "plans", "List the named plans and the parameters of a plan."),
    CLI_FLAG(list_options, kernels, "kernels", "List the kernels that this CPU can run."),
    {0}};

/* A string, a number, or a list of strings with commas. */
static tcemu_phrase phrase_of(const json_t *value)
{
    if (json_is_number(value))
        return tcemu_phrase_of("%.6g", json_number_value(value));
    tcemu_phrase phrase =
        tcemu_phrase_of("%s", json_is_string(value) ? json_string_value(value) : "");
    for (size_t i = 0; i < json_array_size(value); i++)
        tcemu_phrase_add(&phrase, "%s%s", i ? ", " : "",
                         json_string_value(json_array_get(value, i)));
    return phrase;
}

/* Reports a list of objects, or prints the keys that `heading` names as a table. */
static tcemu_status show(cli_call *call, const char *key, json_t *rows, const char *heading)
{
    cli_report(call, key, rows);
    if (call->json)
        return TCEMU_OK;
    tcemu_table shown = tcemu_table_of(heading);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        for (const char *name = heading; *(name += strspn(name, "|>"));
             name += strcspn(name, "|")) {
            tcemu_phrase column = tcemu_phrase_of("%.*s", (int)strcspn(name, "|"), name);
            tcemu_cell(&shown, "%s",
                       phrase_of(json_object_get(json_array_get(rows, i), column.text)).text);
        }
    }
    if (json_object_size(call->report) > 1)
        putchar('\n');
    return cli_print_table(call, &shown);
}

static json_t *strings(const char *const *names)
{
    json_t *list = json_array();
    for (; names && *names; names++)
        json_array_append_new(list, json_string(*names));
    return list;
}

static json_t *model_json(const tcemu_model *model)
{
    int count = 0;
    int recorded = 0;
    for (const tcemu_instruction *each; (each = tcemu_model_instruction(model, (size_t)count));
         count++)
        recorded += each->evidence == TCEMU_RECORDED;
    return json_pack("{ss ss so so si si ss*}", "model", model->name, "vendor", model->vendor,
                     "cards", strings(model->cards), "targets", strings(model->targets),
                     "instructions", count, "recorded", recorded, "like", model->like);
}

static json_t *models_json(const tcemu_model *(*model_at)(size_t))
{
    json_t *rows = json_array();
    for (size_t i = 0; model_at(i); i++)
        json_array_append_new(rows, model_json(model_at(i)));
    return rows;
}

static json_t *unit_json(const tcemu_unit *unit)
{
    tcemu_text text = {0};
    tcemu_json_unit(&text, NULL, unit);
    json_t *parsed = text.failed ? NULL : json_loads(text.data, 0, NULL);
    free(text.data);
    return parsed;
}

static json_t *instruction_json(const tcemu_instruction *instruction)
{
    const tcemu_unit *unit = instruction->unit;
    return json_pack("{ss si si si ss ss ss ss ss? so}", "instruction", instruction->name, "m",
                     instruction->m, "n", instruction->n, "k", instruction->k, "a",
                     tcemu_format_names[tcemu_unit_format(unit, TCEMU_OPERAND_A)], "b",
                     tcemu_format_names[tcemu_unit_format(unit, TCEMU_OPERAND_B)], "acc",
                     tcemu_format_names[tcemu_unit_format(unit, TCEMU_OPERAND_ACCUMULATOR)],
                     "evidence", tcemu_evidence_name(instruction->evidence), "source",
                     instruction->source, "unit", unit_json(unit));
}

static tcemu_status list_instructions(cli_call *call, const tcemu_model *model)
{
    json_t *rows = json_array();
    const tcemu_instruction *instruction = NULL;
    for (size_t i = 0; (instruction = tcemu_model_instruction(model, i)); i++)
        json_array_append_new(rows, instruction_json(instruction));
    if (call->json)
        json_object_update_new(call->report, model_json(model));
    return show(call, "instructions", rows, "instruction|a|b|acc|evidence|source");
}

static tcemu_status print_unit(cli_call *call, const tcemu_model *model, const char *name)
{
    const tcemu_instruction *instruction = NULL;
    TCEMU_TRY(tcemu_instruction_find(model, name, TCEMU_NO_FORMAT, TCEMU_NO_FORMAT, TCEMU_NO_FORMAT,
                                     &instruction, call->error));
    cli_report(call, "gpu", json_string(model->name));
    cli_report(call, "instruction", json_string(instruction->name));
    json_object_update_new(call->report, unit_json(instruction->unit));
    call->json = true;
    return TCEMU_OK;
}

static json_t *format_json(tcemu_format format)
{
    static const char *const specials[] = {"inf, nan", "nan", "nan", ""};
    const tcemu_format_info *info = &tcemu_formats[format];
    uint64_t smallest = (uint64_t)tcemu_has_zero(format) << info->ignored_bits;
    return json_pack("{ss si si si sf sf ss}", "format", info->name, "bits",
                     info->sign_bits + info->exponent_bits + info->fraction_bits, "exponent",
                     info->exponent_bits, "fraction", info->fraction_bits, "smallest",
                     tcemu_code_to_double(format, smallest), "largest", tcemu_largest_value(format),
                     "specials", specials[info->specials]);
}

static tcemu_status list_formats(cli_call *call)
{
    json_t *rows = json_array();
    for (int format = 1; tcemu_format_describe((tcemu_format)format); format++)
        json_array_append_new(rows, format_json((tcemu_format)format));
    TCEMU_TRY(show(call, "formats", rows,
                   "format|>bits|>exponent|>fraction|>smallest|>largest|specials"));
    rows = json_array();
    const tcemu_block_format *each = NULL;
    for (size_t i = 0; (each = tcemu_block_format_at(i)); i++)
        json_array_append_new(rows,
                              json_pack("{ss ss ss si}", "format", each->name, "element",
                                        tcemu_format_names[each->element], "scale",
                                        tcemu_format_names[each->scale], "block", each->block));
    return show(call, "block_formats", rows, "format|element|scale|>block");
}

static tcemu_status list_parameters(cli_call *call, const char *key,
                                    const tcemu_parameter *(*parameter_at)(size_t))
{
    json_t *rows = json_array();
    const tcemu_parameter *each = NULL;
    for (size_t i = 0; (each = parameter_at(i)); i++) {
        json_t *values = strings(each->choices);
        if (!each->choices)
            json_array_append_new(values, json_sprintf("%d to %d", each->minimum, each->maximum));
        if (each->word)
            json_array_append_new(values, json_string(each->word));
        json_array_append_new(rows, json_pack("{ss ss so}", "parameter", each->name, "meaning",
                                              each->help, "values", values));
    }
    return show(call, key, rows, "parameter|meaning|values");
}

/* The parameters in which a named plan differs from the bare instruction. */
static tcemu_phrase plan_in_words(const char *name)
{
    tcemu_phrase words = {""};
    tcemu_plan plan = tcemu_bare_plan;
    tcemu_plan_apply(&plan, name, NULL);
    const tcemu_parameter *each = NULL;
    for (size_t i = 0; (each = tcemu_plan_parameter(i)); i++) {
        char value[TCEMU_VALUE_SIZE];
        char bare[TCEMU_VALUE_SIZE];
        tcemu_plan_get(&plan, each->name, value, NULL);
        tcemu_plan_get(&tcemu_bare_plan, each->name, bare, NULL);
        if (strcmp(value, bare) != 0)
            tcemu_phrase_add(&words, "%s%s=%s", *words.text ? "," : "", each->name, value);
    }
    return *words.text ? words : tcemu_phrase_of("one chain over k that starts from C");
}

static tcemu_status list_plans(cli_call *call)
{
    json_t *rows = json_array();
    const char *name = NULL;
    for (size_t i = 0; (name = tcemu_plan_name(i)); i++)
        json_array_append_new(rows, json_pack("{ss ss ss}", "plan", name, "evidence",
                                              tcemu_plan_source(i), "parameters",
                                              plan_in_words(name).text));
    json_array_append_new(rows, json_pack("{ss ss ss}", "plan", "cublas", "evidence",
                                          "given with each result", "parameters",
                                          "chosen by the card and the shape"));
    TCEMU_TRY(show(call, "plans", rows, "plan|evidence|parameters"));
    return list_parameters(call, "plan_parameters", tcemu_plan_parameter);
}

static tcemu_status list_kernels(cli_call *call)
{
    json_t *rows = json_array();
    for (size_t i = 0; tcemu_kernel_name(i); i++)
        json_array_append_new(rows, json_pack("{ss}", "kernel", tcemu_kernel_name(i)));
    return show(call, "kernels", rows, "kernel");
}

static tcemu_status run_list(cli_call *call, const void *given)
{
    const list_options *options = given;
    const tcemu_model *model = NULL;
    if (call->operands.count)
        TCEMU_TRY(tcemu_model_find(call->operands.items[0], &model, call->error));
    if (options->instruction)
        return model ? print_unit(call, model, options->instruction)
                     : IO_FAIL(call->error, "--instruction needs a GPU");
    TCEMU_TRY(model ? list_instructions(call, model) : TCEMU_OK);
    TCEMU_TRY(options->formats ? list_formats(call) : TCEMU_OK);
    TCEMU_TRY(options->parameters ? list_parameters(call, "parameters", tcemu_unit_parameter)
                                  : TCEMU_OK);
    TCEMU_TRY(options->plans ? list_plans(call) : TCEMU_OK);
    TCEMU_TRY(options->kernels ? list_kernels(call) : TCEMU_OK);
    if (json_object_size(call->report))
        return TCEMU_OK;
    TCEMU_TRY(show(call, "models", models_json(tcemu_model_at),
                   "model|vendor|>instructions|>recorded|targets|cards"));
    return show(call, "assumed_models", models_json(tcemu_assumed_model_at),
                "model|like|targets|cards");
}

const cli_command cli_list_command = {
    .name = "list",
    .usage = "[OPTION]... [GPU]",
    .summary = "List the GPUs, or the instructions of one",
    .description = "Lists the modelled architectures with their best-known cards, and then those "
                   "that are only assumed to be like another. Given a GPU, lists its "
                   "matrix instructions and the evidence for each: recorded means that a card's "
                   "own results were replayed with no mismatch.",
    .examples = "tcemu list h100\n"
                "tcemu list v100 --instruction wmma > unit.json",
    .max_operands = 1,
    .options = table,
    .options_size = sizeof(list_options),
    .run = run_list};
