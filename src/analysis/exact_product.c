/* Each row of A and column of B is written in fixed point, as planes of integer digits so short
 * that k products of them sum in 128 bits. The dot product of two planes is then exact, at one
 * integer multiplication a term, and ordinary data needs one plane. */
#include "analysis/exact_product.h"

#include "analysis/sample.h"
#include "base/error.h"
#include "format/long_sum.h"
#include "ops/gemm/plan.h"

#include <limits.h>
#include <stdlib.h>
#include <tcemu/drift.h>

enum {
    MOST_COLUMNS = 256,
    PANEL_ELEMENTS = 1 << 23,
    /* For a tcemu_job: the work of writing an element in digits, and of multiplying two. */
    PACKING_WORK = 256,
    PRODUCT_WORK = 16
};

/* Finite element l is the sum over planes p of digits[p k + l] 2^(exponent + p digit_bits). */
typedef struct line {
    size_t index;
    int exponent, planes;
    int64_t *digits;
    size_t *nonfinite, nonfinite_count; /* Where the other elements are. */
} line;

/* Some columns of one matrix of the batch. */
typedef struct panel {
    const tcemu_gemm_args *args;
    const tcemu_unit *unit;
    tcemu_series result;
    int digit_bits;
    tcemu_value alpha, beta;
    size_t batch, first, width;
    line columns[MOST_COLUMNS];
} panel;

typedef struct total {
    tcemu_long_sum finite;
    tcemu_value nonfinite; /* Zero until an infinity or a NaN comes. */
} total;

static tcemu_value stored_value(const tcemu_matrix *matrix, size_t batch, size_t row, size_t column)
{
    return tcemu_decode(matrix->format, tcemu_matrix_code(matrix, batch, row, column));
}

static tcemu_value scale_over(const panel *work, bool of_a, size_t index, size_t l)
{
    const tcemu_gemm_args *args = work->args;
    if (work->unit && work->unit->scale_format) {
        const tcemu_chain_operands operands = tcemu_operands_of(args);
        return tcemu_decode(work->unit->scale_format,
                            tcemu_scale_code(work->unit, &operands, of_a, work->batch, index, l));
    }
    size_t block = args->scale_depth ? l / args->scale_depth : 0;
    return of_a ? stored_value(&args->scale_a, work->batch, index / args->scale_rows, block)
                : stored_value(&args->scale_b, work->batch, block, index / args->scale_columns);
}

static tcemu_value factor(const panel *work, bool of_a, size_t index, size_t l)
{
    const tcemu_gemm_args *args = work->args;
    const tcemu_matrix *matrix = of_a ? &args->a : &args->b;
    uint64_t code = tcemu_matrix_code(matrix, work->batch, of_a ? index : l, of_a ? l : index);
    tcemu_format format = matrix->format;
    if (work->unit) {
        format = of_a ? work->unit->a_format : work->unit->b_format;
        code = tcemu_input_code(&args->plan->inputs, code, matrix->format, format);
    }
    tcemu_value value = tcemu_decode(format, code);
    bool scaled = of_a ? args->scale_a.data : args->scale_b.data;
    return scaled ? tcemu_multiply(value, scale_over(work, of_a, index, l)) : value;
}

static void measure_line(const tcemu_value *values, size_t k, int digit_bits, line *packed)
{
    int lowest = INT_MAX;
    int highest = INT_MIN;
    for (size_t l = 0; l < k; l++) {
        tcemu_value value = values[l];
        packed->nonfinite_count += value.kind != TCEMU_FINITE;
        if (value.kind != TCEMU_FINITE || !value.significand)
            continue;
        int last = value.exponent + tcemu_bit_length(value.significand & -value.significand) - 1;
        int first = tcemu_leading_exponent(value);
        lowest = last < lowest ? last : lowest;
        highest = first > highest ? first : highest;
    }
    packed->exponent = lowest;
    packed->planes = lowest <= highest ? (highest - lowest) / digit_bits + 1 : 0;
}

/* The `bits` bits of a finite value from 2^exponent up, with its sign. */
static int64_t digit_of(tcemu_value value, int exponent, int bits)
{
    int shift = exponent - value.exponent;
    if (shift >= 128 || shift <= -bits)
        return 0;
    uint64_t part =
        (uint64_t)(shift < 0 ? value.significand << -shift : value.significand >> shift);
    int64_t digit = (int64_t)(part & ((UINT64_C(1) << bits) - 1));
    return value.negative ? -digit : digit;
}

