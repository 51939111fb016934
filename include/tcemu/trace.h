/* Every step by which one output is computed. docs/guides/trace.md is the manual. */
#ifndef TCEMU_TRACE_H
#define TCEMU_TRACE_H

#include <tcemu/exceptions.h>

TCEMU_BEGIN_DECLS

#define TCEMU_MAX_TRACE_K 262144

typedef struct tcemu_trace tcemu_trace;

/* This struct is fixed for good. */
typedef struct tcemu_number {
    double nearest;
    char exact[48]; /* A hexadecimal float of any length, or "inf", "-inf" or "nan". */
} tcemu_number;

/* One addition, multiplication or cast. Set `size` to the struct's. */
typedef struct tcemu_trace_step {
    size_t size;
    /* In the unit: "align", "sum" or "fault". In the plan: "load", "multiply", "add", "round" or
     * "store". */
    const char *operation;
    tcemu_site site;
    size_t block, first_k, last_k; /* TCEMU_NOWHERE outside the unit. */
    size_t term_count;
    /* For "align": the exponent that the terms were aligned to, and that of the last bit kept. */
    int exponent, last_bit;
    /* Before and after rounding. An unaligned sum that is too long to hold ends in a sticky bit,
     * after 64 or more exact ones. */
    tcemu_number sum, result;
    tcemu_format format; /* TCEMU_NO_FORMAT if the sum goes on unrounded. */
    int fraction_bits;
    tcemu_rounding rounding;
    uint32_t events; /* TCEMU_EVENT bits. */
} tcemu_trace_step;

/* Set `size` to the struct's. */
typedef struct tcemu_trace_term {
    size_t size;
    /* "product", "c", "bias", "zero", or "step" for the result of an earlier step. */
    const char *origin;
    size_t k;    /* Of a product, or else TCEMU_NOWHERE. */
    size_t step; /* The step that made it, or TCEMU_NOWHERE. */
    /* A product's factors as the unit read them, and as they were stored. */
    tcemu_number a, b, stored_a, stored_b;
    tcemu_number factor; /* What it was multiplied by: block scales, alpha and the like. */
    tcemu_number value;  /* With that factor. */
    tcemu_number kept;   /* What the adder took of it. */
    bool faulty;         /* A fault has changed it. */
} tcemu_trace_term;

/* Traces D(row, column) of one product in the batch, with any faults. Of `d` only the format is
 * read, and TCEMU_NO_FORMAT stands for the unit's own. */
TCEMU_API tcemu_status tcemu_trace_create(const tcemu_unit *unit, const tcemu_gemm_args *args,
                                          size_t batch, size_t row, size_t column,
                                          const tcemu_fault *faults, size_t fault_count,
                                          tcemu_trace **trace, tcemu_error *error);
TCEMU_API void tcemu_trace_free(tcemu_trace *trace);

/* The code that tcemu_gemm gives this output. */
TCEMU_API uint64_t tcemu_trace_result(const tcemu_trace *trace);
TCEMU_API size_t tcemu_trace_blocks(const tcemu_trace *trace);

/* Each returns false past the last. The last step is the store to D. */
TCEMU_API bool tcemu_trace_step_at(const tcemu_trace *trace, size_t index, tcemu_trace_step *step);
TCEMU_API bool tcemu_trace_term_at(const tcemu_trace *trace, size_t step, size_t index,
                                   tcemu_trace_term *term);

/* Makes the drawing, which the caller frees with tcemu_trace_text_free. `blocks` names those that
 * are drawn bit by bit, while the rest get a line each: "3", "0-3,7", "all" or "none". NULL draws
 * all of up to four, and of more, the first that has an overflow, a NaN, a flush or a fault, or
 * else block 0. Zeros that fill up a block, or that a sparse unit does not store, are left out. */
TCEMU_API tcemu_status tcemu_trace_draw(const tcemu_trace *trace, const char *blocks, char **text,
                                        tcemu_error *error);
TCEMU_API void tcemu_trace_text_free(char *text);

TCEMU_END_DECLS
#endif
