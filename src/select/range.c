/* Refuses data that would not survive a format which the resolver chose and nobody asked for. */
#include "select/resolution.h"

#include <math.h>

static bool overflows(double magnitude, tcemu_format format, tcemu_rounding rounding)
{
    double largest = tcemu_largest_value(format);
    double step = ldexp(1, tcemu_max_exponent(format) - tcemu_formats[format].fraction_bits);
    if (rounding == TCEMU_UP || rounding == TCEMU_DOWN)
        return magnitude > largest;
    return magnitude >= largest + (rounding == TCEMU_TOWARD_ZERO ? step : step / 2);
}

/* The magnitudes of one format that overflow in another. They are in the order of their codes. */
typedef struct code_range {
    uint64_t mask, first, end;
} code_range;

static code_range overflowing_codes(tcemu_format from, tcemu_format to, tcemu_rounding rounding)
{
    const tcemu_format_info *info = &tcemu_formats[from];
    uint64_t end = tcemu_largest_magnitude(from) + 1;
    uint64_t first = 0;
    for (uint64_t above = end; first < above;) {
        uint64_t middle = first + (above - first) / 2;
        if (overflows(tcemu_code_to_double(from, middle << info->ignored_bits), to, rounding))
            above = middle;
        else
            first = middle + 1;
    }
    uint64_t mask = (UINT64_C(1) << (info->exponent_bits + info->fraction_bits)) - 1;
    int shift = info->ignored_bits;
    return (code_range){mask << shift, first << shift, end << shift};
}

static bool holds_any(const char *row, size_t length, ptrdiff_t stride, tcemu_format format,
                      code_range range)
{
    int32_t found = 0;
    if (format == TCEMU_F32 && stride == 1) {
        /* The commonest case, in a form that compilers turn into vector code. */
        for (size_t i = 0; i < length; i++) {
            int32_t code = 0;
            memcpy(&code, row + i * sizeof code, sizeof code);
            code &= INT32_MAX;
            found |= -(code >= (int32_t)range.first) & -(code < (int32_t)range.end);
        }
        return found;
    }
    for (size_t i = 0; i < length; i++) {
        uint64_t code = tcemu_load_code(row, (ptrdiff_t)i * stride, format) & range.mask;
        found |= code >= range.first && code < range.end;
    }
    return found;
}

static bool is_lost(double value, tcemu_format format, tcemu_rounding rounding, bool exactly)
{
    if (exactly)
        return !isnan(value) &&
               tcemu_code_to_double(format, tcemu_code_from_double(format, value)) != value;
    return isfinite(value) && overflows(fabs(value), format, rounding);
}

/* Finds a value that overflows in `format`, or with `exactly`, one that it changes at all. */
static bool find_lost(tcemu_tensor tensor, tcemu_format format, tcemu_rounding rounding,
                      bool exactly, double *lost)
{
    tcemu_format from = tensor.format;
    bool by_magnitude = !exactly && !tcemu_is_integer(from);
    if (!from || from == format ||
        (by_magnitude && !overflows(tcemu_largest_value(from), format, rounding)))
        return false;
    for (int axis = 0; axis < tensor.rank; axis++)
        tensor.shape[axis] = tensor.strides[axis] ? tensor.shape[axis] : tensor.shape[axis] > 0;
    if (tensor.strides[tensor.rank - 2] == 1 && tcemu_tensor_length(&tensor, -2) > 1)
        tcemu_tensor_transpose(&tensor);

    code_range range = by_magnitude ? overflowing_codes(from, format, rounding) : (code_range){0};
    size_t length = tcemu_tensor_length(&tensor, -1);
    ptrdiff_t stride = tensor.strides[tensor.rank - 1];
    size_t rows = length ? tcemu_tensor_count(&tensor, tensor.rank - 1) : 0;
    for (size_t index = 0; index < rows; index++) {
        const char *row = tcemu_tensor_slice(&tensor, tensor.rank - 1, index);
        if (by_magnitude && !holds_any(row, length, stride, from, range))
            continue;
        for (size_t i = 0; i < length; i++) {
            *lost = tcemu_code_to_double(from, tcemu_load_code(row, (ptrdiff_t)i * stride, from));
            if (is_lost(*lost, format, rounding, exactly))
                return true;
        }
    }
    return false;
}

