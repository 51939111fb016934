/* Finding one of a model's instructions by name and formats. */
#include "select/spelling.h"
#include "tables.h"

typedef struct request {
    const tcemu_model *model;
    const char *name;
    tcemu_spelling spelling;
    tcemu_format a, b, accumulator;
} request;

static bool name_fits(const request *wanted, const tcemu_instruction *instruction)
{
    tcemu_spelling spelling;
    return !wanted->name || (tcemu_spell(instruction->name, &spelling) &&
                             tcemu_spelling_within(&wanted->spelling, &spelling));
}

static bool inputs_fit(const request *wanted, const tcemu_unit *unit)
{
    return (!wanted->a || wanted->a == unit->a_format) &&
           (!wanted->b || wanted->b == unit->b_format);
}

/* A mixed form answers to its D's format too, which is the one that its name gives. */
static bool accumulator_fits(const request *wanted, const tcemu_unit *unit)
{
    return !wanted->accumulator || wanted->accumulator == unit->accumulator ||
           wanted->accumulator == unit->d_format;
}

static void append_formats(tcemu_error *error, uint64_t formats)
{
    const char *separator = " ";
    for (int format = 1; tcemu_format_names[format]; format++) {
        if ((formats >> format) & 1) {
            tcemu_error_append(error, "%s%s", separator, tcemu_format_names[format]);
            separator = ", ";
        }
    }
}

static tcemu_status unknown_name(const request *wanted, tcemu_error *error)
{
    enum {
        MOST_LISTED = 24
    };
    tcemu_error_set(error, "%s has no modelled instruction '%.150s'; it has", wanted->model->name,
                    wanted->name);
    size_t count = 0;
    const tcemu_instruction *instruction = NULL;
    for (; (instruction = tcemu_model_instruction(wanted->model, count)); count++) {
        if (count < MOST_LISTED)
            tcemu_error_append(error, "\n  %s", instruction->name);
    }
    if (count > MOST_LISTED)
        tcemu_error_append(error, "\n  and %zu more, which `tcemu list %s` prints",
                           count - MOST_LISTED, wanted->model->name);
    return TCEMU_UNSUPPORTED;
}

/* Names the first of the name, the inputs and the accumulator that no instruction has. */
static tcemu_status explain_failure(const request *wanted, tcemu_error *error)
{
    uint64_t inputs = 0;
    uint64_t partners = 0;
    uint64_t accumulators = 0;
    const tcemu_instruction *instruction = NULL;
    for (size_t i = 0; (instruction = tcemu_model_instruction(wanted->model, i)); i++) {
        const tcemu_unit *unit = instruction->unit;
        if (!name_fits(wanted, instruction))
            continue;
        inputs |= UINT64_C(1) << unit->a_format;
        partners |= (uint64_t)(unit->a_format == wanted->a) << unit->b_format;
        accumulators |= (uint64_t)inputs_fit(wanted, unit) << unit->accumulator;
    }
    if (!inputs)
        return unknown_name(wanted, error);

    tcemu_error_set(error, "%s", wanted->model->name);
    if (wanted->name)
        tcemu_error_append(error, "'s %.150s", wanted->name);
    const char *input = tcemu_format_names[wanted->a ? wanted->a : wanted->b];
    if (accumulators) {
        tcemu_error_append(error, " has no %s accumulator for %s inputs; choose from",
                           tcemu_format_names[wanted->accumulator],
                           wanted->a || wanted->b ? input : "any");
        append_formats(error, accumulators);
    } else if (partners) {
        tcemu_error_append(error, " cannot multiply %s by %s; with A in %s, B can be", input,
                           tcemu_format_names[wanted->b], input);
        append_formats(error, partners);
    } else {
        tcemu_error_append(error, " does not take %s inputs; choose from", input);
        append_formats(error, inputs);
    }
    return TCEMU_UNSUPPORTED;
}

tcemu_status tcemu_instruction_find(const tcemu_model *model, const char *name, tcemu_format a,
                                    tcemu_format b, tcemu_format accumulator,
                                    const tcemu_instruction **instruction, tcemu_error *error)
{
    if (!model)
        return TCEMU_FAIL(error, TCEMU_INVALID, "the model is NULL");
    if ((a && !tcemu_format_describe(a)) || (b && !tcemu_format_describe(b)) ||
        (accumulator && !tcemu_format_describe(accumulator)))
        return TCEMU_FAIL(error, TCEMU_INVALID, "one of the formats %d, %d and %d is unknown",
                          (int)a, (int)b, (int)accumulator);
    request wanted = {.model = model, .name = name, .a = a, .b = b, .accumulator = accumulator};
    if (name && (!tcemu_spell(name, &wanted.spelling) || !wanted.spelling.count))
        return unknown_name(&wanted, error);

    /* A whole name may also be a part of an earlier one, and then it wins. */
    const tcemu_instruction *found = NULL;
    const tcemu_instruction *candidate = NULL;
    for (size_t i = 0; (candidate = tcemu_model_instruction(model, i)); i++) {
        if (inputs_fit(&wanted, candidate->unit) && accumulator_fits(&wanted, candidate->unit) &&
            (found ? name && strcmp(name, candidate->name) == 0 : name_fits(&wanted, candidate)))
            found = candidate;
    }
    if (!found)
        return explain_failure(&wanted, error);
    *instruction = found;
    return TCEMU_OK;
}

static bool takes(const tcemu_model *model, tcemu_format format)
{
    const tcemu_instruction *instruction = NULL;
    return tcemu_instruction_find(model, NULL, format, format, TCEMU_NO_FORMAT, &instruction,
                                  NULL) == TCEMU_OK;
}

tcemu_format tcemu_model_input_format(const tcemu_model *model, tcemu_format stored)
{
    if ((stored != TCEMU_F32 && stored != TCEMU_F64) || takes(model, stored))
        return stored;
    return stored == TCEMU_F32 && takes(model, TCEMU_TF32) ? TCEMU_TF32 : TCEMU_F16;
}
