/* Searches the models and plans for those that give an observed result. docs/guides/explain.md
 * lists what is tried. */
#ifndef TCEMU_EXPLAIN_H
#define TCEMU_EXPLAIN_H

#include <tcemu/card.h>
#include <tcemu/gemm.h>

TCEMU_BEGIN_DECLS

typedef struct tcemu_explanation tcemu_explanation;

/* Set `size` to the struct's. Zero leaves a choice open. */
typedef struct tcemu_explain_options {
    size_t size;
    const tcemu_model *const *models; /* Ends with NULL. */
    tcemu_format a, b;                /* The formats in which A and B were multiplied. */
    tcemu_format accumulator;
    tcemu_format output; /* What the result was rounded to, before it was perhaps widened. */
    bool any_nan;        /* The result has lost the bits of its NaNs, as text does. */
    /* Stop after this many fits. By default, only where confirming them all would take long. */
    size_t limit;
    /* Cards with tables of your own, whose plans are tried too. Each must be of a model that is
     * searched, and outlive the explanation. Ends with NULL. */
    const tcemu_card *const *cards;
} tcemu_explain_options;

/* A plan, and how close it comes. */
typedef struct tcemu_candidate {
    /* The instructions with which it comes that close, and the model of each. */
    size_t instruction_count;
    const tcemu_instruction *const *instructions;
    const tcemu_model *const *models;
    const tcemu_plan *plan;
    const char *plan_text; /* For tcemu_plan_apply: "chain", and what differs from that. */
    tcemu_format output;
    /* A card whose library is known to run this plan for this shape, or NULL, and how it is known.
     */
    const char *library_card;
    tcemu_evidence library_evidence;

    /* All outputs are compared, unless a sample shows the candidate to be far off. The sign of a
     * zero counts, and so do the bits of a NaN, unless `any_nan` is set. */
    uint64_t compared, mismatches;
    double relative; /* As in tcemu_difference, against the observed values. */
    /* The first mismatch. */
    size_t batch, row, column;
    double observed, computed;
} tcemu_candidate;

typedef struct tcemu_explain_summary {
    uint64_t tried; /* Pairs of a unit and a plan. */
    /* With fits, they are the candidates: a library's plan first, and then the simplest. Without,
     * the nearest few are. */
    size_t fits, candidates;
    /* Pairs that fit the first few outputs, and that the limit left unchecked. */
    uint64_t unchecked;
} tcemu_explain_summary;

/* `observed` is m x n. The product's `d` and `plan` are not read. `options` may be NULL. Finding no
 * fit is no failure. */
TCEMU_API tcemu_status tcemu_explain(const tcemu_gemm_args *product, const tcemu_matrix *observed,
                                     const tcemu_explain_options *options,
                                     tcemu_explanation **explanation, tcemu_error *error);
TCEMU_API void tcemu_explanation_free(tcemu_explanation *explanation);

/* What these return lives as long as the explanation. A candidate is NULL past the last. */
TCEMU_API const tcemu_explain_summary *
tcemu_explanation_summary(const tcemu_explanation *explanation);
TCEMU_API const tcemu_candidate *tcemu_explanation_candidate(const tcemu_explanation *explanation,
                                                             size_t index);

TCEMU_END_DECLS
#endif
