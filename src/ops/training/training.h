/* The plans and the arguments of the training operators, for the code that chooses among them. */
#ifndef TCEMU_OPS_TRAINING_TRAINING_H
#define TCEMU_OPS_TRAINING_TRAINING_H

#include "ops/op_plan.h"
#include "ops/operands.h"

#include <tcemu/training.h>

/* What is rounded to y's format. */
typedef enum tcemu_sum_rounding {
    TCEMU_ROUND_RESULT,
    TCEMU_ROUND_TOTALS,
    TCEMU_ROUND_PARTS_AND_TOTALS
} tcemu_sum_rounding;

/* A row's terms are summed in order into parts, and the parts are added in order to the row's
 * total. plans.c describes the fields. */
typedef struct tcemu_index_sum_plan {
    int part_terms, window, lanes;
    tcemu_sum_rounding rounding;
    int atomic;
} tcemu_index_sum_plan;

typedef struct tcemu_rescale_plan {
    int copies_for_one;
} tcemu_rescale_plan;

/* A thread holds four elements, in slots, and the compiler did not treat all slots alike. */
typedef struct tcemu_optimiser_plan {
    int slot_bit, unfused_decay, unfused_update, fuses_momentum;
} tcemu_optimiser_plan;

extern const tcemu_op_kind tcemu_index_sum_plans, tcemu_rescale_plans, tcemu_optimiser_step_plans;

/* Each copies a caller's arguments, and checks all but their addresses. */
tcemu_status tcemu_index_sum_read(const tcemu_index_sum_args *given, tcemu_index_sum_args *args,
                                  tcemu_error *error);
tcemu_status tcemu_rescale_read(const tcemu_rescale_args *given, tcemu_rescale_args *args,
                                tcemu_error *error);
tcemu_status tcemu_optimiser_step_read(const tcemu_optimiser_step_args *given,
                                       tcemu_optimiser_step_args *args, tcemu_error *error);

#endif
