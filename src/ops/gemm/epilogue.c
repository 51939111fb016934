#include "ops/gemm/epilogue.h"

#include "ops/gemm/kernel/kernel.h"
#include "ops/gemm/watch.h"

#include <math.h>

enum {
    /* The columns whose factors are worked out at a time. */
    PART = 256
};

/* What one row of f32 values is multiplied by. Without scales, `column_scales` is NULL. */
typedef struct row_factors {
    tcemu_scale_order order;
    float constant, row_scale;
    const float *column_scales;
} row_factors;

static bool is_one(tcemu_factor factor)
{
    return factor.constant == 1 && !factor.scaled;
}

static float scale_at(const tcemu_matrix *scales, size_t batch, size_t row, size_t column)
{
    if (!scales->data)
        return 1;
    uint64_t code = tcemu_load_code(tcemu_element(scales, batch, row, column), 0, scales->format);
    if (scales->format != TCEMU_F32)
        code =
            tcemu_recode(code, scales->format, TCEMU_F32, TCEMU_NEAREST_EVEN, TCEMU_OVERFLOW_IEEE);
    uint32_t bits = (uint32_t)code;
    float scale = 0;
    memcpy(&scale, &bits, sizeof scale);
    return scale;
}

static void load_column_scales(const tcemu_tile_work *work, size_t block)
{
    const tcemu_gemm_args *args = work->args;
    const tcemu_tile *tile = work->tile;
    size_t index = tile->column / args->scale_columns;
    size_t sharing = args->scale_columns - tile->column % args->scale_columns;
    for (size_t j = 0; j < tile->columns; sharing = args->scale_columns) {
        const float scale = scale_at(&args->scale_b, tile->batch, block, index++);
        for (; sharing && j < tile->columns; sharing--)
            work->column_scales[j++] = scale;
    }
}

static row_factors factors_of_row(const tcemu_tile_work *work, tcemu_factor factor, size_t row)
{
    const tcemu_gemm_args *args = work->args;
    row_factors factors = {.order = args->plan->scale_order, .constant = (float)factor.constant};
    if (factor.scaled) {
        factors.row_scale = scale_at(&args->scale_a, work->tile->batch,
                                     (work->tile->row + row) / args->scale_rows, factor.block);
        factors.column_scales = work->column_scales;
    }
    return factors;
}

/* Multiplies `value` by all but its last factor, and returns that one. */
static inline float last_factor(const row_factors *factors, size_t column, float *value)
{
    if (!factors->column_scales)
        return factors->constant;
    float a = factors->row_scale;
    float b = factors->column_scales[column];
    if (factors->order == TCEMU_SCALE_BY_PRODUCT)
        return factors->constant * (a * b);
    *value *= factors->order == TCEMU_SCALE_A_FIRST ? a : b;
    return factors->constant * (factors->order == TCEMU_SCALE_A_FIRST ? b : a);
}

tcemu_factor_parts tcemu_tile_factor_parts(const tcemu_tile_work *work, tcemu_factor factor,
                                           size_t row, size_t column)
{
    if (tcemu_carrier(work->product->unit) == TCEMU_F64)
        return (tcemu_factor_parts){1, 1, 1, factor.constant};
    row_factors factors = factors_of_row(work, factor, row);
    float early = 1;
    float last = last_factor(&factors, column, &early);
    if (!factor.scaled)
        return (tcemu_factor_parts){1, 1, early, last};
    return (tcemu_factor_parts){factors.row_scale, factors.column_scales[column], early, last};
}

static void multiply_f32(float *values, size_t count, row_factors factors)
{
    for (size_t j = 0; j < count; j++) {
        float value = values[j];
        float last = last_factor(&factors, j, &value);
        values[j] = value * last;
    }
}

/* Processors differ in which NaN they give. Here it is the first operand's that has one. */
static double with_own_nan(double result, double first, double second)
{
    if (!isnan(result))
        return result;
    double operand = isnan(first) ? first : second;
    return isnan(operand) ? operand + operand : copysign(NAN, -1);
}

static void multiply_f64(double *values, size_t count, double factor)
{
    for (size_t j = 0; j < count; j++)
        values[j] = with_own_nan(values[j] * factor, values[j], factor);
}

static void add_f32(float *restrict total, const float *restrict terms, size_t count)
{
    for (size_t j = 0; j < count; j++)
        total[j] += terms[j];
}

static void add_s32(uint32_t *restrict total, const uint32_t *restrict terms, size_t count)
{
    for (size_t j = 0; j < count; j++)
        total[j] += terms[j];
}

static void accumulate_f32(const tcemu_gemm_kernel *kernel, float *total, const float *terms,
                           size_t count, row_factors factors)
{
    float early[PART];
    float last[PART];
    for (size_t first = 0; first < count; first += PART) {
        const size_t part = tcemu_smaller(PART, count - first);
        for (size_t j = 0; j < part; j++) {
            float term = terms[first + j];
            last[j] = last_factor(&factors, first + j, &term);
            early[j] = term;
        }
        kernel->fma_row(total + first, early, last, part);
    }
}

