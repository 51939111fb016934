/* Asks the card's library for the instruction and the plan, and holds to what the caller pinned. */
#include "select/resolution.h"

static void assume_plan(tcemu_resolution *self, const char *why)
{
    self->choice.plan_evidence = TCEMU_ASSUMED;
    self->plan_source = tcemu_phrase_of("%s", why);
}

/* To a library, tf32 is f32 and a switch. */
static void multiply_as(tcemu_resolution *self, int operand, tcemu_format format)
{
    self->choice.multiplied[operand] = format == TCEMU_TF32 ? TCEMU_F32 : format;
    if (operand == 0)
        self->switches.allow_tf32 = format == TCEMU_TF32;
}

/* Operands that were dense stay so. */
static void set_rows(tcemu_gemm_args *call, size_t rows)
{
    ptrdiff_t m = (ptrdiff_t)call->m;
    if (call->a.row_stride == 1 && call->a.column_stride == m && call->k > 1 && m > 1)
        call->a.column_stride = (ptrdiff_t)rows;
    else if (m == 1)
        call->a.row_stride = call->a.column_stride * (ptrdiff_t)call->k;
    if (call->a.batch_stride == m * (ptrdiff_t)call->k)
        call->a.batch_stride = (ptrdiff_t)(rows * call->k);
    call->d.row_stride = (ptrdiff_t)call->n;
    call->d.column_stride = 1;
    call->d.batch_stride = (ptrdiff_t)(rows * call->n);
    call->m = rows;
}

/* A plan of the caller's leaves nothing open, and a unit of the caller's only the order. */
static void make_wish(tcemu_resolution *self)
{
    const tcemu_request *request = &self->request;
    self->wish.variant = request->variant;
    self->wish.plausible = request->plausible;
    self->wish.keeps_instruction |=
        request->unit || request->unit_changes || request->instruction || request->acc_format;
}

static tcemu_status ask(tcemu_resolution *self, bool recorded, tcemu_plan *plan,
                        const tcemu_instruction **instruction, tcemu_error *error)
{
    const tcemu_library *library = NULL;
    TCEMU_TRY(tcemu_card_library(self->card, recorded, &library, error));
    tcemu_gemm_args call = tcemu_flat_outline(&self->choice.args);
    call.a.format = self->choice.multiplied[0];
    call.b.format = self->choice.multiplied[1];
    call.d.format = self->choice.result.format;
    self->switches.allow_tf32 = self->switches.allow_tf32 && !self->forbids_tf32;
    if (self->request.library_rows)
        set_rows(&call, self->request.library_rows);
    make_wish(self);
    tcemu_library_choice chosen = {.size = sizeof chosen};
    TCEMU_TRY(tcemu_library_choose(library, &call, &self->switches,
                                   self->changes_plan ? NULL : &self->wish, plan, &chosen, error));
    self->choice.order_is_open = self->wish.is_open;
    self->choice.plausible_count = self->wish.count;
    *instruction = chosen.instruction;
    self->choice.plan_evidence = chosen.evidence;
    self->plan_source = tcemu_phrase_of("%s", chosen.source);
    return TCEMU_OK;
}

static void pin(tcemu_resolution *self, const tcemu_instruction *pinned,
                const tcemu_instruction *own)
{
    self->choice.instruction = pinned;
    if (memcmp(pinned->unit, own->unit, sizeof *own->unit) != 0)
        assume_plan(self, tcemu_phrase_of("the library runs %s instead", own->name).text);
}

static bool has_accumulator(const tcemu_unit *unit, tcemu_format wanted)
{
    return !wanted || wanted == unit->accumulator;
}

/* A library multiplies f64, f32 and bf16 as they are, with or without a matrix unit for them.
 * Returns that format, if the request leaves it free to. */
static tcemu_format format_that_is_kept(const tcemu_resolution *self)
{
    const tcemu_request *request = &self->request;
    tcemu_format a = self->asked[0] ? self->asked[0] : self->stored[0];
    tcemu_format b = self->asked[1] ? self->asked[1] : self->stored[1];
    tcemu_format both = a == b ? a : tcemu_is_wide(a) && tcemu_is_wide(b) ? TCEMU_F64 : 0;
    bool kept = tcemu_is_wide(both) || (both == TCEMU_BF16 && !self->asked[0] && !self->asked[1]);
    tcemu_format sum = both == TCEMU_F64 ? TCEMU_F64 : TCEMU_F32;
    bool pinned = request->instruction || request->unit ||
                  (request->acc_format && request->acc_format != sum);
    return kept && !pinned ? both : TCEMU_NO_FORMAT;
}

/* PyTorch's result has the type of its 16-bit tensors. Where nobody chose that type, it might
 * overflow for no reason of the user's. */
static tcemu_format result_format(const tcemu_resolution *self, tcemu_format of_unit)
{
    tcemu_format a = self->choice.multiplied[0];
    bool is_users = self->asked[0] || self->request.unit ||
                    (a == self->stored[0] && !self->is_plain[0]) ||
                    (self->choice.instruction && tcemu_name_states(self, a));
    return tcemu_format_bytes(a) == 2 && is_users ? a : of_unit;
}

