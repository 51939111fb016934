/* It reads one element for each target, so it has no vector kernel and one thread. */
#include "ops/floats.h"
#include "ops/reduce/rows.h"
#include "ops/softmax/plans.h"

#include "format/formats.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>

static const tcemu_field fields[] = {
    TCEMU_INTEGER_FIELD(tcemu_nll_loss_plan, threads, 1, TCEMU_MOST_BLOCK_THREADS, NULL, 0,
                        "threads in a block, a power of two"),
    TCEMU_INTEGER_FIELD(tcemu_nll_loss_plan, blocks_per_sample, 1, INT_MAX, NULL, 0,
                        "for images: blocks whose sums are added to the stored result in order"),
    TCEMU_CHOICE_FIELD(tcemu_nll_loss_plan, tree, tcemu_block_tree_names,
                       "how the threads' sums are added"),
};
static const tcemu_nll_loss_plan defaults = {.threads = 1, .blocks_per_sample = 1};
TCEMU_OP_KIND(nll_loss, fields, defaults);

static const tcemu_op_operand operands[] = {
    TCEMU_OP_OPERAND(tcemu_nll_loss_args, x, TCEMU_FLOATS, TCEMU_INPUT),
    TCEMU_OP_OPERAND(tcemu_nll_loss_args, weights, TCEMU_FLOATS, TCEMU_OPTIONAL),
    TCEMU_OP_OPERAND(tcemu_nll_loss_args, gradient, TCEMU_FLOATS, TCEMU_OPTIONAL),
    TCEMU_OP_OPERAND(tcemu_nll_loss_args, y, TCEMU_FLOATS, TCEMU_OUTPUT),
    TCEMU_OP_OPERAND(tcemu_nll_loss_args, total_weight, TCEMU_FLOATS, TCEMU_OUTPUT),
};
static const tcemu_op_signature signature = TCEMU_OP_SIGNATURE(tcemu_nll_loss_args, operands);

static int class_axis(const tcemu_tensor *x)
{
    return x->rank > 1;
}

tcemu_status tcemu_nll_loss_read_args(const tcemu_nll_loss_args *given, tcemu_nll_loss_args *args,
                                      tcemu_error *error)
{
    TCEMU_TRY(tcemu_op_read_args(&signature, given, args, error));
    const tcemu_tensor *x = &args->x;
    if (x->rank != 1 && x->rank != 2 && x->rank != 4)
        return TCEMU_FAIL(error, TCEMU_INVALID, "%s has %d dimensions, and needs 1, 2 or 4",
                          x->name, x->rank);
    if ((unsigned)args->reduction > TCEMU_TOTAL_LOSS)
        return TCEMU_FAIL(error, TCEMU_INVALID, "%d is not a reduction", (int)args->reduction);
    const tcemu_tensor single = {0};
    const tcemu_tensor classes = {.rank = 1, .shape = {x->shape[class_axis(x)]}};
    tcemu_tensor losses = *x;
    tcemu_move_axis_last(&losses, class_axis(x));
    losses.rank = args->reduction == TCEMU_EACH_LOSS ? x->rank - 1 : 0;
    TCEMU_TRY(tcemu_check_like(&args->weights, &classes, x->format, error));
    TCEMU_TRY(tcemu_check_like(&args->total_weight, &single, x->format, error));
    TCEMU_TRY(tcemu_check_like(&args->gradient, &losses, x->format, error));
    return tcemu_check_like(&args->y, args->gradient.format ? x : &losses, x->format, error);
}

/* From here on, the classes are the last axis of any tensor that has them. */
typedef struct nll_call {
    tcemu_nll_loss_args args;
    tcemu_nll_loss_plan plan;
    tcemu_format format;
    size_t count; /* Of the targets. */
} nll_call;

/* Element `index` in row-major order. A tensor of rank 0 has its one element at every index. */
static float get(const tcemu_tensor *tensor, size_t index)
{
    return tcemu_load_float(tcemu_tensor_slice(tensor, tensor->rank, index), 0, tensor->format);
}

static void put(const tcemu_tensor *tensor, size_t index, float value)
{
    tcemu_store_float(tcemu_tensor_slice(tensor, tensor->rank, index), 0, tensor->format, value);
}

static bool counts(const nll_call *call, size_t index)
{
    return call->args.targets[index] != call->args.ignored;
}

static size_t place_of_target(const nll_call *call, size_t index)
{
    return index * tcemu_tensor_length(&call->args.x, -1) + (size_t)call->args.targets[index];
}

static float weight_of(const nll_call *call, size_t index)
{
    const tcemu_tensor *weights = &call->args.weights;
    return weights->format ? get(weights, (size_t)call->args.targets[index]) : 1;
}

static void backward(const nll_call *call)
{
    const tcemu_nll_loss_args *args = &call->args;
    const float divisor = args->reduction == TCEMU_MEAN_LOSS ? get(&args->total_weight, 0) : 1;
    for (size_t i = 0; i < call->count; i++) {
        if (counts(call, i))
            put(&args->y, place_of_target(call, i),
                weight_of(call, i) *
                    -tcemu_round_float(get(&args->gradient, i) / divisor, call->format));
    }
}

static void each_loss(const nll_call *call)
{
    const tcemu_nll_loss_args *args = &call->args;
    put(&args->total_weight, 0, 0);
    for (size_t i = 0; i < call->count; i++)
        put(&args->y, i,
            counts(call, i) ? -weight_of(call, i) * get(&args->x, place_of_target(call, i)) : 0);
}