static tcemu_status refuse(const char *name, double value, tcemu_format format, const char *field,
                           tcemu_error *error)
{
    const char *chosen = tcemu_format_names[format];
    return TCEMU_FAIL(
        error, TCEMU_INVALID,
        "%s holds %.9g, which does not fit %s, the format that tcemu chose for it. "
        "Choose the format with `%s`: a wider one, or %s to have the value rounded anyway",
        name, value, chosen, field, chosen);
}

static tcemu_status check_factor(tcemu_resolution *self, int operand, tcemu_error *error)
{
    const tcemu_input_rules *rules = &self->plan.inputs;
    const tcemu_tensor *factor = tcemu_factor_of(self, operand);
    tcemu_format format = self->choice.multiplied[operand];
    tcemu_rounding rounding = format == TCEMU_TF32 ? rules->tf32_rounding : rules->rounding;
    double lost = 0;
    if (self->choice.defaulted[operand] && !self->request.shows_overflow &&
        rules->overflow != TCEMU_OVERFLOW_SATURATE &&
        find_lost(*factor, format, rounding, tcemu_is_integer(format), &lost)) {
        refuse(factor->name, lost, format, "in_format", error);
        if (format == TCEMU_F16 && !self->is_plain[operand] && !self->asks_library)
            tcemu_error_append(
                error, ". With `plan` cublas and no `instruction`, the data keeps its format");
        return TCEMU_INVALID;
    }

    const tcemu_tensor *scales = tcemu_scale_of(self, operand);
    format = self->unit.scale_format;
    if (format && find_lost(*scales, format, TCEMU_NEAREST_EVEN, true, &lost))
        return TCEMU_FAIL(error, TCEMU_INVALID,
                          "%s: the instruction's scales are %s, which cannot hold %.9g",
                          scales->name, tcemu_format_names[format], lost);
    return TCEMU_OK;
}

/* What joins the sum is rounded to f32, the accumulator's format by default. */
static tcemu_status check_epilogue(tcemu_resolution *self, tcemu_error *error)
{
    tcemu_matmul_args *args = &self->choice.args;
    if (self->request.role != TCEMU_ROLE_DIRECT || self->request.shows_overflow ||
        self->request.acc_format || self->choice.changed || self->unit.accumulator != TCEMU_F32 ||
        tcemu_name_states(self, TCEMU_F32))
        return TCEMU_OK;
    const double factors[] = {args->alpha, args->beta};
    for (int i = 0; i < 2; i++)
        if (is_lost(factors[i], TCEMU_F32, TCEMU_NEAREST_EVEN, false))
            return refuse(i ? "beta" : "alpha", factors[i], TCEMU_F32, "acc_format", error);
    for (int i = 2; i < TCEMU_MATMUL_INPUTS; i++) {
        const tcemu_tensor *input = tcemu_matmul_tensor(args, i);
        double lost = 0;
        if ((input != &args->c || args->beta != 0) &&
            find_lost(*input, TCEMU_F32, TCEMU_NEAREST_EVEN, false, &lost))
            return refuse(input->name, lost, TCEMU_F32, "acc_format", error);
    }
    return TCEMU_OK;
}

tcemu_status tcemu_check_ranges(tcemu_resolution *self, tcemu_error *error)
{
    if (self->is_outline)
        return TCEMU_OK;
    TCEMU_TRY(check_factor(self, 0, error));
    TCEMU_TRY(check_factor(self, 1, error));
    return check_epilogue(self, error);
}
