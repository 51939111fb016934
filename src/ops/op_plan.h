/* An operator keeps its plan in a struct of its own, of ints and enums, and a kind describes that
 * struct. Callers see it as a tcemu_op_plan. */
#ifndef TCEMU_OPS_OP_PLAN_H
#define TCEMU_OPS_OP_PLAN_H

#include "base/error.h"
#include "base/fields.h"

#include <tcemu/operator.h>

struct tcemu_op_kind {
    tcemu_fields table; /* Its owner is the operator's name. */
    const void *defaults;
    size_t size;
};

/* Defines `const tcemu_op_kind tcemu_NAME_plans`, and tcemu_NAME_kind, which returns it. `fields`
 * is an array of tcemu_field, and `defaults` a constant of the plan's struct. */
#define TCEMU_OP_KIND(name, fields, defaults)                                                      \
    const tcemu_op_kind tcemu_##name##_plans = {                                                   \
        {#name, fields, TCEMU_COUNT(fields)}, &(defaults), sizeof(defaults)};                      \
    const tcemu_op_kind *tcemu_##name##_kind(void)                                                 \
    {                                                                                              \
        return &tcemu_##name##_plans;                                                              \
    }                                                                                              \
    _Static_assert(sizeof(defaults) <= sizeof(int) * TCEMU_OP_PLAN_VALUES, "the plan is too "      \
                                                                           "large")

/* Copies a caller's choice's plan into the operator's struct. It refuses NULL, a plan of another
 * kind and a value out of its range. Whether the values fit together is the operator's to check. */
tcemu_status tcemu_op_plan_read(const tcemu_op_choice *choice, const tcemu_op_kind *kind, void *own,
                                tcemu_error *error);

void tcemu_op_plan_write(const tcemu_op_kind *kind, const void *own, tcemu_op_plan *plan);

#endif
