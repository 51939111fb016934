/* The plans that are worth trying with a unit, each once. */
#ifndef TCEMU_ANALYSIS_EXPLAIN_PLANS_H
#define TCEMU_ANALYSIS_EXPLAIN_PLANS_H

#include "analysis/explain/units.h"
#include "ops/gemm/plan.h"

typedef struct tcemu_plan_list {
    tcemu_plan *items;
    size_t count, capacity;
} tcemu_plan_list;

/* The product's `d` gives the output's format. The caller frees `items`, after a failure too. */
tcemu_status tcemu_list_plans(const tcemu_unit_class *class, const tcemu_gemm_args *args,
                              tcemu_plan_list *plans, tcemu_error *error);

/* The simplest plan that must give this product the same bits. */
tcemu_plan tcemu_simplest_plan(tcemu_plan plan, const tcemu_unit_class *class,
                               const tcemu_gemm_args *args);

/* 0 for one chain, and more for each way in which a plan departs from that. */
int tcemu_plan_complexity(const tcemu_plan *plan);

/* For qsort: the simpler plan first, and 0 only for equal ones. */
int tcemu_compare_plans(const void *left, const void *right);

#endif