/* A lone target's mean is not multiplied by its weight and divided again. */
static void lone_loss(const nll_call *call)
{
    const tcemu_nll_loss_args *args = &call->args;
    each_loss(call);
    if (!counts(call, 0))
        return;
    const float weight = weight_of(call, 0);
    put(&args->total_weight, 0, weight);
    if (args->reduction != TCEMU_MEAN_LOSS)
        return;
    /* The NaN is a constant of C++'s for each type, and not one that the card computed. */
    static const uint32_t nans[] = {
        [TCEMU_F32] = 0x7FC00000, [TCEMU_BF16] = 0x7FC0, [TCEMU_F16] = 0x7E00};
    if (weight == 0)
        tcemu_store_code(args->y.data, 0, call->format, nans[call->format]);
    else
        put(&args->y, 0, -get(&args->x, place_of_target(call, 0)));
}

typedef struct totals {
    float loss, weight;
} totals;

/* One block, whose threads begin at target `first` and stride by `step` to before `end`. */
static totals sum_block(const nll_call *call, size_t first, size_t end, size_t step)
{
    const size_t threads = (size_t)call->plan.threads;
    float losses[TCEMU_MOST_BLOCK_THREADS];
    float weights[TCEMU_MOST_BLOCK_THREADS];
    for (size_t thread = 0; thread < threads; thread++) {
        totals own = {0, 0};
        for (size_t i = first + thread; i < end; i += step) {
            if (!counts(call, i))
                continue;
            const float value = get(&call->args.x, place_of_target(call, i));
            const float weight = weight_of(call, i);
            own.loss = call->format == TCEMU_F32
                           ? fmaf(-value, weight, own.loss)
                           : own.loss - tcemu_round_float(value * weight, call->format);
            own.weight += weight;
        }
        losses[thread] = own.loss;
        weights[thread] = own.weight;
    }
    return (totals){tcemu_block_sum(losses, threads, call->plan.tree),
                    tcemu_block_sum(weights, threads, call->plan.tree)};
}

/* In f32 the card's atomic addition flushes subnormals. */
static float add_atomically(float total, float value, tcemu_format format)
{
    if (format != TCEMU_F32)
        return tcemu_round_float(total + tcemu_round_float(value, format), format);
    total += fpclassify(value) == FP_SUBNORMAL ? 0 : value;
    return fpclassify(total) == FP_SUBNORMAL ? copysignf(0, total) : total;
}

static totals sum_images(const nll_call *call)
{
    const size_t pixels = call->args.x.shape[1] * call->args.x.shape[2];
    const size_t threads = (size_t)call->plan.threads;
    const size_t step = threads * (size_t)call->plan.blocks_per_sample;
    totals all = {0, 0};
    for (size_t start = 0; start < call->count; start += pixels) {
        for (size_t first = 0; first < step && first < pixels; first += threads) {
            const totals block = sum_block(call, start + first, start + pixels, step);
            all.loss = add_atomically(all.loss, block.loss, call->format);
            all.weight = add_atomically(all.weight, block.weight, call->format);
        }
    }
    return all;
}

static void total_loss(const nll_call *call)
{
    const tcemu_nll_loss_args *args = &call->args;
    const totals all = args->x.rank == 4
                           ? sum_images(call)
                           : sum_block(call, 0, call->count, (size_t)call->plan.threads);
    put(&args->total_weight, 0, all.weight);
    put(&args->y, 0, args->reduction == TCEMU_MEAN_LOSS ? all.loss / all.weight : all.loss);
}

static tcemu_status check_targets(const nll_call *call, tcemu_error *error)
{
    const int64_t *targets = call->args.targets;
    const size_t classes = tcemu_tensor_length(&call->args.x, -1);
    if (call->count && !targets)
        return TCEMU_FAIL(error, TCEMU_INVALID, "targets is NULL");
    for (size_t i = 0; i < call->count; i++) {
        if (counts(call, i) && (uint64_t)targets[i] >= classes)
            return TCEMU_FAIL(error, TCEMU_INVALID,
                              "target %" PRId64 " is not one of the %zu classes", targets[i],
                              classes);
    }
    return TCEMU_OK;
}

tcemu_status tcemu_nll_loss(const tcemu_op_choice *choice, const tcemu_nll_loss_args *args,
                            const tcemu_context *context, tcemu_error *error)
{
    nll_call call;
    tcemu_nll_loss_args *own = &call.args;
    TCEMU_TRY(tcemu_op_plan_read(choice, &tcemu_nll_loss_plans, &call.plan, error));
    TCEMU_TRY(tcemu_check_block(call.plan.threads, error));
    TCEMU_TRY(tcemu_nll_loss_read_args(args, own, error));
    TCEMU_TRY(tcemu_op_check_memory(&signature, own, error));
    if (own->gradient.format)
        tcemu_move_axis_last(&own->y, class_axis(&own->x));
    tcemu_move_axis_last(&own->x, class_axis(&own->x));
    call.format = own->x.format;
    call.count = tcemu_tensor_count(&own->x, own->x.rank - 1);
    TCEMU_TRY(check_targets(&call, error));

    tcemu_run run;
    TCEMU_TRY(tcemu_run_begin(&run, context, error));
    if (own->gradient.format)
        backward(&call);
    else if (own->x.rank == 1)
        lone_loss(&call);
    else if (own->reduction == TCEMU_EACH_LOSS)
        each_loss(&call);
    else
        total_loss(&call);
    return tcemu_run_end(&run, TCEMU_OK);
}
