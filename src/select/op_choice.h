/* What the operators' tcemu_NAME_choose functions share. */
#ifndef TCEMU_SELECT_OP_CHOICE_H
#define TCEMU_SELECT_OP_CHOICE_H

#include "ops/gemm/plan.h"
#include "ops/op_plan.h"

/* Refuses a NULL card or choice, and as TCEMU_UNSUPPORTED a card that is not NVIDIA's. */
tcemu_status tcemu_op_card_facts(const tcemu_card *card, const tcemu_op_choice *choice,
                                 const tcemu_card_facts **facts, tcemu_error *error);

/* How well a plan is known. Operators were recorded on an H100 SXM or an H200, so even a confirmed
 * plan is only inferred for other Hopper cards, and for the rest follows from the source. */
typedef enum tcemu_knowledge {
    TCEMU_GUESSED,
    TCEMU_LIKE_RECORDED, /* A rule drawn from recorded neighbours gives it. */
    TCEMU_FROM_SOURCE,
    TCEMU_CONFIRMED /* This kernel gave the card's bits in these formats, and its choice is sure. */
} tcemu_knowledge;

/* Fills the whole choice, with no unit. `plan` is the operator's own struct, and `kernel` names
 * what the card runs and where that is known from. */
void tcemu_op_choose(const tcemu_card *card, const tcemu_op_kind *kind, const void *plan,
                     tcemu_knowledge knowledge, const char *kernel, tcemu_op_choice *choice);

/* Lowers the evidence to at most `evidence`, and if so adds the reason to the source. */
void tcemu_op_doubt(tcemu_op_choice *choice, tcemu_evidence evidence, const char *why);

/* Marks the choice's order as open. If the request, which may be NULL, has a variant, this makes
 * the evidence assumed and returns random bits for it to choose by. Otherwise it returns 0. */
uint64_t tcemu_op_open(const tcemu_card *card, const tcemu_request *request, const size_t *sizes,
                       size_t count, tcemu_op_choice *choice);

/* Takes a number below `count` out of such bits. */
static inline int tcemu_take_digit(uint64_t *bits, int count)
{
    int digit = (int)(*bits % (uint64_t)count);
    *bits /= (uint64_t)count;
    return digit;
}

/* How a kernel multiplies. */
typedef struct tcemu_op_products {
    tcemu_format format; /* Of its tensors. */
    bool uses_tf32;
    bool is_scalar;          /* It uses fused multiply-adds, and no matrix unit. */
    const char *instruction; /* Such as "mma". NULL for the one that the card's GEMMs use. */
} tcemu_op_products;

/* After tcemu_op_choose, adds the instruction and the unit, as the request pins them. A pin makes
 * the evidence assumed. `inputs`, if not NULL, receives how the resolver would round operands to
 * the unit's formats. The request may be NULL. */
tcemu_status tcemu_op_choose_unit(const tcemu_card *card, const tcemu_request *request,
                                  const tcemu_op_products *products, tcemu_op_choice *choice,
                                  tcemu_input_rules *inputs, tcemu_error *error);

#endif
