/* The IEEE arithmetic that a kernel does on whole tiles of sums, outside the matrix unit. */
#ifndef TCEMU_OPS_GEMM_EPILOGUE_H
#define TCEMU_OPS_GEMM_EPILOGUE_H

#include "ops/gemm/plan.h"

/* One tile of a GEMM, while its plan runs. */
typedef struct tcemu_tile_work {
    const tcemu_gemm_args *args;
    tcemu_chain_operands operands; /* Those of `args`. */
    const tcemu_tile_product *product;
    const tcemu_tile *tile;
    float *column_scales; /* Room for a row, if the plan applies scales. */
    tcemu_worker *worker;
    const tcemu_watch *watch; /* NULL unless an analysis is watching. */
} tcemu_tile_work;

/* What a tile is multiplied by: a constant and, if `scaled`, the scales of one block of k. */
typedef struct tcemu_factor {
    double constant;
    bool scaled;
    size_t block;
} tcemu_factor;

#define TCEMU_TIMES(value) ((tcemu_factor){.constant = (value)})

/* values *= factor. */
void tcemu_tile_multiply(const tcemu_tile_work *work, void *values, tcemu_factor factor);

/* total += terms * factor, the last multiplication fused with the addition. */
void tcemu_tile_accumulate(const tcemu_tile_work *work, void *total, const void *terms,
                           tcemu_factor factor);

/* How those two multiply one value: first by `early`, with a rounding, and then by `last`. */
typedef struct tcemu_factor_parts {
    double row_scale, column_scale; /* As given. */
    double early, last;
} tcemu_factor_parts;

/* Valid just after either of them, for an f32 or f64 carrier. */
tcemu_factor_parts tcemu_tile_factor_parts(const tcemu_tile_work *work, tcemu_factor factor,
                                           size_t row, size_t column);

/* Rounds to D's format, as a store to D and a load from it would. */
void tcemu_tile_round_to_output(const tcemu_tile_work *work, void *values);

/* Forms sum * factor + addend * beta in one of the two tiles, and returns that one. */
void *tcemu_tile_join(const tcemu_tile_work *work, tcemu_addend_join how, void *sum,
                      tcemu_factor factor, void *addend, double beta);

/* CPUs differ in the NaN that they make, so each becomes the unit's own. */
void tcemu_tile_settle_nans(const tcemu_tile_work *work, void *values);

#endif
