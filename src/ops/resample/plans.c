#include "ops/resample/plans.h"

#include "ops/operands.h"

#include <math.h>

#define SWITCH(type, field, help) TCEMU_CHOICE_FIELD(type, field, tcemu_boolean_names, help)

static const char *const divisions[] = {"area",       "outer_axes_first", "inner_axes_first",
                                        "reciprocal", "axis_reciprocals", NULL};
static const char *const sums[] = {"f32", "f32_or_copy", "narrow", "atomic", NULL};

static const tcemu_field pool[] = {
    TCEMU_CHOICE_FIELD(tcemu_pool_plan, division, divisions, "how an average is divided"),
    SWITCH(tcemu_pool_plan, narrow_divisors, "divisors and quotients are rounded to x's format"),
    TCEMU_CHOICE_FIELD(tcemu_pool_plan, sums, sums, "how the terms of a gradient are added"),
    SWITCH(tcemu_pool_plan, empty_index_is_zero,
           "a window with nothing above -inf has index 0, and not that of its first element"),
    SWITCH(tcemu_pool_plan, ignores_padding,
           "a gradient is spread as if there were no padding, which is a fault of one of PyTorch's "
           "kernels")};
static const tcemu_pool_plan pool_defaults = {.division = TCEMU_BY_AREA};
TCEMU_OP_KIND(pool, pool, pool_defaults);

static const tcemu_field interpolate[] = {
    SWITCH(tcemu_interpolate_plan, copies, "equal shapes are copied, whatever the scales"),
    SWITCH(tcemu_interpolate_plan, keeps_equal_axes,
           "the nearest modes leave an axis of equal lengths as it is, whatever its scale"),
    SWITCH(tcemu_interpolate_plan, first_row_reversed,
           "the linear mode's first row rounds its left product, and not its right one")};
static const tcemu_interpolate_plan interpolate_defaults = {.copies = true};
TCEMU_OP_KIND(interpolate, interpolate, interpolate_defaults);

static tcemu_status check_pair(const tcemu_tensor *x, const tcemu_tensor *y, tcemu_error *error)
{
    if (x->rank < 3 || x->rank > 2 + TCEMU_RESAMPLE_AXES)
        return TCEMU_FAIL(error, TCEMU_INVALID, "%s has %d axes, and should have 3 to 5", x->name,
                          x->rank);
    if (y->rank != x->rank || y->shape[0] != x->shape[0] || y->shape[1] != x->shape[1] ||
        y->format != x->format)
        return TCEMU_FAIL(error, TCEMU_INVALID,
                          "%s and %s must agree in format, rank, batch and channels", x->name,
                          y->name);
    const tcemu_tensor *both[] = {x, y};
    for (size_t i = 0; i < TCEMU_COUNT(both); i++) {
        double places = 1;
        for (int axis = 2; axis < x->rank; axis++)
            places *= (double)both[i]->shape[axis];
        if (places < 1 || places > INT32_MAX)
            return TCEMU_FAIL(error, TCEMU_INVALID, "a channel of %s needs 1 to 2^31 - 1 elements",
                              both[i]->name);
    }
    return TCEMU_OK;
}

/* Which of the two is written is known only once the arguments have been read. */
#define READ_PAIR(type)                                                                            \
    tcemu_op_operand operands[] = {TCEMU_OP_OPERAND(type, x, TCEMU_FLOATS, TCEMU_INPUT),           \
                                   TCEMU_OP_OPERAND(type, y, TCEMU_FLOATS, TCEMU_INPUT)};          \
    const tcemu_op_signature signature = TCEMU_OP_SIGNATURE(type, operands);                       \
    TCEMU_TRY(tcemu_op_read_args(&signature, given, args, error));                                 \
    TCEMU_TRY(check_pair(&args->x, &args->y, error));                                              \
    operands[!args->backward].use = TCEMU_OUTPUT;                                                  \
    TCEMU_TRY(to_run ? tcemu_op_check_memory(&signature, args, error) : TCEMU_OK)

static tcemu_status check_window(const tcemu_pool_args *args, int axis, tcemu_error *error)
{
    int64_t kernel = args->kernel[axis], stride = args->stride[axis], padding = args->padding[axis];
    if (kernel < 1 || stride < 1 || args->dilation[axis] < 1 || padding < 0 ||
        2 * padding > (kernel - 1) * args->dilation[axis] + 1)
        return TCEMU_FAIL(error, TCEMU_INVALID,
                          "on axis %d, the kernel, stride and dilation must be positive, and the "
                          "padding from 0 to half the window",
                          2 + axis);
    int64_t last = ((int64_t)args->y.shape[2 + axis] - 1) * stride - padding;
    if (last >= (int64_t)args->x.shape[2 + axis])
        return TCEMU_FAIL(error, TCEMU_INVALID,
                          "on axis %d, the last window of %s starts beyond %s", 2 + axis,
                          args->y.name, args->x.name);
    return TCEMU_OK;
}

tcemu_status tcemu_pool_read(const tcemu_pool_args *given, bool to_run, tcemu_pool_args *args,
                             tcemu_error *error)
{
    READ_PAIR(tcemu_pool_args);
    if (args->maximum && args->backward && !args->indices)
        return TCEMU_FAIL(error, TCEMU_INVALID, "the gradient of a maximum needs its indices");
    for (int axis = 0; axis < args->x.rank - 2; axis++) {
        if (!args->dilation[axis] || !args->maximum || args->adaptive)
            args->dilation[axis] = 1;
        if (!args->adaptive)
            TCEMU_TRY(check_window(args, axis, error));
    }
    return TCEMU_OK;
}

tcemu_status tcemu_interpolate_read(const tcemu_interpolate_args *given, bool to_run,
                                    tcemu_interpolate_args *args, tcemu_error *error)
{
    READ_PAIR(tcemu_interpolate_args);
    if ((unsigned)args->mode > TCEMU_INTERPOLATE_CUBIC)
        return TCEMU_FAIL(error, TCEMU_INVALID, "%d is no mode of interpolation", (int)args->mode);
    if (args->antialias && args->mode < TCEMU_INTERPOLATE_LINEAR)
        return TCEMU_FAIL(error, TCEMU_INVALID, "the nearest modes cannot be antialiased");
    if ((args->antialias || args->mode == TCEMU_INTERPOLATE_CUBIC) && args->x.rank != 4)
        return TCEMU_FAIL(error, TCEMU_INVALID, "cubic and antialiased modes need x with 4 axes");
    for (int axis = 0; axis < args->x.rank - 2; axis++) {
        if (!(args->scales[axis] >= 0) || isinf(args->scales[axis]))
            return TCEMU_FAIL(error, TCEMU_INVALID, "a scale is negative or not finite");
    }
    return TCEMU_OK;
}
