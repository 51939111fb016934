/* PyTorch's choice between cuDNN's batch norm and its own (Normalization.cpp), and the launches of
 * its own (Normalization.cu and Normalization.cuh). */
#include "select/cudnn/batch_norm.h"

#include "base/sizes.h"
#include "ops/norm/arguments.h"

enum {
    WARP = 32,
    BLOCK = 512,
    PER_THREAD = 16,
    MOST_BLOCKS = 128
};

/* Whether the elements are packed, with the channels after the batch or else after everything. */
static bool is_dense(const tcemu_tensor *x, bool channels_last)
{
    ptrdiff_t stride = 1;
    for (int place = x->rank - 1; place >= 0; place--) {
        int axis = !channels_last || !place ? place : place == x->rank - 1 ? 1 : place + 1;
        if (x->shape[axis] != 1 && x->strides[axis] != stride)
            return false;
        stride *= (ptrdiff_t)x->shape[axis];
    }
    return true;
}

static bool has_columns(const tcemu_tensor *x)
{
    return ((x->rank == 4 || x->rank == 5) && is_dense(x, true)) ||
           (is_dense(x, false) && x->strides[1] == 1);
}

static int power_at_most(size_t count, int most)
{
    int power = 1;
    while (power < most && (size_t)power * 2 <= count)
        power *= 2;
    return power;
}

static tcemu_batch_plan by_planes(const tcemu_tensor *x)
{
    size_t plane = tcemu_tensor_count(x, x->rank) / tcemu_tensor_count(x, 2);
    return (tcemu_batch_plan){TCEMU_BATCH_PLANES,
                              BLOCK,
                              .width = tcemu_max(power_at_most(2 * plane - 1, BLOCK), WARP),
                              .vector = 1,
                              .blocks = 1,
                              .rounds = 1,
                              .round_rows = 1};
}

static tcemu_batch_plan by_columns(const tcemu_tensor *x)
{
    size_t count = tcemu_tensor_count(x, x->rank) / x->shape[1];
    int threads =
        power_at_most(tcemu_divide_up(count, PER_THREAD), BLOCK / power_at_most(x->shape[1], WARP));
    size_t blocks =
        tcemu_smaller(tcemu_divide_up(count, (size_t)threads * PER_THREAD), MOST_BLOCKS);
    return (tcemu_batch_plan){TCEMU_BATCH_COLUMNS,
                              threads,
                              .width = 1,
                              .vector = 4,
                              .blocks = blocks < 8 ? 1 : (int)blocks,
                              .rounds = 1,
                              .round_rows = 1};
}

static bool takes_cudnn(const tcemu_batch_norm_args *args)
{
    const tcemu_tensor *x = &args->x;
    return args->cudnn_enabled && x->format != TCEMU_BF16 && args->weight.format == TCEMU_F32 &&
           args->bias.format && x->rank >= 3 && x->shape[0] <= (args->training ? 880801 : 65535) &&
           args->eps >= 0 && tcemu_tensor_count(x, x->rank) < INT32_MAX;
}

/* PyTorch has other kernels for tensors that need 64-bit indices. */
static tcemu_knowledge if_small(const tcemu_tensor *x)
{
    return tcemu_tensor_count(x, x->rank) < INT32_MAX ? TCEMU_CONFIRMED : TCEMU_GUESSED;
}

tcemu_status tcemu_batch_norm_choose(const tcemu_card *card, const tcemu_request *request,
                                     const tcemu_batch_norm_args *args, tcemu_op_choice *choice,
                                     tcemu_error *error)
{
    (void)request;
    const tcemu_card_facts *facts;
    tcemu_batch_norm_args own;
    TCEMU_TRY(tcemu_op_card_facts(card, choice, &facts, error));
    TCEMU_TRY(tcemu_batch_norm_read(args, false, &own, error));
    const tcemu_tensor *x = &own.x;
    if (takes_cudnn(&own)) {
        tcemu_cudnn_batch_norm_choose(card, facts, x, own.channels_last,
                                      own.training ? TCEMU_BATCH_TRAINING : TCEMU_BATCH_INFERENCE,
                                      choice);
        return TCEMU_OK;
    }
    tcemu_batch_plan plan = by_planes(x);
    bool is_contiguous = is_dense(x, false);
    if (is_contiguous ? x->strides[1] == 1 : x->rank == 4 && is_dense(x, true))
        plan = by_columns(x);
    else if (!is_contiguous && own.training)
        plan.kernel = TCEMU_BATCH_GIVEN;
    tcemu_op_choose(card, &tcemu_batch_norm_plans, &plan, if_small(x),
                    "PyTorch's batch_norm kernels", choice);
    return TCEMU_OK;
}

tcemu_status tcemu_batch_norm_backward_choose(const tcemu_card *card, const tcemu_request *request,
                                              const tcemu_batch_norm_backward_args *args,
                                              tcemu_op_choice *choice, tcemu_error *error)
{
    (void)request;
    const tcemu_card_facts *facts;
    tcemu_batch_norm_backward_args own;
    TCEMU_TRY(tcemu_op_card_facts(card, choice, &facts, error));
    TCEMU_TRY(tcemu_batch_norm_backward_read(args, false, &own, error));
    const tcemu_tensor *x = &own.x;
    if (own.cudnn && own.training) {
        tcemu_cudnn_batch_norm_choose(card, facts, x, own.channels_last, TCEMU_BATCH_GRADIENT,
                                      choice);
        return TCEMU_OK;
    }
    tcemu_batch_plan plan = by_planes(x);
    bool needs_sums = own.training || own.dweight.format || own.dbias.format;
    if (needs_sums && own.dx.format && !has_columns(x)) {
        plan.one_kernel = true;
    } else if (has_columns(x) && has_columns(&own.dy)) {
        plan = by_columns(x);
    } else {
        int rows = power_at_most(x->shape[0], BLOCK / WARP);
        plan.width = tcemu_min(plan.width, BLOCK / rows);
        plan.threads = plan.width * rows;
    }
    tcemu_op_choose(card, &tcemu_batch_norm_backward_plans, &plan, if_small(x),
                    "PyTorch's batch_norm_backward kernels", choice);
    return TCEMU_OK;
}
