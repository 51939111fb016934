/* Copies a part of a correlation's operands into dense matrices, and its results back. */
#ifndef TCEMU_OPS_CONVOLUTION_GATHER_H
#define TCEMU_OPS_CONVOLUTION_GATHER_H

#include "ops/convolution/correlation.h"

/* Some rows and columns of one group's product. */
typedef struct tcemu_part {
    const tcemu_correlation *correlation;
    size_t group, row, rows;
    tcemu_points columns;
} tcemu_part;

/* These return a matrix of rows x terms, and one of terms x columns. It is a view of the operand
 * where one will do, and otherwise a copy in `panel`. */
tcemu_matrix tcemu_gather_factors(const tcemu_part *part, const tcemu_points *terms, void *panel);
tcemu_matrix tcemu_gather_image(const tcemu_part *part, const tcemu_points *terms, void *panel);

/* `results` are row-major. */
void tcemu_scatter_results(const tcemu_part *part, void *results);

#endif
