/* The training operators' vector code, on rows of f32. A row has ROW_LENGTH values that are set, of
 * which the first `count` matter. */
#ifndef TCEMU_OPS_TRAINING_KERNEL_H
#define TCEMU_OPS_TRAINING_KERNEL_H

#include "base/run.h"
#include "ops/floats.h"
#include "ops/training/training.h"

#include <string.h>

enum {
    ROW_LENGTH = 512,
    MOST_SUM_LANES = 32
};

/* An optimiser's scalars, as its kernel holds them. */
typedef struct tcemu_step_scalars {
    const tcemu_optimiser_step_args *args;
    tcemu_optimiser_plan plan;
    float gradient_scale;
    float step_size, root_correction; /* Adam's lr / (1 - beta1^t), and sqrt(1 - beta2^t). */
} tcemu_step_scalars;

typedef struct tcemu_step_rows {
    float parameter[ROW_LENGTH], gradient[ROW_LENGTH];
    float average[ROW_LENGTH], square_average[ROW_LENGTH], largest_square[ROW_LENGTH];
} tcemu_step_rows;

typedef struct tcemu_training_kernel {
    /* sums += terms * weight, rounded once. */
    void (*add)(float *sums, const float *terms, float weight, size_t count);
    /* values = values * factors * factor, where `factors` may be NULL. */
    void (*multiply)(float *values, const float *factors, float factor, size_t count);
    /* `first` is the number of the rows' first element. */
    void (*step)(const tcemu_step_scalars *scalars, size_t first, size_t count,
                 tcemu_step_rows *rows);
} tcemu_training_kernel;

extern const tcemu_training_kernel tcemu_scalar_training_kernel;

typedef struct tcemu_training_kernels {
    const tcemu_training_kernel *rows;
    const tcemu_floats_kernel *floats;
} tcemu_training_kernels;

/* Finds the context's kernels, which the job's tasks may then use, and runs the job. */
tcemu_status tcemu_training_run(const tcemu_job *job, tcemu_training_kernels *kernels,
                                const tcemu_context *context, tcemu_error *error);

#endif
