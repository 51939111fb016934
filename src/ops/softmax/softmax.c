#include "base/sizes.h"
#include "ops/floats.h"
#include "ops/reduce/rows.h"
#include "ops/softmax/kernel/kernel.h"

enum {
    WORK_PER_ELEMENT = 64
};

#define INTEGER(field, minimum, maximum, help)                                                     \
    TCEMU_INTEGER_FIELD(tcemu_softmax_plan, field, minimum, maximum, NULL, 0, help)

static const tcemu_field fields[] = {
    INTEGER(threads, 1, TCEMU_MOST_BLOCK_THREADS, "threads that share a row, a power of two"),
    INTEGER(vector, 1, 16, "neighbouring elements that a thread takes in one turn"),
    TCEMU_CHOICE_FIELD(tcemu_softmax_plan, aligns, tcemu_boolean_names,
                       "vectors begin at an aligned address, and come only in whole rounds"),
    INTEGER(misalignment, 0, 15, "elements from the start of a vector to the tensor's first"),
    TCEMU_CHOICE_FIELD(tcemu_softmax_plan, tree, tcemu_block_tree_names,
                       "how the threads' sums are added"),
};
static const tcemu_softmax_plan defaults = {.threads = 1, .vector = 1};
TCEMU_OP_KIND(softmax, fields, defaults);

static const tcemu_op_operand operands[] = {
    TCEMU_OP_OPERAND(tcemu_softmax_args, x, TCEMU_FLOATS, TCEMU_INPUT),
    TCEMU_OP_OPERAND(tcemu_softmax_args, gradient, TCEMU_FLOATS, TCEMU_OPTIONAL),
    TCEMU_OP_OPERAND(tcemu_softmax_args, y, TCEMU_FLOATS, TCEMU_OUTPUT | TCEMU_IN_PLACE),
};
static const tcemu_op_signature signature = TCEMU_OP_SIGNATURE(tcemu_softmax_args, operands);

TCEMU_KERNEL_TABLE(kernels, tcemu_softmax_kernel, softmax_kernel);

tcemu_status tcemu_softmax_read_args(const tcemu_softmax_args *given, tcemu_softmax_args *args,
                                     tcemu_error *error)
{
    TCEMU_TRY(tcemu_op_read_args(&signature, given, args, error));
    const tcemu_tensor *x = &args->x;
    const tcemu_tensor *input = args->gradient.format ? &args->y : x;
    const tcemu_tensor *result = args->gradient.format ? x : &args->y;
    const bool widens = input->format == TCEMU_F16 && result->format == TCEMU_F32;
    TCEMU_TRY(tcemu_check_axis(x, args->axis, error));
    TCEMU_TRY(tcemu_check_like(&args->y, x, widens ? args->y.format : x->format, error));
    return tcemu_check_like(&args->gradient, x, x->format, error);
}

typedef struct softmax_call {
    tcemu_softmax_args args; /* With the axis last. */
    tcemu_softmax_plan plan;
    const tcemu_softmax_kernel *kernel;
    const tcemu_floats_kernel *floats;
} softmax_call;

static void load_row(const softmax_call *call, const tcemu_tensor *tensor, size_t row,
                     float *values)
{
    const int last = tensor->rank - 1;
    call->floats->load(tcemu_tensor_slice(tensor, last, row), tensor->format, tensor->strides[last],
                       tensor->shape[last], values);
}

static void run_row(const void *context, size_t index, void *workspace)
{
    const softmax_call *call = context;
    const tcemu_softmax_args *args = &call->args;
    const tcemu_softmax_plan *plan = &call->plan;
    const int last = args->x.rank - 1;
    const size_t length = args->x.shape[last];
    const size_t room = tcemu_round_up(length, TCEMU_SOFTMAX_PADDING);
    /* On the card the rows follow one another, whatever their strides are here. */
    const size_t start = (size_t)plan->misalignment + index * length;
    float *values = workspace;
    const tcemu_softmax_row row = {.plan = plan,
                                   .length = length,
                                   .shift = plan->aligns ? start % (size_t)plan->vector : 0,
                                   .logarithm = args->logarithm,
                                   .x = values,
                                   .terms = values + room,
                                   .sums = values + 2 * room};
    load_row(call, &args->x, index, row.x);
    if (args->gradient.format) {
        load_row(call, &args->gradient, index, row.terms);
        if (!args->logarithm) {
            /* A kernel of its own makes these products, so they round to the tensors' format. */
            float *stored = row.sums + plan->threads;
            call->kernel->multiply(row.terms, row.x, length);
            call->floats->store(row.terms, length, stored, args->x.format, 1);
            call->floats->load(stored, args->x.format, 1, length, row.terms);
        }
        call->kernel->backward(&row);
    } else {
        call->kernel->forward(&row);
    }
    call->floats->store(row.x, length, tcemu_tensor_slice(&args->y, last, index), args->y.format,
                        args->y.strides[last]);
}

static tcemu_status run_call(softmax_call *call, const tcemu_run *run, tcemu_error *error)
{
    tcemu_isa isa = TCEMU_SCALAR;
    TCEMU_TRY(tcemu_isa_find(run->context.kernel, &isa, error));
    call->kernel = kernels[isa];
    call->floats = tcemu_floats_for(isa);
    tcemu_softmax_args *args = &call->args;
    tcemu_move_axis_last(&args->x, args->axis);
    tcemu_move_axis_last(&args->y, args->axis);
    tcemu_move_axis_last(&args->gradient, args->axis);
    const size_t length = tcemu_tensor_length(&args->x, -1);
    const size_t room = tcemu_round_up(length, TCEMU_SOFTMAX_PADDING);
    const tcemu_row_job job = {.run = run_row,
                               .context = call,
                               .rows = tcemu_tensor_count(&args->x, args->x.rank - 1),
                               .length = length,
                               .workspace_bytes =
                                   (3 * room + (size_t)call->plan.threads) * sizeof(float),
                               .work_per_element = WORK_PER_ELEMENT};
    return tcemu_run_rows(run, &job, error);
}

tcemu_status tcemu_softmax(const tcemu_op_choice *choice, const tcemu_softmax_args *args,
                           const tcemu_context *context, tcemu_error *error)
{
    softmax_call call;
    TCEMU_TRY(tcemu_op_plan_read(choice, &tcemu_softmax_plans, &call.plan, error));
    TCEMU_TRY(tcemu_check_block(call.plan.threads, error));
    if (call.plan.aligns && call.plan.threads < call.plan.vector)
        return TCEMU_FAIL(error, TCEMU_INVALID, "aligning vectors of %d needs as many threads",
                          call.plan.vector);
    TCEMU_TRY(tcemu_softmax_read_args(args, &call.args, error));
    TCEMU_TRY(tcemu_op_check_memory(&signature, &call.args, error));
    tcemu_run run;
    TCEMU_TRY(tcemu_run_begin(&run, context, error));
    return tcemu_run_end(&run, run_call(&call, &run, error));
}
