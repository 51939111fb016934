#include "analysis/explain/spot_checks.h"

#include "base/error.h"

#include <math.h>
#include <stdlib.h>

typedef struct ranked_output {
    double smallness; /* Its magnitude over those of its row of A and its column of B. */
    size_t batch, row, column;
} ranked_output;

typedef struct ranking {
    ranked_output best[TCEMU_FIRST_SPOT_CHECKS];
    size_t count;
} ranking;

enum {
    /* A line's size is judged by about this many of its elements. */
    SIZE_SAMPLES = 64
};

static double line_size(const tcemu_gemm_args *args, bool of_a, size_t batch, size_t index)
{
    double size = 0;
    for (size_t l = 0; l < args->k; l += (args->k / SIZE_SAMPLES) | 1)
        size += fabs(of_a ? tcemu_matrix_number(&args->a, batch, index, l)
                          : tcemu_matrix_number(&args->b, batch, l, index));
    return size;
}

/* Keeps the outputs of least smallness, in order. */
static void rank(ranking *found, ranked_output output)
{
    /* Zeros, infinities and NaNs are the same on most units. */
    if (!(output.smallness > 0))
        output.smallness = INFINITY;
    size_t place = found->count;
    found->count = tcemu_smaller(found->count + 1, TCEMU_FIRST_SPOT_CHECKS);
    for (; place > 0 && output.smallness < found->best[place - 1].smallness; place--) {
        if (place < found->count)
            found->best[place] = found->best[place - 1];
    }
    if (place < found->count)
        found->best[place] = output;
}

static void rank_outputs(const tcemu_gemm_args *args, double *column_sizes, ranking *found)
{
    tcemu_matrix d = tcemu_as_matrix(&args->d);
    for (size_t batch = 0; batch < args->batch; batch++) {
        for (size_t j = 0; j < args->n; j++)
            column_sizes[j] = line_size(args, false, batch, j);
        for (size_t i = 0; i < args->m; i++) {
            double row_size = line_size(args, true, batch, i);
            for (size_t j = 0; j < args->n; j++) {
                double smallness =
                    fabs(tcemu_matrix_number(&d, batch, i, j)) / row_size / column_sizes[j];
                rank(found, (ranked_output){smallness, batch, i, j});
            }
        }
    }
}

static tcemu_status add_output(const tcemu_gemm_args *whole, size_t batch, size_t row,
                               size_t column, tcemu_spot_checks *checks, tcemu_error *error)
{
    if (checks->count == TCEMU_MOST_SPOT_CHECKS)
        return TCEMU_OK;
    tcemu_grid one = {{1, &batch}, {1, &row}, {1, &column}};
    return tcemu_sample_take(whole, &one, &checks->items[checks->count++], error);
}

tcemu_status tcemu_choose_spot_checks(const tcemu_gemm_args *whole, tcemu_spot_checks *checks,
                                      tcemu_error *error)
{
    ranking found = {0};
    double *column_sizes = calloc(whole->n, sizeof *column_sizes);
    if (!column_sizes)
        return TCEMU_OUT_OF_MEMORY(error);
    rank_outputs(whole, column_sizes, &found);
    free(column_sizes);
    for (size_t i = 0; i < found.count; i++) {
        const ranked_output *output = &found.best[i];
        TCEMU_TRY(add_output(whole, output->batch, output->row, output->column, checks, error));
    }
    return TCEMU_OK;
}

tcemu_status tcemu_add_spot_check(const tcemu_gemm_args *whole, const tcemu_candidate *refuted,
                                  tcemu_spot_checks *checks, tcemu_error *error)
{
    return add_output(whole, refuted->batch, refuted->row, refuted->column, checks, error);
}

void tcemu_spot_checks_free(tcemu_spot_checks *checks)
{
    while (checks->count)
        tcemu_sample_free(&checks->items[--checks->count]);
}

tcemu_status tcemu_run_spot_checks(const tcemu_spot_checks *checks, size_t first,
                                   const tcemu_unit *unit, const tcemu_plan *plan,
                                   tcemu_comparison_rule rule, size_t *checks_passed,
                                   tcemu_error *error)
{
    for (*checks_passed = 0; first + *checks_passed < checks->count; ++*checks_passed) {
        uint64_t code = 0;
        tcemu_gemm_args args = checks->items[first + *checks_passed].args;
        const tcemu_matrix observed = tcemu_as_matrix(&args.d);
        args.d = tcemu_packed_output(&args, &code, rule.format);
        args.plan = plan;
        args.threads = 1;
        args.progress = NULL;
        TCEMU_TRY(tcemu_gemm(unit, &args, error));
        const tcemu_matrix computed = tcemu_as_matrix(&args.d);
        if (!tcemu_same_bits(&computed, &observed, rule.any_nan, 0, 0, 0))
            break;
    }
    return TCEMU_OK;
}
