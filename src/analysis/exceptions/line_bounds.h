/* Bounds on the elements that a chain reads, for each row of A and column of B in a tile. */
#ifndef TCEMU_ANALYSIS_EXCEPTIONS_LINE_BOUNDS_H
#define TCEMU_ANALYSIS_EXCEPTIONS_LINE_BOUNDS_H

#include "analysis/magnitudes.h"
#include "ops/gemm/epilogue.h"

enum {
    /* The grain of a line of zeros. */
    TCEMU_COARSEST_GRAIN = 1 << 20
};

/* Of one line's elements as the unit reads them, with any block scales applied. */
typedef struct tcemu_line_bounds {
    double largest; /* No element is larger, nor is 2 to its nominal exponent. */
    int grain;      /* Each is a multiple of 2 to this. */
    bool finite;    /* All surely are. */
    bool has_nan;   /* One surely is. */
} tcemu_line_bounds;

/* Bounds the tile's rows of A, or its columns of B. `ranges` is scratch memory, with an entry for
 * each. If it is NULL no element is read, and the bounds are those of the formats. */
void tcemu_bound_lines(const tcemu_tile_work *work, tcemu_span span, bool of_a,
                       tcemu_key_range *ranges, tcemu_line_bounds *bounds);

#endif
