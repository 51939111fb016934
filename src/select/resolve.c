/* The resolver's steps, in their order. */
#include "base/float_mode.h"
#include "select/resolution.h"

#include <stdlib.h>

/* No instruction multiplies s32, so such data is plain numbers too. */
static void find_stored_formats(tcemu_resolution *self)
{
    tcemu_format own[2];
    for (int i = 0; i < 2; i++) {
        tcemu_format format = tcemu_factor_of(self, i)->format;
        tcemu_format plain = self->request.plain_numbers[i];
        own[i] = plain ? plain : format == TCEMU_S32 ? TCEMU_F64 : format;
        self->is_plain[i] = plain || format == TCEMU_S32;
    }
    for (int i = 0; i < 2; i++) {
        bool follows = self->is_plain[i] && (!self->is_plain[1 - i] || own[i] == TCEMU_F64);
        self->stored[i] = own[follows ? 1 - i : i];
    }
}

static tcemu_status read_operands(tcemu_resolution *self, const tcemu_matmul_args *operands,
                                  tcemu_error *error)
{
    tcemu_choice *choice = &self->choice;
    TCEMU_TRY(tcemu_matmul_read(operands, &choice->args, &choice->result, error));
    self->has_operands = true;
    for (int i = 0; i < TCEMU_MATMUL_INPUTS; i++) {
        const tcemu_tensor *input = tcemu_matmul_tensor(&choice->args, i);
        if (input->format && !input->data && tcemu_tensor_count(input, input->rank))
            self->is_outline = true;
    }
    choice->result.data = choice->args.d.data = NULL;
    if (self->request.out_format)
        choice->result.format = self->request.out_format;
    find_stored_formats(self);
    TCEMU_TRY(tcemu_quantize_operands(self, error));
    return tcemu_limit_k(self, error);
}

static tcemu_status start_from_default_unit(tcemu_resolution *self, tcemu_error *error)
{
    tcemu_unit *usual = NULL;
    TCEMU_TRY(tcemu_unit_create(NULL, &usual, error));
    self->unit = *usual;
    tcemu_unit_free(usual);
    tcemu_format *fields[] = {&self->unit.a_format, &self->unit.b_format, &self->unit.accumulator};
    const tcemu_format asked[] = {self->asked[0], self->asked[1], self->request.acc_format};
    for (size_t i = 0; i < TCEMU_COUNT(fields); i++)
        *fields[i] = asked[i] ? asked[i] : *fields[i];
    return TCEMU_OK;
}

static tcemu_status settle_unit(tcemu_resolution *self, tcemu_error *error)
{
    tcemu_choice *choice = &self->choice;
    const tcemu_unit *own = choice->instruction ? choice->instruction->unit : NULL;
    if (self->request.unit || own)
        self->unit = self->request.unit ? *self->request.unit : *own;
    else
        TCEMU_TRY(start_from_default_unit(self, error));
    TCEMU_TRY(tcemu_change_unit(&self->request, &self->unit, error));
    TCEMU_TRY(tcemu_unit_check(&self->unit, error));
    if (own && memcmp(own, &self->unit, sizeof *own) != 0) {
        choice->changed = true;
        choice->plan_evidence = TCEMU_ASSUMED;
        self->plan_source = tcemu_phrase_of("the library's, but on the user's unit");
    }
    if (self->request.unit)
        choice->instruction = NULL;
    choice->unit = &self->unit;
    choice->changed = choice->changed || !choice->instruction;
    choice->evidence = choice->changed ? TCEMU_ASSUMED : choice->instruction->evidence;
    choice->source = !choice->instruction ? "stated by the user"
                     : choice->changed    ? "changed by the user"
                                          : choice->instruction->source;
    return TCEMU_OK;
}

static tcemu_status settle_plan(tcemu_resolution *self, const tcemu_plan *library_plan,
                                tcemu_error *error)
{
    tcemu_choice *choice = &self->choice;
    if (self->asks_library || self->changes_plan)
        TCEMU_TRY(tcemu_change_plan(self, library_plan, error));
    else if (library_plan)
        self->plan = *library_plan;
    choice->plan = library_plan || self->changes_plan ? &self->plan : NULL;
    choice->plan_from_library = library_plan && !self->changes_plan;
    if (!choice->plan_from_library) {
        choice->plan_evidence = TCEMU_ASSUMED;
        self->plan_source = tcemu_phrase_of("%s", choice->plan ? "stated by the user" : "");
    }
    choice->plan_source = self->plan_source.text;
    return TCEMU_OK;
}