/* The product that PyTorch would be given: on tensors in the formats that are multiplied. */
static tcemu_status choose_for_direct_call(tcemu_resolution *self, tcemu_plan *plan,
                                           tcemu_error *error)
{
    tcemu_choice *choice = &self->choice;
    tcemu_format kept = format_that_is_kept(self);
    tcemu_format out = kept == TCEMU_F64 ? TCEMU_F64 : TCEMU_F32;
    if (kept) {
        bool as_tf32 = !self->asked[0] && !self->asked[1] &&
                       tcemu_model_input_format(choice->model, kept) == TCEMU_TF32;
        multiply_as(self, 0, as_tf32 ? TCEMU_TF32 : kept);
        multiply_as(self, 1, kept);
    } else {
        if (!self->request.unit)
            TCEMU_TRY(tcemu_find_for_data(self, error));
        const tcemu_unit *unit =
            choice->instruction ? choice->instruction->unit : self->request.unit;
        multiply_as(self, 0, unit->a_format);
        multiply_as(self, 1, unit->b_format);
        self->switches.f16_accumulation = unit->accumulator == TCEMU_F16;
        out = tcemu_unit_format(unit, TCEMU_OPERAND_D);
    }
    if (!choice->result.format)
        choice->result.format = result_format(self, out);

    const tcemu_instruction *found = choice->instruction;
    TCEMU_TRY(ask(self, true, plan, &choice->instruction, error));
    if (found && (self->request.instruction || found->unit->scale_format ||
                  !has_accumulator(choice->instruction->unit, self->request.acc_format)))
        pin(self, found, choice->instruction);
    return TCEMU_OK;
}

static tcemu_status choose_scalar_part(tcemu_resolution *self, tcemu_plan *plan, tcemu_error *error)
{
    const tcemu_model *reference = NULL;
    const tcemu_format *formats = self->choice.multiplied;
    *plan = tcemu_chain_plan;
    plan->start = TCEMU_START_FROM_C; /* A depthwise kernel starts from its bias. */
    assume_plan(self, "one chain of fused multiply-adds");
    TCEMU_TRY(tcemu_model_find("fma", &reference, error));
    return tcemu_instruction_find(reference, NULL, formats[0], formats[1],
                                  formats[0] == TCEMU_F64 ? TCEMU_F64 : TCEMU_F32,
                                  &self->choice.instruction, error);
}

/* The MI200's unit flushes f16 subnormals, so rocBLAS and MIOpen have kernels that cut f16 to bf16
 * first: see "MI200 considerations" in rocBLAS's design notes. */
static bool takes_bf16_alternate(const tcemu_resolution *self)
{
    const tcemu_request *request = &self->request;
    const tcemu_model *model = self->choice.model;
    return request->bf16_alternate &&
           strcmp(model->like ? model->like : model->name, "cdna2") == 0 &&
           self->stored[0] == TCEMU_F16 && self->stored[1] == TCEMU_F16 && !self->asked[0] &&
           !self->asked[1] && !request->unit && !request->instruction;
}

/* Plain f32 never reaches the matrix unit, and nothing replaces the arithmetic of f64. */
static tcemu_status apply_pins(tcemu_resolution *self, tcemu_error *error)
{
    const tcemu_request *request = &self->request;
    const tcemu_instruction *own = self->choice.instruction;
    if (self->stored[0] == TCEMU_F64 || self->request.role == TCEMU_ROLE_SCALAR_PART) {
        self->request.unit = NULL;
        self->request.unit_changes = NULL;
    } else if ((request->instruction || request->acc_format) && own->unit->a_format != TCEMU_F32) {
        const tcemu_format formats[] = {own->unit->a_format, own->unit->b_format};
        const tcemu_instruction *pinned = NULL;
        TCEMU_TRY(tcemu_find_for_formats(self, request->instruction, formats, &pinned, error));
        pin(self, pinned, own);
    }
    return TCEMU_OK;
}

static tcemu_status choose_for_framework(tcemu_resolution *self, tcemu_plan *plan,
                                         tcemu_error *error)
{
    tcemu_role role = self->request.role;
    bool alternate = role != TCEMU_ROLE_SCALAR_PART && takes_bf16_alternate(self);
    bool narrowed = self->block_formats[0] != NULL;
    for (int i = 0; i < 2; i++) {
        self->choice.multiplied[i] = alternate ? TCEMU_BF16 : self->stored[i];
        if (self->asked[i])
            multiply_as(self, i, self->asked[i]);
        narrowed = narrowed || self->choice.multiplied[i] != self->stored[i];
    }
    if (!self->choice.result.format)
        self->choice.result.format = self->stored[0];
    if (role == TCEMU_ROLE_SCALAR_PART) {
        /* No plan of the caller's is for such a kernel. */
        self->changes_plan = false;
        self->request.plan_text = NULL;
        TCEMU_TRY(choose_scalar_part(self, plan, error));
        return apply_pins(self, error);
    }

    bool replaced = self->changes_plan && !self->asks_library;
    bool recorded = role == TCEMU_ROLE_LIBRARY_CALL && !narrowed && !replaced;
    self->wish.keeps_instruction = narrowed;
    TCEMU_TRY(ask(self, recorded, plan, &self->choice.instruction, error));
    if (alternate)
        plan->inputs.rounding = TCEMU_TOWARD_ZERO;
    if (self->wish.took_another)
        return apply_pins(self, error);
    if (alternate)
        assume_plan(self, "one chain, in ROCm's alternate implementation: f16 is cut to bf16");
    else if (role == TCEMU_ROLE_KERNEL_PART)
        assume_plan(self, "one chain over k, where the GPU's kernel has its own order");
    else if (narrowed)
        assume_plan(self, "one chain, in a format that the user chose");
    return apply_pins(self, error);
}

tcemu_status tcemu_choose_as_library(tcemu_resolution *self, tcemu_plan *plan, tcemu_error *error)
{
    if (!self->has_operands)
        return TCEMU_FAIL(error, TCEMU_INVALID, "a library's plan depends on the operands");
    return self->request.role == TCEMU_ROLE_DIRECT ? choose_for_direct_call(self, plan, error)
                                                   : choose_for_framework(self, plan, error);
}
