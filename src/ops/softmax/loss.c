/* The card computes these in the tensors' own type, so in 16 bits most steps round. Which do not,
 * and which are fused in f32, was read from its machine code. */
#include "base/sizes.h"
#include "math/functions.h"
#include "ops/floats.h"
#include "ops/reduce/rows.h"
#include "ops/softmax/plans.h"

#include <math.h>

enum {
    PIECE = 1024,
    WORK_PER_ELEMENT = 300
};

static const tcemu_field fields[] = {
    TCEMU_CHOICE_FIELD(tcemu_loss_plan, fused, tcemu_boolean_names,
                       "a product that is added at once does not round"),
};
static const tcemu_loss_plan defaults = {0};
TCEMU_OP_KIND(loss, fields, defaults);

static const tcemu_op_operand operands[] = {
    TCEMU_OP_OPERAND(tcemu_loss_args, x, TCEMU_FLOATS, TCEMU_INPUT),
    TCEMU_OP_OPERAND(tcemu_loss_args, target, TCEMU_FLOATS, TCEMU_INPUT),
    TCEMU_OP_OPERAND(tcemu_loss_args, weights, TCEMU_FLOATS, TCEMU_OPTIONAL),
    TCEMU_OP_OPERAND(tcemu_loss_args, gradient, TCEMU_FLOATS, TCEMU_OPTIONAL),
    TCEMU_OP_OPERAND(tcemu_loss_args, y, TCEMU_FLOATS, TCEMU_OUTPUT | TCEMU_IN_PLACE),
};
static const tcemu_op_signature signature = TCEMU_OP_SIGNATURE(tcemu_loss_args, operands);

tcemu_status tcemu_loss_read_args(const tcemu_loss_args *given, tcemu_loss_args *args,
                                  tcemu_error *error)
{
    TCEMU_TRY(tcemu_op_read_args(&signature, given, args, error));
    if ((unsigned)args->function > TCEMU_BINARY_CROSS_ENTROPY)
        return TCEMU_FAIL(error, TCEMU_INVALID, "%d is not a loss", (int)args->function);
    if ((unsigned)args->reduction > TCEMU_TOTAL_LOSS)
        return TCEMU_FAIL(error, TCEMU_INVALID, "%d is not a reduction", (int)args->reduction);
    const tcemu_tensor *others[] = {&args->target, &args->weights, &args->gradient, &args->y};
    for (size_t i = 0; i < TCEMU_COUNT(others); i++)
        TCEMU_TRY(tcemu_check_like(others[i], &args->x, args->x.format, error));
    return TCEMU_OK;
}

typedef struct loss_call {
    tcemu_loss_args args;
    tcemu_loss_plan plan;
    const tcemu_floats_kernel *floats;
    size_t length, pieces; /* Of a row. */
    float threshold, scale;
} loss_call;

static float rounded(const loss_call *call, float value)
{
    const tcemu_format format = call->args.x.format;
    return format == TCEMU_F32 ? value : tcemu_round_float(value, format);
}

static float multiply_add(const loss_call *call, float x, float y, float z)
{
    return call->plan.fused ? fmaf(x, y, z) : rounded(call, x * y) + z;
}

static float bounded_log(const loss_call *call, float logarithm)
{
    return logarithm < -100 ? -100 : rounded(call, logarithm);
}

static float forward(const loss_call *call, float x, float target)
{
    if (call->args.function == TCEMU_BINARY_CROSS_ENTROPY)
        return multiply_add(call, rounded(call, target - 1), bounded_log(call, tcemu_log1pf(-x)),
                            -rounded(call, target * bounded_log(call, tcemu_logf(x))));
    const float distance = fabsf(rounded(call, x - target));
    if (call->args.function == TCEMU_SQUARED_ERROR)
        return distance * distance;
    const bool is_huber = call->args.function == TCEMU_HUBER;
    if (distance < call->threshold)
        return 0.5F * distance * distance / (is_huber ? 1 : call->threshold);
    return multiply_add(call, -0.5F, call->threshold, distance) * (is_huber ? call->threshold : 1);
}