static bool cut_line(const tcemu_value *values, size_t k, int digit_bits, line *packed)
{
    packed->digits = calloc((size_t)packed->planes * k + 1, sizeof *packed->digits);
    packed->nonfinite = calloc(packed->nonfinite_count + 1, sizeof *packed->nonfinite);
    if (!packed->digits || !packed->nonfinite)
        return false;
    size_t *next_nonfinite = packed->nonfinite;
    for (size_t l = 0; l < k; l++) {
        if (values[l].kind != TCEMU_FINITE) {
            *next_nonfinite++ = l;
            continue;
        }
        for (int plane = 0; plane < packed->planes; plane++)
            packed->digits[(size_t)plane * k + l] =
                digit_of(values[l], packed->exponent + plane * digit_bits, digit_bits);
    }
    return true;
}

static void free_line(line *packed)
{
    free(packed->digits);
    free(packed->nonfinite);
    *packed = (line){0};
}

static tcemu_status pack_line(const panel *work, bool of_a, size_t index, line *packed,
                              tcemu_error *error)
{
    size_t k = work->args->k;
    *packed = (line){.index = index};
    tcemu_value *values = calloc(k, sizeof *values);
    if (!values)
        return TCEMU_OUT_OF_MEMORY(error);
    for (size_t l = 0; l < k; l++)
        values[l] = factor(work, of_a, index, l);
    measure_line(values, k, work->digit_bits, packed);
    bool made = cut_line(values, k, work->digit_bits, packed);
    free(values);
    return made ? TCEMU_OK : TCEMU_OUT_OF_MEMORY(error);
}

/* Only f64 data with scales or alpha can leave the long sum's range, which is twice f64's. */
static void add_term(total *sum, tcemu_value term)
{
    if (tcemu_is_zero(term))
        return;
    if (term.kind == TCEMU_FINITE && term.exponent > TCEMU_LONG_SUM_HIGHEST)
        term.kind = TCEMU_INFINITE;
    if (term.kind != TCEMU_FINITE)
        sum->nonfinite = tcemu_add(sum->nonfinite, term, TCEMU_NEAREST_EVEN);
    else if (term.exponent >= TCEMU_LONG_SUM_LOWEST)
        tcemu_long_sum_add(&sum->finite, term);
}

static tcemu_int128 dot(const int64_t *a, const int64_t *b, size_t k)
{
    tcemu_int128 sum = 0;
#pragma GCC unroll 4
    for (size_t l = 0; l < k; l++)
        sum += (tcemu_int128)a[l] * b[l];
    return sum;
}

static void add_finite_products(const panel *work, const line *row, const line *column, total *sum)
{
    size_t k = work->args->k;
    for (int p = 0; p < row->planes; p++) {
        for (int q = 0; q < column->planes; q++) {
            tcemu_value low = tcemu_value_from_integer(
                dot(row->digits + (size_t)p * k, column->digits + (size_t)q * k, k),
                row->exponent + column->exponent + (p + q) * work->digit_bits);
            /* In halves, so that each times alpha still fits. */
            tcemu_value high = low;
            high.significand >>= 64;
            high.exponent += 64;
            low.significand &= UINT64_MAX;
            add_term(sum, tcemu_multiply(low, work->alpha));
            add_term(sum, tcemu_multiply(high, work->alpha));
        }
    }
}

static void add_nonfinite_products(const panel *work, const line *row, const line *column,
                                   const line *holder, total *sum)
{
    for (size_t i = 0; i < holder->nonfinite_count && sum->nonfinite.kind != TCEMU_NAN; i++) {
        size_t l = holder->nonfinite[i];
        tcemu_value product = tcemu_multiply(factor(work, true, row->index, l),
                                             factor(work, false, column->index, l));
        add_term(sum, tcemu_multiply(product, work->alpha));
    }
}

static tcemu_value exact_output(const panel *work, const line *row, const line *column)
{
    const tcemu_gemm_args *args = work->args;
    total sum;
    tcemu_long_sum_clear(&sum.finite);
    sum.nonfinite = (tcemu_value){0};
    add_finite_products(work, row, column, &sum);
    add_nonfinite_products(work, row, column, row, &sum);
    add_nonfinite_products(work, row, column, column, &sum);
    /* As in BLAS, a beta of 0 means that C is not read. */
    if (tcemu_reads_c(args))
        add_term(&sum,
                 tcemu_multiply(stored_value(&args->c, work->batch, row->index, column->index),
                                work->beta));
    if (args->bias.data)
        add_term(&sum, stored_value(&args->bias, work->batch, row->index, column->index));
    return sum.nonfinite.kind == TCEMU_FINITE ? tcemu_long_sum_finish(&sum.finite) : sum.nonfinite;
}

/* Returns the double that it stored. */
static tcemu_value store_nearest(double *place, tcemu_value value)
{
    uint64_t code = tcemu_encode(value, TCEMU_F64, TCEMU_NEAREST_EVEN, TCEMU_OVERFLOW_IEEE);
    tcemu_store_code(place, 0, TCEMU_F64, code);
    return tcemu_decode(TCEMU_F64, code);
}

