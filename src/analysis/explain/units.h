/* The units that may have given a result. Instructions that compute this product alike form one
 * class, which is tried once. */
#ifndef TCEMU_ANALYSIS_EXPLAIN_UNITS_H
#define TCEMU_ANALYSIS_EXPLAIN_UNITS_H

#include "ops/gemm/tile_product.h"

#include <tcemu/explain.h>

typedef struct tcemu_unit_class {
    tcemu_unit unit;
    bool rounds_inputs; /* Its formats do not hold every element of A and B. */
    bool refuses;       /* It cannot compute this product. */
    size_t count;       /* Of its instructions, each with its model. */
    const tcemu_instruction **instructions;
    const tcemu_model **models;
} tcemu_unit_class;

typedef struct tcemu_unit_classes {
    tcemu_unit_class *items;
    size_t count;
} tcemu_unit_classes;

/* Whether this is the plain chain of fused multiply-adds that a GPU runs without its matrix unit.
 */
static inline bool tcemu_is_scalar_code(const tcemu_unit *unit)
{
    return unit->summation == TCEMU_SUM_FMA && unit->block_size == 1 &&
           unit->accumulator == tcemu_carrier(unit);
}

/* Fails if there is none. Even then the list must be freed. */
tcemu_status tcemu_find_unit_classes(const tcemu_gemm_args *args,
                                     const tcemu_explain_options *options,
                                     tcemu_unit_classes *classes, tcemu_error *error);
void tcemu_unit_classes_free(tcemu_unit_classes *classes);

/* Whether the class has this instruction of this model. NULL stands for any. */
bool tcemu_class_has(const tcemu_unit_class *class, const tcemu_model *model,
                     const tcemu_instruction *instruction);

/* A set of formats has bit f for format f. This is the set of those that hold every element. */
uint64_t tcemu_formats_holding(const tcemu_matrix *matrix, size_t batch, size_t rows,
                               size_t columns);

#define TCEMU_FORMAT_BIT(format) (UINT64_C(1) << (format))

/* A model that is only assumed to be like another is searched as that one. */
const tcemu_model *tcemu_searched_as(const tcemu_model *model);

/* `models` are those of tcemu_explain_options. */
bool tcemu_is_searched(const tcemu_model *model, const tcemu_model *const *models);

#endif
