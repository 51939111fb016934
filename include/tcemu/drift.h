/* Runs one product in several ways, and measures each against the exact result and the others.
 * docs/guides/drift.md is the manual. */
#ifndef TCEMU_DRIFT_H
#define TCEMU_DRIFT_H

#include <tcemu/gemm.h>
#include <tcemu/statistics.h>

TCEMU_BEGIN_DECLS

#define TCEMU_DEFAULT_SAMPLES 1048576

typedef struct tcemu_drift tcemu_drift;

typedef enum tcemu_stage {
    /* Whole errors, against the exact result: that of the operands as they were given, held to
     * about 106 bits. The accumulator is the value before output rounding, after any epilogue. */
    TCEMU_STAGE_ACCUMULATOR,
    TCEMU_STAGE_OUTPUT,
    /* The three parts that add up to the output's error, each against the value before it. They
     * add up output by output, though their norms do not. Quantising counts as input rounding, and
     * partial sums that a plan keeps in the output's format as output rounding. */
    TCEMU_STAGE_INPUT_ROUNDING,
    TCEMU_STAGE_ACCUMULATION,
    TCEMU_STAGE_OUTPUT_ROUNDING
} tcemu_stage;

/* Writes the exact result to D, rounded once to nearest even. Nothing else is rounded, whatever
 * the operands' formats, and `plan` is not read. It needs 16 bytes of memory for each output. */
TCEMU_API tcemu_status tcemu_exact_gemm(const tcemu_gemm_args *args, tcemu_error *error);

/* Computes the exact result of `product`, whose `d` and `plan` are not read. If it has more than
 * `samples` outputs, only those are taken where some rows and columns meet, which `seed` picks.
 * Block scales need their `scale_depth`. The operands must stay as they are until the end. */
TCEMU_API tcemu_status tcemu_drift_create(const tcemu_gemm_args *product, size_t samples,
                                          uint64_t seed, tcemu_drift **drift, tcemu_error *error);
TCEMU_API void tcemu_drift_free(tcemu_drift *drift);

/* Adds a run: tcemu_gemm(unit, args), on the sampled outputs. Runs are numbered from 0.
 *
 * The shape is the product's. The operands may be others, such as the product's after quantising,
 * and the difference then counts as input rounding. Of `d` only the format is read: with
 * TCEMU_NO_FORMAT it is f16 or bf16 for such inputs, bf16 for narrower floating-point ones, and
 * otherwise the unit's own. */
TCEMU_API tcemu_status tcemu_drift_add(tcemu_drift *drift, const tcemu_unit *unit,
                                       const tcemu_gemm_args *args, tcemu_error *error);

/* Adds a whole result that was computed elsewhere, as a run that has TCEMU_STAGE_OUTPUT alone. */
TCEMU_API tcemu_status tcemu_drift_add_observed(tcemu_drift *drift, const tcemu_matrix *observed,
                                                tcemu_error *error);

TCEMU_API tcemu_status tcemu_drift_error(const tcemu_drift *drift, size_t run, tcemu_stage stage,
                                         tcemu_difference *difference, tcemu_error *error);

/* One run against another, at TCEMU_STAGE_ACCUMULATOR or TCEMU_STAGE_OUTPUT. Where their formats
 * differ, ULPs are those of one that holds both. */
TCEMU_API tcemu_status tcemu_drift_between(const tcemu_drift *drift, size_t run, size_t other,
                                           tcemu_stage stage, tcemu_difference *difference,
                                           tcemu_error *error);

TCEMU_END_DECLS
#endif
