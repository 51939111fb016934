/* The directed tests. Each asks the box a few questions, and notes a finding with the answers that
 * prove it. Later tests build on earlier ones, through `tcemu_examination`. */
#ifndef TCEMU_ANALYSIS_PROBE_DIRECTED_TESTS_H
#define TCEMU_ANALYSIS_PROBE_DIRECTED_TESTS_H

#include "analysis/probe/queries.h"
#include "base/error.h"

typedef enum tcemu_feature {
    TCEMU_FOUND_SUBNORMAL_INPUTS,
    TCEMU_FOUND_SUBNORMAL_C,
    TCEMU_FOUND_SUBNORMAL_OUTPUTS,
    TCEMU_FOUND_EXACT_PRODUCTS,
    TCEMU_FOUND_PRODUCT_ROUNDING,
    TCEMU_FOUND_NORMALIZED_PRODUCTS,
    TCEMU_FOUND_BLOCK_SIZE,
    TCEMU_FOUND_C_ALIGNED,
    TCEMU_FOUND_ORDER_MATTERS,
    TCEMU_FOUND_ALIGNED_TO_LARGEST,
    TCEMU_FOUND_FRACTION_BITS,
    TCEMU_FOUND_EXTRA_BITS,
    TCEMU_FOUND_TERM_ROUNDING,
    TCEMU_FOUND_EXPONENT_FLOOR,
    TCEMU_FOUND_CARRY_BITS,
    TCEMU_FOUND_NORMALIZATION,
    TCEMU_FOUND_RESULT_BITS,
    TCEMU_FOUND_ROUNDING,
    TCEMU_FOUND_NON_MONOTONIC,
    TCEMU_FEATURES
} tcemu_feature;

enum {
    TCEMU_MOST_WITNESSES = 3,
    TCEMU_UNKNOWN = -1
};

/* A finding, and the answers that prove it. An empty value is an unknown one. */
typedef struct tcemu_note {
    char value[TCEMU_VALUE_SIZE];
    const tcemu_case *witnesses[TCEMU_MOST_WITNESSES];
    int witness_count;
} tcemu_note;

/* What the tests have found so far. The "window" is the binades below a block's largest term in
 * which another term still counts. */
typedef struct tcemu_examination {
    tcemu_probed_box box;
    tcemu_note notes[TCEMU_FEATURES];
    tcemu_unit guess; /* A fused unit with the features found so far. */

    int c_bits;                      /* The fraction bits of c that come through on their own. */
    int slots[TCEMU_MAX_BLOCK_SIZE]; /* The positions of the first block's products. */
    int block;                       /* Their number. */
    int span;        /* How far along k it reaches, or if c waits, its whole step does. */
    double residue;  /* What 1 - 1 leaves, in an adder that negates by inverting bits. */
    int window;      /* A term this many binades below the largest still counts. */
    bool bounded;    /* Whether a lower one was seen to be lost. */
    int small_slot;  /* Where the window was measured: the third product, or c. */
    bool c_waits;    /* Whether c is added after the products. */
    int result_bits; /* TCEMU_UNKNOWN if only bounded from below. */
} tcemu_examination;

/* Sets a finding's value, and `tcemu_cite` then adds an answer to its proof. */
TCEMU_PRINTF(3)
void tcemu_conclude(tcemu_examination *exam, tcemu_feature feature, const char *format, ...);
void tcemu_cite(tcemu_examination *exam, tcemu_feature feature, tcemu_answer answer);

/* Notes "yes" or "no", if there was an answer. */
void tcemu_decide(tcemu_examination *exam, tcemu_feature feature, bool yes, tcemu_answer answer);

/* Has the box round sign x (n + quarters / 4) units in the last place, for some even n. The answer
 * is what became of the quarters, in such units and without the sign. */
typedef tcemu_answer (*tcemu_rounding_question)(tcemu_examination *exam, int sign, int quarters);

/* Notes and returns a tcemu_rounding or TCEMU_STICKY, or returns TCEMU_UNKNOWN. */
int tcemu_find_rounding(tcemu_examination *exam, tcemu_feature feature,
                        tcemu_rounding_question question);

/* Whether a term can be seen to be cut beside two products that cancel. */
static inline bool tcemu_can_cancel(const tcemu_examination *exam)
{
    return exam->bounded && exam->block >= 2 + exam->c_waits;
}

/* Asks for x x - x x + small, with the first two products cancelling and `small` in `slot`. The
 * answer, with any residue taken off, is what the block kept of `small`. */
tcemu_answer tcemu_ask_cancelling(tcemu_examination *exam, double x, int slot, double small);

/* Restates the finding on fraction bits against the accumulator's. */
void tcemu_conclude_extra_bits(tcemu_examination *exam);

/* In the order in which they must run. */
void tcemu_test_subnormals(tcemu_examination *exam);
void tcemu_test_block(tcemu_examination *exam);
void tcemu_test_window(tcemu_examination *exam);
void tcemu_test_inner_block(tcemu_examination *exam);
void tcemu_test_term_rounding(tcemu_examination *exam);
void tcemu_test_products(tcemu_examination *exam);
void tcemu_test_carries(tcemu_examination *exam);
void tcemu_test_result(tcemu_examination *exam);
void tcemu_test_order(tcemu_examination *exam);
void tcemu_test_normalization(tcemu_examination *exam);
void tcemu_test_monotonicity(tcemu_examination *exam);
void tcemu_test_floor(tcemu_examination *exam);

#endif