/* The data meets the unit's format, unless a library gave narrower tensors to a wider unit. */
static void settle_input_format(tcemu_resolution *self, int operand)
{
    const tcemu_instruction *instruction = self->choice.instruction;
    tcemu_format *format = &self->choice.multiplied[operand];
    tcemu_format taken = tcemu_input_of(&self->unit, operand);
    bool is_users = !instruction || taken != tcemu_input_of(instruction->unit, operand);
    if (is_users || !*format || !tcemu_format_holds(taken, *format))
        *format = taken;
    bool is_own = !self->is_plain[operand] && *format == self->stored[operand];
    self->choice.defaulted[operand] = self->request.role == TCEMU_ROLE_DIRECT && !is_users &&
                                      !is_own && !self->asked[operand] &&
                                      !tcemu_name_states(self, *format);
}

static tcemu_status settle_operands(tcemu_resolution *self, tcemu_error *error)
{
    tcemu_choice *choice = &self->choice;
    settle_input_format(self, 0);
    settle_input_format(self, 1);
    if (!choice->result.format)
        choice->result.format = tcemu_unit_format(&self->unit, TCEMU_OPERAND_D);
    choice->args.d.format = choice->result.format;
    TCEMU_TRY(tcemu_matmul_fit_scales(&choice->args, &self->unit, error));
    TCEMU_TRY(tcemu_check_ranges(self, error));
    return tcemu_round_operands(self, error);
}

static tcemu_status resolve(tcemu_resolution *self, const tcemu_matmul_args *operands,
                            tcemu_error *error)
{
    tcemu_choice *choice = &self->choice;
    const tcemu_request *request = &self->request;
    /* Asked before the operands are quantised, which takes a while. */
    if (self->card && self->block_formats[0] && !request->unit)
        TCEMU_TRY(tcemu_find_for_data(self, error));
    if (operands)
        TCEMU_TRY(read_operands(self, operands, error));
    if (operands && !self->card && !request->unit && !request->unit_changes) {
        choice->args.d.format = choice->result.format;
        return tcemu_matmul_fit_scales(&choice->args, NULL, error);
    }

    tcemu_plan library_plan;
    bool by_library = self->asks_library || request->role != TCEMU_ROLE_DIRECT;
    if (by_library)
        TCEMU_TRY(tcemu_choose_as_library(self, &library_plan, error));
    else if (self->card && !request->unit)
        TCEMU_TRY(tcemu_find_for_data(self, error));
    TCEMU_TRY(settle_unit(self, error));
    TCEMU_TRY(settle_plan(self, by_library ? &library_plan : NULL, error));
    return operands ? settle_operands(self, error) : TCEMU_OK;
}

tcemu_status tcemu_resolve(const tcemu_card *card, const tcemu_request *request,
                           const tcemu_matmul_args *operands, tcemu_choice **choice,
                           tcemu_error *error)
{
    tcemu_resolution *self = calloc(1, sizeof *self);
    if (!self)
        return TCEMU_OUT_OF_MEMORY(error);
    tcemu_float_mode callers_mode = tcemu_use_default_float_mode();
    tcemu_status status = tcemu_read_request(self, card, request, error);
    if (status == TCEMU_OK)
        status = resolve(self, operands, error);
    tcemu_use_float_mode(&callers_mode);
    if (status == TCEMU_OK)
        *choice = &self->choice;
    else
        tcemu_choice_free(&self->choice);
    return status;
}

void tcemu_choice_free(tcemu_choice *choice)
{
    tcemu_resolution *self = (tcemu_resolution *)choice;
    for (int i = 0; self && i < self->copy_count; i++)
        free(self->copies[i]);
    free(self);
}

tcemu_status tcemu_request_check(const tcemu_card *card, const tcemu_request *request,
                                 tcemu_format formats[2], tcemu_error *error)
{
    tcemu_resolution self = {0};
    TCEMU_TRY(tcemu_read_request(&self, card, request, error));
    bool by_library = self.asks_library || self.request.role != TCEMU_ROLE_DIRECT;
    bool needs_no_unit = self.request.unit || (by_library && tcemu_is_wide(self.asked[0]));
    if (card && !needs_no_unit)
        TCEMU_TRY(tcemu_find_for_data(&self, error));
    for (int i = 0; formats && i < 2; i++) {
        if (self.request.unit)
            formats[i] = tcemu_input_of(self.request.unit, i);
        else
            formats[i] =
                self.asked[i] ? self.asked[i] : tcemu_format_by_name(&self, (tcemu_operand)i);
    }
    return TCEMU_OK;
}

tcemu_status tcemu_choice_run(const tcemu_choice *choice, void *d, const tcemu_context *context,
                              tcemu_error *error)
{
    if (!choice || !choice->unit || !choice->args.size)
        return TCEMU_FAIL(error, TCEMU_INVALID, "only a choice with a unit and operands can run");
    tcemu_matmul_args args = choice->args;
    args.d.data = d;
    return tcemu_matmul(choice->unit, choice->plan, &args, context, error);
}
