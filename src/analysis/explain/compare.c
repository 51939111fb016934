#include "analysis/explain/compare.h"

#include "analysis/scaled_sums.h"
#include "base/error.h"

#include <math.h>
#include <stdlib.h>

bool tcemu_same_bits(const tcemu_matrix *computed, const tcemu_matrix *observed, bool any_nan,
                     size_t batch, size_t row, size_t column)
{
    if (any_nan && isnan(tcemu_matrix_number(observed, batch, row, column)))
        return isnan(tcemu_matrix_number(computed, batch, row, column));
    const tcemu_format_info *info = &tcemu_formats[observed->format];
    int width = info->sign_bits + info->exponent_bits + info->fraction_bits;
    uint64_t code = tcemu_recode(tcemu_matrix_code(computed, batch, row, column), computed->format,
                                 observed->format, TCEMU_NEAREST_EVEN, TCEMU_OVERFLOW_IEEE);
    code ^= tcemu_matrix_code(observed, batch, row, column);
    return code >> info->ignored_bits << (64 - width) == 0;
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
                candidate->observed = tcemu_matrix_number(observed, p, i, j);
                candidate->computed = tcemu_matrix_number(computed, p, i, j);
            }
        }
    }
}

static double relative_error(const tcemu_grid *grid, const tcemu_matrix *computed,
                             const tcemu_matrix *observed)
{
    tcemu_scaled_sums errors = TCEMU_EMPTY_SUMS;
    tcemu_scaled_sums sizes = TCEMU_EMPTY_SUMS;
    for (size_t p = 0; p < grid->batches.count; p++) {
        for (size_t i = 0; i < grid->rows.count; i++) {
            for (size_t j = 0; j < grid->columns.count; j++) {
                double wanted = tcemu_matrix_number(observed, p, i, j);
                double found = tcemu_matrix_number(computed, p, i, j);
                if (!isfinite(wanted) || !isfinite(found))
                    continue;
                tcemu_add_difference(&errors, found, wanted, 0, 1);
                tcemu_add_difference(&sizes, wanted, 0, 0, 1);
            }
        }
    }
    return tcemu_ratio_of_norms(&errors, &sizes);
}

tcemu_status tcemu_try_candidate(const tcemu_gemm_args *product, const tcemu_grid *grid,
                                 const tcemu_unit *unit, tcemu_comparison_rule rule,
                                 tcemu_phase phase, tcemu_candidate *candidate, tcemu_error *error)
{
    void *codes = calloc(tcemu_grid_size(grid), tcemu_format_bytes(rule.format));
    if (!codes)
        return TCEMU_OUT_OF_MEMORY(error);
    tcemu_gemm_args args = *product;
    args.d = tcemu_packed_output(&args, codes, rule.format);
    args.plan = candidate->plan;
    args.progress = tcemu_phase_report;
    args.progress_context = &phase;
    tcemu_status status = tcemu_gemm(unit, &args, error);
    if (status == TCEMU_OK) {
        const tcemu_matrix computed = tcemu_as_matrix(&args.d);
        const tcemu_matrix observed = tcemu_as_matrix(&product->d);
        count_mismatches(grid, &computed, &observed, rule.any_nan, candidate);
        candidate->relative =
            candidate->mismatches ? relative_error(grid, &computed, &observed) : 0;
    }
    free(codes);
    return status == TCEMU_OK ? tcemu_phase_finish(phase, error) : status;
}