static float backward(const loss_call *call, float x, float target, float gradient)
{
    const tcemu_loss_function function = call->args.function;
    const float difference = rounded(call, x - target);
    if (function == TCEMU_BINARY_CROSS_ENTROPY)
        return rounded(call, gradient * difference) /
               fmaxf(rounded(call, rounded(call, 1 - x) * x), rounded(call, 1e-12F));
    if (function != TCEMU_SQUARED_ERROR && fabsf(difference) > call->threshold)
        return rounded(call, copysignf(call->scale, difference) * gradient) *
               (function == TCEMU_HUBER ? call->threshold : 1);
    return rounded(call, rounded(call, call->scale * difference) * gradient) /
           (function == TCEMU_SMOOTH_L1 ? call->threshold : 1);
}

static ptrdiff_t last_stride(const tcemu_tensor *tensor)
{
    return tensor->rank ? tensor->strides[tensor->rank - 1] : 1;
}

static void run_piece(const void *context, size_t index, void *workspace)
{
    const loss_call *call = context;
    const tcemu_loss_args *args = &call->args;
    const size_t column = index % call->pieces * PIECE;
    const size_t first = index / call->pieces * call->length + column;
    const size_t count = tcemu_smaller(PIECE, call->length - column);
    const tcemu_tensor *inputs[] = {&args->x, &args->target, &args->weights, &args->gradient};
    float(*values)[PIECE] = workspace;
    for (size_t i = 0; i < TCEMU_COUNT(inputs); i++) {
        if (inputs[i]->format)
            call->floats->load(tcemu_tensor_slice(inputs[i], args->x.rank, first), args->x.format,
                               last_stride(inputs[i]), count, values[i]);
    }
    /* Cross entropy leaves its weights and its mean to kernels of their own. */
    const bool scales_last = args->gradient.format && args->function == TCEMU_BINARY_CROSS_ENTROPY;
    for (size_t i = 0; i < count; i++) {
        float y = args->gradient.format ? backward(call, values[0][i], values[1][i], values[3][i])
                                        : forward(call, values[0][i], values[1][i]);
        if (args->weights.format)
            y = rounded(call, y) * values[2][i];
        values[0][i] = scales_last ? rounded(call, y) * call->scale : y;
    }
    call->floats->store(values[0], count, tcemu_tensor_slice(&args->y, args->y.rank, first),
                        args->y.format, last_stride(&args->y));
}

static tcemu_status run_call(loss_call *call, const tcemu_run *run, tcemu_error *error)
{
    tcemu_isa isa = TCEMU_SCALAR;
    TCEMU_TRY(tcemu_isa_find(run->context.kernel, &isa, error));
    const tcemu_loss_args *args = &call->args;
    const size_t count = tcemu_tensor_count(&args->x, args->x.rank);
    if (!count)
        return TCEMU_OK;
    call->floats = tcemu_floats_for(isa);
    call->length = args->x.rank ? tcemu_tensor_length(&args->x, -1) : 1;
    call->pieces = tcemu_divide_up(call->length, PIECE);
    call->threshold = rounded(call, (float)args->threshold);
    call->scale = (float)((args->function == TCEMU_SQUARED_ERROR ? 2.0 : 1.0) /
                          (args->reduction == TCEMU_MEAN_LOSS ? (double)count : 1));
    if (args->function != TCEMU_BINARY_CROSS_ENTROPY)
        call->scale = rounded(call, call->scale);
    const tcemu_row_job job = {.run = run_piece,
                               .context = call,
                               .rows = count / call->length * call->pieces,
                               .length = tcemu_smaller(PIECE, call->length),
                               .workspace_bytes = 4 * sizeof(float[PIECE]),
                               .work_per_element = WORK_PER_ELEMENT};
    return tcemu_run_rows(run, &job, error);
}

tcemu_status tcemu_loss(const tcemu_op_choice *choice, const tcemu_loss_args *args,
                        const tcemu_context *context, tcemu_error *error)
{
    loss_call call;
    TCEMU_TRY(tcemu_op_plan_read(choice, &tcemu_loss_plans, &call.plan, error));
    TCEMU_TRY(tcemu_loss_read_args(args, &call.args, error));
    TCEMU_TRY(tcemu_op_check_memory(&signature, &call.args, error));
    tcemu_run run;
    TCEMU_TRY(tcemu_run_begin(&run, context, error));
    return tcemu_run_end(&run, run_call(&call, &run, error));
}
