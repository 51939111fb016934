#include "analysis/explain/trial.h"

#include "base/error.h"

#include <math.h>
#include <stdlib.h>

typedef struct ranked_output {
    double smallness;
    size_t batch, row, column;
} ranked_output;

typedef struct ranking {
    ranked_output best[TCEMU_FIRST_WITNESSES];
    size_t count;
} ranking;

enum {
    /* A line's size is judged by about this many of its elements. */
    SIZE_SAMPLES = 64
};

static double element(const tcemu_matrix *matrix, size_t batch, size_t row, size_t column)
{
    return tcemu_code_to_double(matrix->format, tcemu_matrix_code(matrix, batch, row, column));
}

static double line_size(const tcemu_gemm_args *args, bool of_a, size_t batch, size_t index)
{
    double size = 0;
    for (size_t l = 0; l < args->k; l += (args->k / SIZE_SAMPLES) | 1)
        size +=
            fabs(of_a ? element(&args->a, batch, index, l) : element(&args->b, batch, l, index));
    return size;
}

static void rank(ranking *found, ranked_output output)
{
    /* Zeros, infinities and NaNs are the same on most units. */
    if (!(output.smallness > 0))
        output.smallness = INFINITY;
    size_t place = found->count;
    found->count = tcemu_smaller(found->count + 1, TCEMU_FIRST_WITNESSES);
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
                double smallness = fabs(element(&d, batch, i, j)) / row_size / column_sizes[j];
                rank(found, (ranked_output){smallness, batch, i, j});
            }
        }
    }
}

static tcemu_status add_output(const tcemu_gemm_args *whole, size_t batch, size_t row,
                               size_t column, tcemu_witnesses *witnesses, tcemu_error *error)
{
    if (witnesses->count == TCEMU_MOST_WITNESSES)
        return TCEMU_OK;
    tcemu_grid one = {{1, &batch}, {1, &row}, {1, &column}};
    return tcemu_sample_take(whole, &one, &witnesses->items[witnesses->count++], error);
}

tcemu_status tcemu_choose_witnesses(const tcemu_gemm_args *whole, tcemu_witnesses *witnesses,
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
        TCEMU_TRY(add_output(whole, output->batch, output->row, output->column, witnesses, error));
    }
    return TCEMU_OK;
}

tcemu_status tcemu_add_witness(const tcemu_gemm_args *whole, const tcemu_candidate *refuted,
                               tcemu_witnesses *witnesses, tcemu_error *error)
{
    return add_output(whole, refuted->batch, refuted->row, refuted->column, witnesses, error);
}

void tcemu_witnesses_free(tcemu_witnesses *witnesses)
{
    while (witnesses->count)
        tcemu_sample_free(&witnesses->items[--witnesses->count]);
}

bool tcemu_same_bits(const tcemu_matrix *computed, const tcemu_matrix *observed, bool any_nan,
                     size_t batch, size_t row, size_t column)
{
    if (any_nan && isnan(element(observed, batch, row, column)))
        return isnan(element(computed, batch, row, column));
    const tcemu_format_info *info = &tcemu_formats[observed->format];
    int width = info->sign_bits + info->exponent_bits + info->fraction_bits;
    uint64_t code = tcemu_recode(tcemu_matrix_code(computed, batch, row, column), computed->format,
                                 observed->format, TCEMU_NEAREST_EVEN, TCEMU_OVERFLOW_IEEE);
    code ^= tcemu_matrix_code(observed, batch, row, column);
    return code >> info->ignored_bits << (64 - width) == 0;
}

tcemu_status tcemu_ask_witnesses(const tcemu_witnesses *witnesses, size_t first,
                                 const tcemu_unit *unit, const tcemu_plan *plan,
                                 tcemu_outcome outcome, size_t *agreeing, tcemu_error *error)
{
    for (*agreeing = 0; first + *agreeing < witnesses->count; ++*agreeing) {
        uint64_t code = 0;
        tcemu_gemm_args args = witnesses->items[first + *agreeing].args;
        const tcemu_matrix observed = tcemu_as_matrix(&args.d);
        args.d = tcemu_packed_output(&args, &code, outcome.format);
        args.plan = plan;
        args.threads = 1;
        args.progress = NULL;
        TCEMU_TRY(tcemu_gemm(unit, &args, error));
        const tcemu_matrix computed = tcemu_as_matrix(&args.d);
        if (!tcemu_same_bits(&computed, &observed, outcome.any_nan, 0, 0, 0))
            break;
    }
    return TCEMU_OK;
}

static void count_mismatches(const tcemu_grid *grid, const tcemu_matrix *computed,
                             const tcemu_matrix *observed, bool any_nan, tcemu_candidate *candidate)
{
    candidate->compared = tcemu_grid_size(grid);
    candidate->mismatches = 0;
    for (size_t p = 0; p < grid->batches.count; p++) {
        for (size_t i = 0; i < grid->rows.count; i++) {
            for (size_t j = 0; j < grid->columns.count; j++) {
                if (tcemu_same_bits(computed, observed, any_nan, p, i, j) ||
                    candidate->mismatches++)
                    continue;
                candidate->batch = tcemu_pick(grid->batches, p);
                candidate->row = tcemu_pick(grid->rows, i);
                candidate->column = tcemu_pick(grid->columns, j);
                candidate->observed = element(observed, p, i, j);
                candidate->computed = element(computed, p, i, j);
            }
        }
    }
}

static double relative_error(const tcemu_grid *grid, const tcemu_matrix *computed,
                             const tcemu_matrix *observed)
{
    long double squared_error = 0;
    long double squared_size = 0;
    for (size_t p = 0; p < grid->batches.count; p++) {
        for (size_t i = 0; i < grid->rows.count; i++) {
            for (size_t j = 0; j < grid->columns.count; j++) {
                long double wanted = element(observed, p, i, j);
                long double error = element(computed, p, i, j) - wanted;
                squared_error += isfinite(error) ? error * error : 0;
                squared_size += isfinite(error) ? wanted * wanted : 0;
            }
        }
    }
    return squared_error == 0 ? 0 : (double)sqrtl(squared_error / squared_size);
}

tcemu_status tcemu_try_candidate(const tcemu_gemm_args *product, const tcemu_grid *grid,
                                 const tcemu_unit *unit, tcemu_outcome outcome, tcemu_phase phase,
                                 tcemu_candidate *candidate, tcemu_error *error)
{
    void *codes = calloc(tcemu_grid_size(grid), tcemu_format_bytes(outcome.format));
    if (!codes)
        return TCEMU_OUT_OF_MEMORY(error);
    tcemu_gemm_args args = *product;
    args.d = tcemu_packed_output(&args, codes, outcome.format);
    args.plan = candidate->plan;
    args.progress = tcemu_phase_report;
    args.progress_context = &phase;
    tcemu_status status = tcemu_gemm(unit, &args, error);
    if (status == TCEMU_OK) {
        const tcemu_matrix computed = tcemu_as_matrix(&args.d);
        const tcemu_matrix observed = tcemu_as_matrix(&product->d);
        count_mismatches(grid, &computed, &observed, outcome.any_nan, candidate);
        candidate->relative =
            candidate->mismatches ? relative_error(grid, &computed, &observed) : 0;
    }
    free(codes);
    return status == TCEMU_OK ? tcemu_phase_finish(phase, error) : status;
}
