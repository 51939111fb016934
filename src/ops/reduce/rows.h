/* For operators that work on each row along one axis. */
#ifndef TCEMU_OPS_REDUCE_ROWS_H
#define TCEMU_OPS_REDUCE_ROWS_H

#include "base/run.h"
#include "ops/tensor.h"

tcemu_status tcemu_check_axis(const tcemu_tensor *tensor, int axis, tcemu_error *error);

/* Refuses a tensor that is present and differs from this shape or this format. */
tcemu_status tcemu_check_like(const tcemu_tensor *tensor, const tcemu_tensor *shaped,
                              tcemu_format format, tcemu_error *error);

/* Makes `axis` the last, and keeps the order of the others. An absent tensor is left alone. */
void tcemu_move_axis_last(tcemu_tensor *tensor, int axis);

typedef struct tcemu_row_job {
    void (*run)(const void *context, size_t row, void *workspace);
    const void *context;
    size_t rows, length;
    size_t workspace_bytes;
    double work_per_element; /* In the units of tcemu_job. */
} tcemu_row_job;

/* Runs each row, in tasks of a useful size. It does nothing if the rows are empty. */
tcemu_status tcemu_run_rows(const tcemu_run *run, const tcemu_row_job *rows, tcemu_error *error);

#endif
