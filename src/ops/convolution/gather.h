/* Copies a part of a correlation's operands into dense matrices, and its results back. */
#ifndef TCEMU_OPS_CONVOLUTION_GATHER_H
#define TCEMU_OPS_CONVOLUTION_GATHER_H

#include "ops/convolution/correlation.h"
#include "ops/convolution/kernel/kernel.h"

/* Some rows and columns of one group's product. */
typedef struct tcemu_part {
    const tcemu_correlation *correlation;
    const tcemu_convolution_kernel *kernel;
    size_t group, row, rows;
    tcemu_points columns;
} tcemu_part;

/* These return a matrix of rows x terms, and one of terms x columns. It is a view of the operand
 * where one will do, and otherwise a copy in `panel`. */
tcemu_matrix tcemu_gather_factors(const tcemu_part *part, const tcemu_points *terms, void *panel);
tcemu_matrix tcemu_gather_image(const tcemu_part *part, const tcemu_points *terms, void *panel);

/* `results` has the part's rows and columns. */
void tcemu_scatter_results(const tcemu_part *part, tcemu_matrix results);

/* By a sample. */
bool tcemu_image_has_many_zeros(const tcemu_correlation *self);

#endif
