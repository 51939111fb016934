/* A sort's plan. It decides only where equal elements and NaNs go. */
#ifndef TCEMU_OPS_REDUCE_SORT_H
#define TCEMU_OPS_REDUCE_SORT_H

#include "ops/op_plan.h"

#include <tcemu/reduce.h>

enum {
    TCEMU_BITONIC_LENGTH = 32
};

typedef enum tcemu_sort_method {
    TCEMU_SORT_RADIX,  /* Stable. NaNs go by their bits, so a negative one is below every number. */
    TCEMU_SORT_BITONIC /* A network that is not stable. Every NaN is above every number. */
} tcemu_sort_method;

typedef struct tcemu_sort_plan {
    tcemu_sort_method method;
} tcemu_sort_plan;

extern const tcemu_op_kind tcemu_sort_plans;

/* Checks a caller's arguments, and copies them to `args`, with `rows` and `length` filled in. */
tcemu_status tcemu_sort_read_args(const tcemu_sort_args *given, tcemu_sort_args *args,
                                  tcemu_error *error);

#endif
