#include "ops/convolution/arguments.h"

#include "ops/operands.h"

#define FORMATS (TCEMU_FLOATS | TCEMU_ONLY(TCEMU_F64))
#define OPERAND(field, use) TCEMU_OP_OPERAND(tcemu_convolution_args, field, FORMATS, use)
#define OPERANDS(x_use, weight_use, y_use)                                                         \
    {                                                                                              \
        OPERAND(x, x_use), OPERAND(weight, weight_use), OPERAND(y, y_use),                         \
            OPERAND(bias, TCEMU_OPTIONAL)                                                          \
    }

static const tcemu_op_operand operands[][4] = {
    [TCEMU_CONVOLUTION_FORWARD] = OPERANDS(TCEMU_INPUT, TCEMU_INPUT, TCEMU_OUTPUT),
    [TCEMU_CONVOLUTION_DATA] = OPERANDS(TCEMU_OUTPUT, TCEMU_INPUT, TCEMU_INPUT),
    [TCEMU_CONVOLUTION_WEIGHT] = OPERANDS(TCEMU_INPUT, TCEMU_OUTPUT, TCEMU_INPUT)};

static tcemu_op_signature signature_of(tcemu_convolution_pass pass)
{
    return (tcemu_op_signature)TCEMU_OP_SIGNATURE(tcemu_convolution_args, operands[pass]);
}

static tcemu_status check_tensors(const tcemu_convolution_args *args, tcemu_error *error)
{
    const tcemu_tensor *x = &args->x;
    const tcemu_tensor *weight = &args->weight;
    if (x->rank < 3 || x->rank > 2 + TCEMU_AXES || weight->rank != x->rank)
        return TCEMU_FAIL(error, TCEMU_INVALID,
                          "x and weight need the same rank, of 3 to 5, but have shapes %s and %s",
                          tcemu_tensor_shape(x).text, tcemu_tensor_shape(weight).text);
    if (weight->format != x->format || args->y.format != x->format ||
        (args->bias.format && args->bias.format != x->format))
        return TCEMU_FAIL(error, TCEMU_INVALID, "x, weight, y and bias need the same format");
    size_t groups = (size_t)args->groups;
    if (args->groups < 1 || !tcemu_tensor_count(weight, weight->rank) ||
        weight->shape[0] % groups || x->shape[1] % groups ||
        x->shape[1] / groups != weight->shape[1])
        return TCEMU_FAIL(
            error, TCEMU_INVALID, "x of shape %s and weight of shape %s do not make %d groups",
            tcemu_tensor_shape(x).text, tcemu_tensor_shape(weight).text, args->groups);
    if (args->bias.format && args->computes == TCEMU_CONVOLUTION_WEIGHT)
        return TCEMU_FAIL(error, TCEMU_INVALID, "a weight's gradient takes no bias");
    const size_t *channels =
        args->computes == TCEMU_CONVOLUTION_DATA ? &x->shape[1] : weight->shape;
    return tcemu_op_check_shape(&args->bias, 1, channels, error);
}

static tcemu_status check_windows(const tcemu_convolution_args *args, tcemu_error *error)
{
    size_t shape[2 + TCEMU_AXES] = {args->x.shape[0], args->weight.shape[0]};
    for (int i = 0; i < args->x.rank - 2; i++) {
        if (args->stride[i] < 1 || args->dilation[i] < 1 || args->padding[i] < 0)
            return TCEMU_FAIL(error, TCEMU_INVALID,
                              "stride and dilation must be positive, and padding not negative");
        size_t size = args->x.shape[2 + i];
        size_t padded = size + 2 * (size_t)args->padding[i];
        size_t gaps = args->weight.shape[2 + i] - 1;
        if (!size || gaps > (padded - 1) / (size_t)args->dilation[i])
            return TCEMU_FAIL(error, TCEMU_INVALID, "x of shape %s is too small for the taps",
                              tcemu_tensor_shape(&args->x).text);
        shape[2 + i] =
            (padded - 1 - gaps * (size_t)args->dilation[i]) / (size_t)args->stride[i] + 1;
        /* A transposed convolution's output padding may reach beyond a stride. */
        if (args->transposed && args->y.rank == args->x.rank && args->y.shape[2 + i])
            shape[2 + i] = tcemu_smaller(shape[2 + i], args->y.shape[2 + i]);
    }
    return tcemu_op_check_shape(&args->y, args->x.rank, shape, error);
}

static void add_axis(tcemu_convolution_args *args)
{
    tcemu_tensor_add_axis(&args->x, 2);
    tcemu_tensor_add_axis(&args->weight, 2);
    tcemu_tensor_add_axis(&args->y, 2);
    for (int i = TCEMU_AXES - 1; i > 0; i--) {
        args->stride[i] = args->stride[i - 1];
        args->padding[i] = args->padding[i - 1];
        args->dilation[i] = args->dilation[i - 1];
    }
    args->stride[0] = args->dilation[0] = 1;
    args->padding[0] = 0;
}

tcemu_status tcemu_convolution_read(const tcemu_convolution_args *given,
                                    tcemu_convolution_call *call, tcemu_error *error)
{
    tcemu_convolution_args *args = &call->args;
    const tcemu_op_signature signature = signature_of(TCEMU_CONVOLUTION_FORWARD);
    TCEMU_TRY(tcemu_op_read_args(&signature, given, args, error));
    if ((size_t)args->computes >= TCEMU_COUNT(operands))
        return TCEMU_FAIL(error, TCEMU_INVALID, "there is no pass %d", (int)args->computes);
    TCEMU_TRY(check_tensors(args, error));
    TCEMU_TRY(check_windows(args, error));
    call->axes = args->x.rank - 2;
    while (args->x.rank < 2 + TCEMU_AXES)
        add_axis(args);
    return TCEMU_OK;
}

tcemu_status tcemu_convolution_prepare(const tcemu_op_choice *choice,
                                       const tcemu_convolution_args *given,
                                       tcemu_convolution_call *call, tcemu_convolution_plan *plan,
                                       tcemu_error *error)
{
    TCEMU_TRY(tcemu_op_plan_read(choice, &tcemu_convolution_plans, plan, error));
    TCEMU_TRY(tcemu_convolution_read(given, call, error));
    const tcemu_op_signature signature = signature_of(call->args.computes);
    TCEMU_TRY(tcemu_op_check_memory(&signature, &call->args, error));
    if (!choice->unit)
        return TCEMU_FAIL(error, TCEMU_INVALID, "the choice has no unit");
    TCEMU_TRY(tcemu_unit_check(choice->unit, error));
    if (choice->unit->sparsity || choice->unit->scale_format)
        return TCEMU_FAIL(error, TCEMU_UNSUPPORTED,
                          "a convolution takes no sparse or block-scaled unit");
    if (plan->load % 2)
        return TCEMU_FAIL(error, TCEMU_INVALID, "load feeds two steps, and so must be even");
    return TCEMU_OK;
}
