/* The figures of one comparison: drift.c and drift_range.c measure them, and drift_tables.c
 * and drift_json.c write them. */
#ifndef TCEMU_REPORT_DRIFT_H
#define TCEMU_REPORT_DRIFT_H

#include "analysis/drift.h"
#include "base/run.h"
#include "report/draft.h"
#include "report/product.h"

enum {
    TCEMU_STAGES = TCEMU_STAGE_OUTPUT_ROUNDING + 1,
    TCEMU_PAIR_STAGES = TCEMU_STAGE_OUTPUT + 1
};

extern const char *const tcemu_stage_names[TCEMU_STAGES];

/* At a stage that an observed result lacks, a difference has no format. */
typedef struct tcemu_measured_run {
    const char *label;
    /* What was resolved. */
    const tcemu_card *card;
    tcemu_request request;
    const tcemu_matmul_args *operands;
    tcemu_context context;
    tcemu_flat_product product; /* With no choice if it was observed. */
    tcemu_matrix observed;
    tcemu_difference errors[TCEMU_STAGES];
    tcemu_run_span plans; /* Its plausible ones, where any run's order is open. */
    tcemu_spread range;   /* Of its output's error. The count is 0 unless its own order is open. */
} tcemu_measured_run;

static inline bool tcemu_run_is_open(const tcemu_measured_run *run)
{
    return run->product.choice && run->product.choice->order_is_open;
}

typedef struct tcemu_measured_pair {
    const tcemu_measured_run *runs[2];
    tcemu_difference differences[TCEMU_PAIR_STAGES];
    tcemu_spread range; /* Of the outputs. The count is 0 unless either run's order is open. */
} tcemu_measured_pair;

/* An optional run that the resolver refused. */
typedef struct tcemu_left_out {
    const char *label;
    bool for_its_data; /* It has the instruction, whose format would lose some value. */
} tcemu_left_out;

typedef struct tcemu_comparison {
    tcemu_flat_product exact;
    tcemu_measured_run *runs;
    tcemu_measured_pair *pairs;
    tcemu_left_out *left_out;
    size_t run_count, pair_count, left_out_count;
} tcemu_comparison;

static inline uint64_t tcemu_count_compared(const tcemu_comparison *all)
{
    return all->runs[0].errors[TCEMU_STAGE_OUTPUT].count;
}

/* Only its rtol and atol are set: those that cover the outputs of every pair, under any
 * plausible plans. */
tcemu_difference tcemu_tolerance_of(const tcemu_comparison *all);

/* Adds its members to the open object. */
void tcemu_json_comparison(tcemu_text *json, const tcemu_comparison *all);

size_t tcemu_count_open_runs(const tcemu_comparison *all);

/* Fills in the ranges, after all else has been measured. The runs' contexts report their progress
 * within `phase`, which this moves on through the part that it starts as. */
tcemu_status tcemu_measure_ranges(tcemu_comparison *all, size_t samples, uint64_t seed,
                                  tcemu_phase *phase, tcemu_error *error);

/* What a sweep's report collects from the comparison at each k. */
typedef struct tcemu_sweep {
    tcemu_text heading, remarks;
    tcemu_table table, ranges;
    bool has_ranges;
} tcemu_sweep;

/* `sweep`, which starts from zeros, may be NULL. */
tcemu_status tcemu_comparison_write(const tcemu_comparison *comparison, tcemu_sweep *sweep,
                                    const tcemu_report **report, tcemu_error *error);

/* `first` is the report of the first k, and leads to the others. */
tcemu_status tcemu_sweep_write(tcemu_sweep *sweep, const tcemu_report *first,
                               const tcemu_report **report, tcemu_error *error);
void tcemu_sweep_discard(tcemu_sweep *sweep);

#endif
