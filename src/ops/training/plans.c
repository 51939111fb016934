/* The parameters of the training operators' plans. */
#include "ops/training/kernel/kernel.h"

#include <limits.h>

static const char *const rounding_names[] = {"result", "totals", "parts_and_totals", NULL};

static const tcemu_field index_sum_fields[] = {
    TCEMU_INTEGER_FIELD(tcemu_index_sum_plan, part_terms, 1, INT_MAX, "all", 0,
                        "the most terms of a row that are summed into one part"),
    TCEMU_INTEGER_FIELD(tcemu_index_sum_plan, window, 1, INT_MAX, "none", 0,
                        "a part ends where the terms' numbers pass a multiple of this"),
    TCEMU_INTEGER_FIELD(tcemu_index_sum_plan, lanes, 1, MOST_SUM_LANES, NULL, 0,
                        "whole rounds of terms go to this many sums, which a halving tree adds"),
    TCEMU_CHOICE_FIELD(tcemu_index_sum_plan, rounding, rounding_names,
                       "what is rounded to the result's format"),
    TCEMU_CHOICE_FIELD(tcemu_index_sum_plan, atomic, tcemu_boolean_names,
                       "atomics add the parts, in any order; those in f32 flush subnormals"),
};
static const tcemu_index_sum_plan index_sum_defaults = {.lanes = 1};

TCEMU_OP_KIND(index_sum, index_sum_fields, index_sum_defaults);

static const tcemu_field rescale_fields[] = {
    TCEMU_CHOICE_FIELD(tcemu_rescale_plan, copies_for_one, tcemu_boolean_names,
                       "a factor of 1 copies f32 values, and so keeps a NaN's bits"),
};
static const tcemu_rescale_plan rescale_defaults = {0};

TCEMU_OP_KIND(rescale, rescale_fields, rescale_defaults);

static const tcemu_field optimiser_fields[] = {
    TCEMU_INTEGER_FIELD(tcemu_optimiser_plan, slot_bit, 0, 29, NULL, 0,
                        "the lower of the two bits of an element's number that give its slot"),
    TCEMU_INTEGER_FIELD(
        tcemu_optimiser_plan, unfused_decay, 0, 15, NULL, 0,
        "a bit for each slot that rounds weight_decay * parameter before adding it"),
    TCEMU_INTEGER_FIELD(tcemu_optimiser_plan, unfused_update, 0, 15, NULL, 0,
                        "a bit for each slot in which SGD rounds lr * gradient"),
    TCEMU_CHOICE_FIELD(tcemu_optimiser_plan, fuses_momentum, tcemu_boolean_names,
                       "SGD rounds the dampened gradient, rather than momentum * average"),
};
static const tcemu_optimiser_plan optimiser_defaults = {0};

TCEMU_OP_KIND(optimiser_step, optimiser_fields, optimiser_defaults);