static void accumulate_f64(double *total, const double *terms, size_t count, double factor)
{
    for (size_t j = 0; j < count; j++)
        total[j] = with_own_nan(fma(terms[j], factor, total[j]), total[j], terms[j]);
}

void tcemu_tile_multiply(const tcemu_tile_work *work, void *values, tcemu_factor factor)
{
    if (is_one(factor))
        return;
    tcemu_watch_before(work, values);
    if (factor.scaled)
        load_column_scales(work, factor.block);
    size_t count = work->tile->columns;
    for (size_t i = 0; i < work->tile->rows; i++) {
        size_t at = i * work->product->tile_stride;
        if (tcemu_carrier(work->product->unit) == TCEMU_F64)
            multiply_f64((double *)values + at, count, factor.constant);
        else
            multiply_f32((float *)values + at, count, factors_of_row(work, factor, i));
    }
    tcemu_watch_after(work, (tcemu_action){TCEMU_ACTION_MULTIPLY, values, .factor = factor});
}

void tcemu_tile_accumulate(const tcemu_tile_work *work, void *total, const void *terms,
                           tcemu_factor factor)
{
    tcemu_watch_before(work, total);
    if (factor.scaled)
        load_column_scales(work, factor.block);
    tcemu_format carrier = tcemu_carrier(work->product->unit);
    size_t count = work->tile->columns;
    for (size_t i = 0; i < work->tile->rows; i++) {
        size_t at = i * work->product->tile_stride;
        if (carrier == TCEMU_S32)
            add_s32((uint32_t *)total + at, (const uint32_t *)terms + at, count);
        else if (carrier == TCEMU_F64)
            accumulate_f64((double *)total + at, (const double *)terms + at, count,
                           factor.constant);
        else if (is_one(factor))
            add_f32((float *)total + at, (const float *)terms + at, count);
        else
            accumulate_f32(work->product->kernel, (float *)total + at, (const float *)terms + at,
                           count, factors_of_row(work, factor, i));
    }
    tcemu_watch_after(work, (tcemu_action){TCEMU_ACTION_ADD, total, terms, .factor = factor});
}

void tcemu_tile_round_to_output(const tcemu_tile_work *work, void *values)
{
    tcemu_format carrier = tcemu_carrier(work->product->unit);
    tcemu_format output = work->args->d.format;
    if (tcemu_is_integer(carrier) || tcemu_is_integer(output) ||
        !tcemu_format_holds(carrier, output))
        return;
    tcemu_watch_before(work, values);
    tcemu_tile_round(work->product, work->tile, output, values);
    tcemu_watch_after(work, (tcemu_action){TCEMU_ACTION_ROUND, values, .format = output});
}

void *tcemu_tile_join(const tcemu_tile_work *work, tcemu_addend_join how, void *sum,
                      tcemu_factor factor, void *addend, double beta)
{
    if (how == TCEMU_ADD_SUM_FUSED) {
        tcemu_tile_multiply(work, addend, TCEMU_TIMES(beta));
        tcemu_tile_accumulate(work, addend, sum, factor);
        return addend;
    }
    tcemu_tile_multiply(work, sum, factor);
    if (how == TCEMU_ADD_ROUNDED)
        tcemu_tile_round_to_output(work, sum);
    if (how == TCEMU_ADD_SEPARATE) {
        tcemu_tile_multiply(work, addend, TCEMU_TIMES(beta));
        beta = 1;
    }
    tcemu_tile_accumulate(work, sum, addend, TCEMU_TIMES(beta));
    return sum;
}

static void settle_f32(uint32_t *codes, size_t count, uint32_t nan)
{
    for (size_t j = 0; j < count; j++)
        codes[j] = (int32_t)(codes[j] & INT32_MAX) > 0x7F800000 ? nan : codes[j];
}

static void settle_f64(double *values, size_t count, uint64_t nan)
{
    for (size_t j = 0; j < count; j++) {
        if (isnan(values[j]))
            memcpy(&values[j], &nan, sizeof nan);
    }
}

void tcemu_tile_settle_nans(const tcemu_tile_work *work, void *values)
{
    const tcemu_unit *unit = work->product->unit;
    tcemu_format carrier = tcemu_carrier(unit);
    if (carrier == TCEMU_S32 || (carrier == TCEMU_F64 && unit->nan == TCEMU_NAN_PROPAGATE))
        return;
    uint64_t nan = tcemu_recode(tcemu_unit_nan(unit), unit->accumulator, carrier,
                                TCEMU_NEAREST_EVEN, TCEMU_OVERFLOW_IEEE);
    for (size_t i = 0; i < work->tile->rows; i++) {
        size_t at = i * work->product->tile_stride;
        if (carrier == TCEMU_F64)
            settle_f64((double *)values + at, work->tile->columns, nan);
        else
            settle_f32((uint32_t *)values + at, work->tile->columns, (uint32_t)nan);
    }
}
