/* A scan's plan, and the scan of one row. */
#ifndef TCEMU_OPS_REDUCE_SCAN_H
#define TCEMU_OPS_REDUCE_SCAN_H

#include "ops/op_plan.h"

#include <tcemu/reduce.h>

enum {
    TCEMU_MOST_SCAN_THREADS = 1024,
    TCEMU_MOST_SCAN_ITEMS = 32
};

typedef enum tcemu_scan_method {
    TCEMU_SCAN_IN_ORDER,
    TCEMU_SCAN_SKLANSKY,  /* Sklansky's network on each tile, which starts from the last total. */
    TCEMU_SCAN_LOOK_BACK, /* CUB's: each tile adds up the totals of those before it. */
    TCEMU_SCAN_TWO_PASSES /* Each block sums its tiles, and then scans them in order. */
} tcemu_scan_method;

/* A tile has threads x items elements. */
typedef struct tcemu_scan_plan {
    tcemu_scan_method method;
    int threads, items;
    int blocks;
    int items_in_pairs;
} tcemu_scan_plan;

extern const tcemu_op_kind tcemu_scan_plans;

/* Checks a caller's arguments, and copies them to `args`. */
tcemu_status tcemu_scan_read_args(const tcemu_scan_args *given, tcemu_scan_args *args,
                                  tcemu_error *error);

/* Doubles hold the values of every format. */
typedef struct tcemu_scan_row {
    const tcemu_scan_plan *plan;
    tcemu_format format;
    bool multiplies;
    size_t length;
    double *values;
    double *totals; /* Room for one for each tile. */
} tcemu_scan_row;

/* Replaces the values with their running sums or products. */
void tcemu_scan_values(const tcemu_scan_row *row);

#endif
