/* What the operators other than GEMM share. Each has four parts, named alike:
 *
 *   tcemu_NAME_args     its tensors and scalars
 *   tcemu_NAME_kind     the parameters of its plan
 *   tcemu_NAME_choose   the plan that PyTorch runs on a card, with its evidence. It reads no data
 *   tcemu_NAME          runs a choice, whose plan and unit the caller may have changed
 *
 * docs/reference/operators.md has an example. */
#ifndef TCEMU_OPERATOR_H
#define TCEMU_OPERATOR_H

#include <tcemu/card.h>

TCEMU_BEGIN_DECLS

#define TCEMU_OP_PLAN_VALUES 64

/* The parameters of one operator's plans. It is constant. */
typedef struct tcemu_op_kind tcemu_op_kind;

/* The order of an operator's arithmetic. It may be copied by assignment. Read and change it through
 * the functions below, as the values may move between releases. This struct is fixed for good. */
typedef struct tcemu_op_plan {
    const tcemu_op_kind *kind;
    int values[TCEMU_OP_PLAN_VALUES];
} tcemu_op_plan;

/* The NAME of its operator. */
TCEMU_API const char *tcemu_op_kind_name(const tcemu_op_kind *kind);

/* NULL past the last. */
TCEMU_API const tcemu_parameter *tcemu_op_kind_parameter(const tcemu_op_kind *kind, size_t index);

/* Gives every parameter its default. */
TCEMU_API void tcemu_op_plan_init(const tcemu_op_kind *kind, tcemu_op_plan *plan);

/* These behave as their namesakes in unit.h do. */
TCEMU_API tcemu_status tcemu_op_plan_set(tcemu_op_plan *plan, const char *name, const char *value,
                                         tcemu_error *error);
TCEMU_API tcemu_status tcemu_op_plan_get(const tcemu_op_plan *plan, const char *name,
                                         char value[TCEMU_VALUE_SIZE], tcemu_error *error);

/* What a card runs for one call. This struct is fixed for good. */
typedef struct tcemu_op_choice {
    tcemu_op_plan plan;
    /* For an operator that holds products. The unit is the instruction's, or the request's. */
    const tcemu_instruction *instruction;
    const tcemu_unit *unit;
    tcemu_evidence evidence;
    /* The card adds in an order that changes from run to run, and the plan is one of them. */
    bool varies;
    char source[256];
    /* The card's order is not recorded, and a request's `variant` may give another. */
    bool order_is_open;
} tcemu_op_choice;

TCEMU_END_DECLS
#endif