static void store_output(tcemu_series result, size_t index, tcemu_value exact)
{
    tcemu_value high = store_nearest(&result.high[index], exact);
    high.negative = !high.negative;
    if (high.kind == TCEMU_FINITE)
        store_nearest(&result.low[index], tcemu_add(exact, high, TCEMU_NEAREST_EVEN));
}

static tcemu_status pack_column(void *context, size_t j, tcemu_thread *thread, tcemu_error *error)
{
    (void)thread;
    panel *work = context;
    return pack_line(work, false, work->first + j, &work->columns[j], error);
}

static tcemu_status compute_row(void *context, size_t i, tcemu_thread *thread, tcemu_error *error)
{
    (void)thread;
    const panel *work = context;
    size_t start = (work->batch * work->args->m + i) * work->args->n + work->first;
    line row;
    tcemu_status status = pack_line(work, true, i, &row, error);
    for (size_t j = 0; status == TCEMU_OK && j < work->width; j++)
        store_output(work->result, start + j, exact_output(work, &row, &work->columns[j]));
    free_line(&row);
    return status;
}

static tcemu_status compute_panel(const tcemu_run *run, panel *work, tcemu_phase phase,
                                  tcemu_error *error)
{
    const tcemu_gemm_args *args = work->args;
    double width = (double)work->width;
    double k = (double)args->k;
    const tcemu_job columns = {pack_column, work, work->width, .work = width * k * PACKING_WORK};
    const tcemu_job rows = {compute_row, work, args->m,
                            .work = (double)args->m * k * (PACKING_WORK + width * PRODUCT_WORK)};
    tcemu_status status = tcemu_run_job(run, &columns, tcemu_phase_start(phase), NULL, error);
    if (status == TCEMU_OK)
        status = tcemu_run_job(run, &rows, phase, NULL, error);
    if (status == TCEMU_OK)
        status = tcemu_phase_finish(phase, error);
    for (size_t j = 0; j < work->width; j++)
        free_line(&work->columns[j]);
    return status;
}

tcemu_status tcemu_exact_product(const tcemu_run *run, const tcemu_gemm_args *args,
                                 const tcemu_unit *unit, tcemu_phase phase, tcemu_series result,
                                 tcemu_error *error)
{
    panel work = {.args = args,
                  .unit = unit,
                  .result = result,
                  .digit_bits = (127 - tcemu_bit_length(args->k | 1)) / 2,
                  .alpha = tcemu_value_of_double(args->alpha),
                  .beta = tcemu_value_of_double(args->beta)};
    size_t width = tcemu_smaller(tcemu_divide_up(PANEL_ELEMENTS, args->k), MOST_COLUMNS);
    size_t panels = tcemu_divide_up(args->n, width);
    for (size_t next = 0; next < args->batch * panels; next++) {
        work.batch = next / panels;
        work.first = next % panels * width;
        work.width = tcemu_smaller(width, args->n - work.first);
        TCEMU_TRY(
            compute_panel(run, &work, tcemu_phase_part(phase, next, args->batch * panels), error));
    }
    return TCEMU_OK;
}

static void store_results(tcemu_series exact, const tcemu_gemm_args *args, const tcemu_matrix *d)
{
    size_t next = 0;
    for (size_t batch = 0; batch < args->batch; batch++) {
        for (size_t i = 0; i < args->m; i++) {
            for (size_t j = 0; j < args->n; j++)
                tcemu_store_code((void *)tcemu_element(d, batch, i, j), 0, d->format,
                                 tcemu_series_code(exact, next++, d->format));
        }
    }
}

static tcemu_status write_exact_product(const tcemu_run *run, tcemu_gemm_args *args,
                                        tcemu_error *error)
{
    const tcemu_matrix d = tcemu_as_matrix(&args->d);
    TCEMU_TRY(tcemu_check_gemm_output(args, error));
    TCEMU_TRY(tcemu_keep_operands(args, error));
    tcemu_series exact;
    tcemu_status status = tcemu_series_create(&exact, args->batch * args->m * args->n, true, error);
    if (status == TCEMU_OK)
        status = tcemu_exact_product(run, args, NULL, run->whole, exact, error);
    if (status == TCEMU_OK)
        store_results(exact, args, &d);
    tcemu_series_free(&exact);
    return status;
}

tcemu_status tcemu_exact_gemm(const tcemu_gemm_args *args, tcemu_error *error)
{
    tcemu_run run;
    tcemu_gemm_args own;
    TCEMU_TRY(tcemu_gemm_begin(&run, args, &own, error));
    return tcemu_run_end(&run, write_exact_product(&run, &own, error));
}
