/* A checked list of faults, and what each does to a value. */
#ifndef TCEMU_ANALYSIS_FAULT_H
#define TCEMU_ANALYSIS_FAULT_H

#include "ops/gemm/tile_product.h"

#include <tcemu/fault.h>

typedef struct tcemu_faults {
    tcemu_fault *items; /* The owner frees it. */
    size_t count;
} tcemu_faults;

/* Copies a caller's array, and checks it against the unit and the product's shape. */
tcemu_status tcemu_faults_read(const tcemu_unit *unit, const tcemu_gemm_args *args,
                               const tcemu_fault *given, size_t count, tcemu_faults *faults,
                               tcemu_error *error);

/* Whether a fault's batch, row, column or k covers this index. */
static inline bool tcemu_fault_names(size_t named, size_t index)
{
    return named == TCEMU_EVERY || named == index;
}

static inline bool tcemu_fault_strikes(const tcemu_fault *fault, size_t batch, size_t row,
                                       size_t column)
{
    return tcemu_fault_names(fault->batch, batch) && tcemu_fault_names(fault->row, row) &&
           tcemu_fault_names(fault->column, column);
}

/* Sets the mark of each output whose chain a fault may strike. Marks are `columns` to a row. */
void tcemu_faults_mark(tcemu_faults faults, const tcemu_tile *tile, tcemu_span span, bool *marks);

/* Each returns whether it has changed the value. */
bool tcemu_fault_code(const tcemu_fault *fault, uint64_t *code);
bool tcemu_fault_product(const tcemu_fault *fault, const tcemu_unit *unit, tcemu_value *product);
bool tcemu_fault_accumulator(const tcemu_fault *fault, const tcemu_unit *unit, tcemu_value *sum);

#endif
