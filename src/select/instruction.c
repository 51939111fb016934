/* The instruction of the matrix unit that a request and its data call for. */
#include "select/resolution.h"
#include "select/spelling.h"

static bool answers_to(const tcemu_instruction *instruction, const char *name)
{
    tcemu_spelling given;
    tcemu_spelling own;
    return !name || (tcemu_spell(name, &given) && tcemu_spell(instruction->name, &own) &&
                     tcemu_spelling_within(&given, &own));
}

tcemu_format tcemu_format_by_name(const tcemu_resolution *self, tcemu_operand operand)
{
    const char *name = self->request.instruction;
    tcemu_format only = TCEMU_NO_FORMAT;
    const tcemu_instruction *each = NULL;
    for (size_t i = 0; name && (each = tcemu_model_instruction(self->choice.model, i)); i++) {
        tcemu_format format = tcemu_unit_format(each->unit, operand);
        if (format == only || !answers_to(each, name))
            continue;
        if (only)
            return TCEMU_NO_FORMAT;
        only = format;
    }
    return only;
}

/* A whole name states every format of its instruction, in whatever words its vendor has for them.
 */
bool tcemu_name_states(const tcemu_resolution *self, tcemu_format format)
{
    tcemu_spelling given;
    tcemu_spelling own;
    if (!self->request.instruction || !tcemu_spell(self->request.instruction, &given) ||
        !tcemu_spell(self->choice.instruction->name, &own))
        return false;
    bool stated = given.count == own.count;
    for (size_t i = 0; i < given.count; i++)
        stated = stated || strcmp(given.words[i], tcemu_format_names[format]) == 0;
    return stated;
}

/* The format of scales that only a block-scaled instruction is made for, if these are such. */
static tcemu_format block_scale_format(const tcemu_resolution *self)
{
    tcemu_format format = self->choice.args.scale_a.format;
    if (self->block_formats[0])
        return self->block_formats[0]->scale;
    return format == TCEMU_UE8M0 || format == TCEMU_UE4M3 ? format : TCEMU_NO_FORMAT;
}

/* A short k can make the blocks look shorter than they are, so their number is what counts. */
static bool takes_these_blocks(const tcemu_resolution *self, const tcemu_unit *unit)
{
    const tcemu_matmul_args *args = &self->choice.args;
    size_t block = (size_t)unit->scale_block;
    if (self->block_formats[0])
        return self->block_formats[0]->block == unit->scale_block;
    return args->scale_b.format && (!args->scale_depth || args->scale_depth == block) &&
           tcemu_tensor_length(&args->scale_a, -1) ==
               tcemu_divide_up(tcemu_tensor_length(&args->a, -1), block);
}

static const tcemu_instruction *find_block_scaled(const tcemu_resolution *self,
                                                  const tcemu_model *model, const char *name,
                                                  const tcemu_format formats[2],
                                                  tcemu_format accumulator)
{
    tcemu_format scale = block_scale_format(self);
    const tcemu_instruction *each = NULL;
    for (size_t i = 0; scale && (each = tcemu_model_instruction(model, i)); i++) {
        const tcemu_unit *unit = each->unit;
        if (unit->scale_format == scale && unit->a_format == formats[0] &&
            unit->b_format == formats[1] && (!accumulator || accumulator == unit->accumulator) &&
            takes_these_blocks(self, unit) && answers_to(each, name))
            break;
    }
    return each;
}

static tcemu_status refuse_block_format(const tcemu_resolution *self, tcemu_error *error)
{
    const tcemu_model *model = self->choice.model;
    tcemu_error_set(error, "%s has no block-scaled instruction for %s", model->name,
                    self->block_formats[0]->name);
    if (find_block_scaled(self, model, NULL, self->asked, TCEMU_NO_FORMAT)) {
        tcemu_error_append(error, " with these options. tcemu list %s prints its instructions",
                           model->name);
        return TCEMU_UNSUPPORTED;
    }
    tcemu_error_append(error, ". These have one:");
    for (size_t i = 0; (model = tcemu_model_at(i)); i++)
        if (find_block_scaled(self, model, NULL, self->asked, TCEMU_NO_FORMAT))
            tcemu_error_append(error, " %s", model->name);
    return TCEMU_UNSUPPORTED;
}

tcemu_status tcemu_find_for_formats(const tcemu_resolution *self, const char *name,
                                    const tcemu_format formats[2],
                                    const tcemu_instruction **instruction, tcemu_error *error)
{
    const tcemu_model *model = self->choice.model;
    tcemu_format accumulator = self->request.acc_format;
    if ((*instruction = find_block_scaled(self, model, name, formats, accumulator)))
        return TCEMU_OK;
    if (self->block_formats[0])
        return refuse_block_format(self, error);
    return tcemu_instruction_find(model, name, formats[0], formats[1], accumulator, instruction,
                                  error);
}

tcemu_status tcemu_find_for_data(tcemu_resolution *self, tcemu_error *error)
{
    const char *name = self->request.instruction;
    const tcemu_instruction **found = &self->choice.instruction;
    tcemu_format formats[2];
    for (int i = 0; i < 2; i++)
        formats[i] = self->asked[i] ? self->asked[i]
                                    : tcemu_model_input_format(self->choice.model, self->stored[i]);
    tcemu_status status = tcemu_find_for_formats(self, name, formats, found, error);
    if (status == TCEMU_OK || !self->has_operands || (self->asked[0] && self->asked[1]))
        return status;

    /* Plain numbers are not bound to f64, for which a GPU has one accumulator at most. */
    const tcemu_format halves[] = {TCEMU_F16, TCEMU_F16};
    if (self->is_plain[0] && self->is_plain[1] && !self->asked[0] && !self->asked[1] &&
        tcemu_find_for_formats(self, name, halves, found, NULL) == TCEMU_OK)
        return TCEMU_OK;

    /* The name settles the formats, and the data is rounded to them. But data in a block format
     * goes to a unit of another format only if the name says so. */
    if (name && tcemu_find_for_formats(self, name, self->asked, found, NULL) == TCEMU_OK &&
        *found && (!block_scale_format(self) || tcemu_name_states(self, (*found)->unit->a_format)))
        return TCEMU_OK;
    tcemu_error_append(error, "\nThe formats were taken from the data: `in_format` sets them.");
    return status;
}
