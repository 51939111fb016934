/* A trace as it is kept: exact values, for the drawing and for the public accessors. */
#ifndef TCEMU_ANALYSIS_TRACE_H
#define TCEMU_ANALYSIS_TRACE_H

#include "analysis/follow.h"

#include <tcemu/trace.h>

typedef enum tcemu_operation {
    TCEMU_STEP_ALIGN,
    TCEMU_STEP_SUM,
    TCEMU_STEP_FAULT,
    TCEMU_STEP_LOAD,
    TCEMU_STEP_MULTIPLY,
    TCEMU_STEP_ADD,
    TCEMU_STEP_ROUND,
    TCEMU_STEP_STORE
} tcemu_operation;

typedef enum tcemu_origin {
    TCEMU_FROM_ZERO,
    TCEMU_FROM_STEP,
    TCEMU_FROM_PRODUCT,
    TCEMU_FROM_C,
    TCEMU_FROM_BIAS
} tcemu_origin;

/* The fields of these two mean what they do in tcemu_trace_term and tcemu_trace_step. */
typedef struct tcemu_traced_term {
    tcemu_origin origin;
    bool faulty;
    size_t k, step;
    /* These are all values of formats, which a double holds. */
    double a, b, stored_a, stored_b, factor;
    tcemu_value value, kept;
} tcemu_traced_term;

typedef struct tcemu_traced_step {
    tcemu_operation operation;
    tcemu_site site;
    tcemu_block_place place;
    size_t first_term, term_count;
    int exponent, last_bit;
    tcemu_rounded rounded;
    tcemu_events events;
} tcemu_traced_step;

struct tcemu_trace {
    tcemu_traced_step *steps;
    tcemu_traced_term *terms;
    size_t step_count, term_count, blocks;
    uint64_t result;
};

const char *tcemu_operation_name(tcemu_operation operation);

/* Whether a fault changed the step's result or one of its terms. */
bool tcemu_step_has_fault(const tcemu_trace *trace, const tcemu_traced_step *step);

/* Runs a product of one output, and adds its steps to the trace. */
tcemu_status tcemu_trace_record(const tcemu_unit *unit, const tcemu_gemm_args *args,
                                tcemu_faults faults, tcemu_trace *trace, tcemu_error *error);

#endif
