#include "select/op_choice.h"

#include "base/sized.h"
#include "select/plausible.h"
#include "unit/unit.h"

#include <stdio.h>
#include <string.h>

/* They have one chip, with the same count of multiprocessors, and run the same machine code. */
static bool is_recorded_card(const tcemu_card_facts *facts)
{
    return strcmp(facts->name, "NVIDIA H100 80GB HBM3") == 0 ||
           strcmp(facts->name, "NVIDIA H200") == 0;
}

tcemu_status tcemu_op_card_facts(const tcemu_card *card, const tcemu_op_choice *choice,
                                 const tcemu_card_facts **facts, tcemu_error *error)
{
    if (!card || !choice)
        return TCEMU_FAIL(error, TCEMU_INVALID, "the card or the choice is NULL");
    *facts = tcemu_card_properties(card, NULL);
    if (!*facts)
        return TCEMU_FAIL(error, TCEMU_UNSUPPORTED,
                          "this operator is modelled for NVIDIA's cards alone, not for %s",
                          tcemu_card_model(card)->name);
    return TCEMU_OK;
}

/* tcemu_evidence is in order of strength. */
void tcemu_op_doubt(tcemu_op_choice *choice, tcemu_evidence evidence, const char *why)
{
    if (evidence >= choice->evidence)
        return;
    size_t used = strlen(choice->source);
    choice->evidence = evidence;
    snprintf(choice->source + used, sizeof choice->source - used, "; %s", why);
}

void tcemu_op_choose(const tcemu_card *card, const tcemu_op_kind *kind, const void *plan,
                     tcemu_knowledge knowledge, const char *kernel, tcemu_op_choice *choice)
{
    static const tcemu_evidence on_recorded_card[] = {[TCEMU_GUESSED] = TCEMU_ASSUMED,
                                                      [TCEMU_LIKE_RECORDED] = TCEMU_INFERRED,
                                                      [TCEMU_FROM_SOURCE] = TCEMU_LITERATURE,
                                                      [TCEMU_CONFIRMED] = TCEMU_RECORDED};
    *choice = (tcemu_op_choice){.evidence = on_recorded_card[knowledge]};
    tcemu_op_plan_write(kind, plan, &choice->plan);
    snprintf(choice->source, sizeof choice->source, "%s", kernel);

    bool own = false;
    const tcemu_card_facts *facts = tcemu_card_properties(card, &own);
    if (!facts)
        tcemu_op_doubt(choice, TCEMU_ASSUMED, "this is not an NVIDIA card");
    else if (facts->major != 9)
        tcemu_op_doubt(choice, knowledge == TCEMU_LIKE_RECORDED ? TCEMU_ASSUMED : TCEMU_LITERATURE,
                       "recorded on Hopper alone");
    else if (!is_recorded_card(facts))
        tcemu_op_doubt(choice, TCEMU_INFERRED, "recorded on an H100 SXM or an H200 alone");
    if (facts && !own)
        tcemu_op_doubt(choice, TCEMU_INFERRED, "the count of multiprocessors is another card's");
}

uint64_t tcemu_op_open(const tcemu_card *card, const tcemu_request *request, const size_t *sizes,
                       size_t count, tcemu_op_choice *choice)
{
    choice->order_is_open = true;
    if (!request || request->size < TCEMU_SIZE_THROUGH(tcemu_request, variant) || !request->variant)
        return 0;
    choice->evidence = TCEMU_ASSUMED;
    snprintf(choice->source, sizeof choice->source,
             "plausible: another order, where the card's own is not recorded");
    uint64_t bits = tcemu_variant_bits(tcemu_card_model(card), request->variant, sizes, count);
    return bits | UINT64_C(1) << 63;
}

static tcemu_status resolve(const tcemu_card *card, const tcemu_request *request,
                            tcemu_format format, tcemu_op_choice *choice, tcemu_input_rules *inputs,
                            tcemu_error *error)
{
    /* The shape is of no account: the kernel's order is the operator's plan. */
    const tcemu_tensor square = {.format = format, .rank = 2, .shape = {64, 64}};
    const tcemu_matmul_args outline = {sizeof outline, .a = square, .b = square, .alpha = 1};
    tcemu_choice *resolved = NULL;
    TCEMU_TRY(tcemu_resolve(card, request, &outline, &resolved, error));
    choice->instruction = resolved->instruction;
    choice->unit = resolved->instruction ? resolved->instruction->unit : request->unit;
    if (inputs)
        *inputs = resolved->plan->inputs;
    tcemu_choice_free(resolved);
    return TCEMU_OK;
}

tcemu_status tcemu_op_choose_unit(const tcemu_card *card, const tcemu_request *request,
                                  const tcemu_op_products *products, tcemu_op_choice *choice,
                                  tcemu_input_rules *inputs, tcemu_error *error)
{
    const tcemu_library_options switches = {sizeof switches, .allow_tf32 = products->uses_tf32};
    const tcemu_request plain = {
        sizeof plain, .role = products->is_scalar ? TCEMU_ROLE_SCALAR_PART : TCEMU_ROLE_KERNEL_PART,
        .instruction = products->instruction, .switches = &switches};
    TCEMU_TRY(resolve(card, &plain, products->format, choice, inputs, error));
    if (choice->instruction->evidence == TCEMU_ASSUMED)
        tcemu_op_doubt(choice, TCEMU_ASSUMED, "the unit is assumed");
    if (!request)
        return TCEMU_OK;

    tcemu_request asked = {0};
    TCEMU_TRY(tcemu_read_sized(&asked, sizeof asked, request,
                               TCEMU_SIZE_THROUGH(tcemu_request, k_limit), "tcemu_request", error));
    if (asked.unit_changes)
        return TCEMU_FAIL(error, TCEMU_UNSUPPORTED,
                          "this operator takes a changed unit as `unit`, not as `unit_changes`");
    if (!asked.unit && !asked.instruction && !asked.acc_format && !asked.in_format[0] &&
        !asked.in_format[1] && !asked.bf16_alternate)
        return TCEMU_OK;
    const tcemu_unit *own = choice->unit;
    asked.role = plain.role;
    asked.switches = &switches;
    asked.plan = NULL;
    asked.plan_text = NULL;
    asked.variant = 0;
    asked.plausible = 0;
    TCEMU_TRY(resolve(card, &asked, products->format, choice, inputs, error));
    if (!choice->unit || memcmp(choice->unit, own, sizeof *own) != 0)
        tcemu_op_doubt(choice, TCEMU_ASSUMED, "the card's kernel uses another unit");
    return TCEMU_OK;
}
