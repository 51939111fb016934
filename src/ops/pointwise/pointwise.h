/* What the pointwise operator's parts share. */
#ifndef TCEMU_OPS_POINTWISE_POINTWISE_H
#define TCEMU_OPS_POINTWISE_POINTWISE_H

#include "ops/op_plan.h"

#include <tcemu/pointwise.h>

/* How "pow" raises to an exponent that is a number. */
typedef enum tcemu_power {
    TCEMU_POWER_GENERAL,
    TCEMU_POWER_SQUARE,
    TCEMU_POWER_CUBE,
    TCEMU_POWER_INVERSE_SQUARE,
    TCEMU_POWER_SQRT,
    TCEMU_POWER_RSQRT,
    TCEMU_POWER_RECIPROCAL
} tcemu_power;

typedef struct tcemu_pointwise_plan {
    int fuses;
    int divides_by_reciprocal;
    tcemu_power power;
} tcemu_pointwise_plan;

extern const tcemu_op_kind tcemu_pointwise_plans;

/* Arithmetic makes every NaN the card's own, but a kernel that only selects an input keeps its
 * bits. One that selects in f32 loses them when it converts to a narrower format. */
typedef enum tcemu_formula_nans {
    TCEMU_COMPUTES,
    TCEMU_SELECTS_F32,
    TCEMU_SELECTS
} tcemu_formula_nans;

typedef struct tcemu_formula {
    const char *name;
    const char *input_names;
    int inputs;
    tcemu_formula_nans nans;
} tcemu_formula;

/* Those of math/list.h come first. The last has no name. */
extern const tcemu_formula tcemu_formulas[];

/* NULL if there is none. */
const tcemu_formula *tcemu_formula_named(const char *name);

/* Checks a caller's arguments, but not their memory, and finds the formula. */
tcemu_status tcemu_pointwise_read(const tcemu_pointwise_args *given, tcemu_pointwise_args *own,
                                  const tcemu_formula **formula, tcemu_error *error);

/* What a formula needs to know besides its inputs. */
typedef struct tcemu_formula_rules {
    tcemu_pointwise_plan plan; /* It divides by the reciprocal only if input b is a number. */
    tcemu_format format;
    float reciprocal; /* Of that number. */
} tcemu_formula_rules;

/* Adjacent elements or, with no format, one number for all. */
typedef struct tcemu_pointwise_row {
    char *data;
    tcemu_format format;
    float number;
} tcemu_pointwise_row;

typedef struct tcemu_pointwise_rows {
    tcemu_pointwise_row inputs[TCEMU_POINTWISE_INPUTS], results;
    /* Nothing is then written from the first step on that makes a NaN. Otherwise the results are in
     * f32, and a NaN keeps its bits. */
    bool stops_at_nan;
} tcemu_pointwise_rows;

typedef struct tcemu_pointwise_kernel {
    size_t step; /* The elements that it takes at once. With 1, it takes only f32. */
    /* Computes the first `count` results, and others up to a whole step. Returns where the first
     * step that makes a NaN begins, or else `count`. */
    size_t (*evaluate)(const tcemu_formula *formula, const tcemu_formula_rules *rules, size_t count,
                       const tcemu_pointwise_rows *rows);
    bool (*is_light)(const tcemu_formula *formula);
} tcemu_pointwise_kernel;

/* Runs arguments that have been checked. */
tcemu_status tcemu_pointwise_run(const tcemu_pointwise_plan *plan, const tcemu_formula *formula,
                                 const tcemu_pointwise_args *args, const tcemu_context *context,
                                 tcemu_error *error);

#endif
