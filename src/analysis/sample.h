/* Some of a product's outputs, as a smaller product that gives the same bits. */
#ifndef TCEMU_ANALYSIS_SAMPLE_H
#define TCEMU_ANALYSIS_SAMPLE_H

#include "ops/gemm/arguments.h"
#include "ops/gemm/plan.h"

static inline uint64_t tcemu_matrix_code(const tcemu_matrix *matrix, size_t batch, size_t row,
                                         size_t column)
{
    return tcemu_load_code(tcemu_element(matrix, batch, row, column), 0, matrix->format);
}

static inline double tcemu_matrix_number(const tcemu_matrix *matrix, size_t batch, size_t row,
                                         size_t column)
{
    return tcemu_code_to_double(matrix->format, tcemu_matrix_code(matrix, batch, row, column));
}

/* Checks enough of the copy that tcemu_gemm_begin has made to read its operands, and takes D's data
 * and the report out of it. */
tcemu_status tcemu_keep_operands(tcemu_gemm_args *args, tcemu_error *error);

/* Checks results that were computed elsewhere, and makes them the product's D, to be read only. */
tcemu_status tcemu_attach_observed(const tcemu_matrix *observed, tcemu_gemm_args *args,
                                   tcemu_error *error);

/* Some batches, rows or columns: `count` indices, in rising order. NULL stands for 0, 1, 2 and so
 * on. */
typedef struct tcemu_picks {
    size_t count;
    size_t *indices;
} tcemu_picks;

/* The outputs where these batches, rows and columns meet. */
typedef struct tcemu_grid {
    tcemu_picks batches, rows, columns;
} tcemu_grid;

static inline size_t tcemu_pick(tcemu_picks picks, size_t position)
{
    return picks.indices ? picks.indices[position] : position;
}

static inline size_t tcemu_grid_size(const tcemu_grid *grid)
{
    return grid->batches.count * grid->rows.count * grid->columns.count;
}

/* Takes at most `limit` outputs, at least one: a random row from each of equal stretches of rows,
 * and so for columns and batches. On failure the grid is still fit for tcemu_grid_free. */
tcemu_status tcemu_grid_choose(const tcemu_gemm_args *args, size_t limit, uint64_t seed,
                               tcemu_grid *grid, tcemu_error *error);
void tcemu_grid_free(tcemu_grid *grid);

enum {
    TCEMU_SAMPLE_COPIES = 7
};

/* In `args`, `d` holds the grid's part of the whole product's, if that had data. A plan with
 * waves differs from block to block, and a thinned sample follows that of its first output. */
typedef struct tcemu_sample {
    tcemu_gemm_args args;
    tcemu_plan plan;
    void *copies[TCEMU_SAMPLE_COPIES];
} tcemu_sample;

/* `whole` has passed tcemu_keep_operands, and must outlive the sample, which copies only the
 * operands that the grid thins out. On failure the sample is still fit for tcemu_sample_free. */
tcemu_status tcemu_sample_take(const tcemu_gemm_args *whole, const tcemu_grid *grid,
                               tcemu_sample *sample, tcemu_error *error);
void tcemu_sample_free(tcemu_sample *sample);

/* Room for the product's results, row by row. */
static inline tcemu_output tcemu_packed_output(const tcemu_gemm_args *args, void *data,
                                               tcemu_format format)
{
    return (tcemu_output){data, format, (ptrdiff_t)args->n, 1, (ptrdiff_t)(args->m * args->n)};
}

#endif
