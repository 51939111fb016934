/* How a plan cuts one product's k: into splits, each split into lanes, each lane into chains. */
#ifndef TCEMU_OPS_GEMM_PLAN_CUTS_H
#define TCEMU_OPS_GEMM_PLAN_CUTS_H

#include "ops/gemm/plan.h"

typedef struct tcemu_cuts {
    size_t k;
    size_t splits;
    size_t grain;  /* A split is a whole number of this many k. */
    size_t chunk;  /* The k in a contiguous split, and 0 if the splits interleave. */
    bool are_even; /* The splits differ by a grain at most, and `chunk` is the longest. */
    size_t lanes;
    size_t lane_run;    /* The consecutive k that a lane takes at its turn. */
    size_t promotion;   /* 0 for none. */
    size_t scale_depth; /* 0 unless the plan applies scales that change along k. */
} tcemu_cuts;

tcemu_cuts tcemu_cut(const tcemu_plan *plan, const tcemu_unit *unit, const tcemu_gemm_args *args);

/* Any of these may be empty. */
tcemu_span tcemu_split_span(const tcemu_cuts *cuts, size_t split);
tcemu_span tcemu_lane_span(const tcemu_cuts *cuts, tcemu_span split, size_t lane);

/* The chain that follows the first `done` products of a lane. */
tcemu_span tcemu_next_chain(const tcemu_cuts *cuts, tcemu_span lane, size_t done);

/* A block-scaled unit applies its scales itself. */
static inline bool tcemu_plan_has_scales(const tcemu_unit *unit, const tcemu_gemm_args *args)
{
    return !unit->scale_format && (args->scale_a.data || args->scale_b.data);
}

/* Whether a reduction adds each term as it comes, or needs them all first. */
static inline bool tcemu_reduces_in_turn(tcemu_reduction reduction)
{
    return reduction == TCEMU_REDUCE_IN_ORDER || reduction == TCEMU_REDUCE_SERIAL;
}

#endif
