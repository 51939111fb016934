/* Which kernels PyTorch runs for softmax and the losses: ATen's SoftMax.cu, Loss.cu and
 * NLLLoss2d.cu. */
#include "base/sizes.h"
#include "format/formats.h"
#include "ops/softmax/plans.h"
#include "select/op_choice.h"

enum {
    WARP = 32,
    MOST = TCEMU_MOST_BLOCK_THREADS,
    VECTOR_BYTES = 16,
    SHARED_BYTES = 48 * 1024, /* What a kernel gets without asking, on every card. */
    MOST_IN_REGISTERS = 9 * MOST
};

/* The first power of two from `least` on that is at least `count`, or else the largest block. */
static int threads_for(size_t count, int least)
{
    int threads = least;
    while ((size_t)threads < count && threads < MOST)
        threads *= 2;
    return threads;
}

static const char *plan_spatial(size_t length, size_t inner, tcemu_softmax_plan *plan)
{
    while (inner <= 64 && length >= 64 &&
           2 * (size_t)plan->threads <= tcemu_smaller(MOST / inner, length))
        plan->threads *= 2;
    return "cunn_SpatialSoftMax, in PyTorch's SoftMax.cu";
}

/* In elements. A tensor that is not contiguous is copied first, to an aligned address. */
static int misalignment_of(const tcemu_tensor *tensor)
{
    ptrdiff_t dense = 1;
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        if (tensor->shape[axis] > 1 && tensor->strides[axis] != dense)
            return 0;
        dense *= (ptrdiff_t)tensor->shape[axis];
    }
    return (int)((uintptr_t)tensor->data % VECTOR_BYTES / tcemu_format_bytes(tensor->format));
}

static const char *plan_rows(const tcemu_softmax_args *args, size_t length,
                             tcemu_softmax_plan *plan)
{
    const bool backward = args->gradient.format;
    const bool widens = args->x.format != args->y.format;
    if (length <= (backward || widens ? 1024U : 2048U)) {
        plan->threads = tcemu_min(threads_for(length, 1), WARP);
        return "softmax_warp, in PyTorch's PersistentSoftmax.cuh";
    }
    plan->tree = TCEMU_HALVES_BY_WARP;
    plan->threads = MOST;
    if (!backward && !widens && length <= MOST_IN_REGISTERS)
        return "cunn_SoftMaxForwardReg, in PyTorch's SoftMax.cu";

    const size_t bytes = tcemu_format_bytes(args->x.format);
    const size_t vector = VECTOR_BYTES / bytes;
    plan->vector = (int)vector;
    plan->misalignment = misalignment_of(&args->x);
    const bool x_is_aligned = !plan->misalignment;
    if (backward) {
        plan->threads = threads_for(tcemu_smaller(length / vector, MOST) / 2, WARP);
        /* Plain softmax sums a new tensor of products. */
        plan->misalignment = args->logarithm ? misalignment_of(&args->gradient) : 0;
    }
    const size_t room = (SHARED_BYTES - (size_t)plan->threads / WARP * sizeof(float)) / bytes;
    if (length < room && length % vector == 0 && x_is_aligned && !plan->misalignment)
        return "cunn_SoftMax's shared-memory form, in PyTorch's SoftMax.cu";
    plan->aligns = true;
    plan->tree = backward ? TCEMU_IN_ORDER_BY_WARP : TCEMU_HALVES_BY_WARP;
    return "cunn_SoftMax, in PyTorch's SoftMax.cu";
}

tcemu_status tcemu_softmax_choose(const tcemu_card *card, const tcemu_request *request,
                                  const tcemu_softmax_args *args, tcemu_op_choice *choice,
                                  tcemu_error *error)
{
    (void)request;
    const tcemu_card_facts *facts = NULL;
    tcemu_softmax_args own;
    TCEMU_TRY(tcemu_op_card_facts(card, choice, &facts, error));
    TCEMU_TRY(tcemu_softmax_read_args(args, &own, error));
    const size_t length = own.x.shape[own.axis];
    size_t inner = 1;
    for (int axis = own.axis + 1; axis < own.x.rank; axis++)
        inner *= own.x.shape[axis];
    tcemu_softmax_plan plan = {.threads = 1, .vector = 1, .tree = TCEMU_HALVES};
    const char *kernel =
        inner > 1 ? plan_spatial(length, inner, &plan) : plan_rows(&own, length, &plan);
    tcemu_op_choose(card, &tcemu_softmax_plans, &plan, TCEMU_CONFIRMED, kernel, choice);
    return TCEMU_OK;
}

/* The power of two that is nearest in ratio to a sixteenth of the samples. */
static int threads_for_samples(size_t samples)
{
    const size_t share = tcemu_smaller(samples / 16, MOST);
    size_t threads = WARP;
    while (share * share > 2 * threads * threads)
        threads *= 2;
    return (int)threads;
}

tcemu_status tcemu_nll_loss_choose(const tcemu_card *card, const tcemu_request *request,
                                   const tcemu_nll_loss_args *args, tcemu_op_choice *choice,
                                   tcemu_error *error)
{
    (void)request;
    const tcemu_card_facts *facts = NULL;
    tcemu_nll_loss_args own;
    TCEMU_TRY(tcemu_op_card_facts(card, choice, &facts, error));
    TCEMU_TRY(tcemu_nll_loss_read_args(args, &own, error));
    const size_t *shape = own.x.shape;
    if (own.x.rank < 4) {
        const tcemu_nll_loss_plan plan = {threads_for_samples(own.x.rank == 2 ? shape[0] : 1), 1,
                                          TCEMU_HALVES};
        tcemu_op_choose(card, &tcemu_nll_loss_plans, &plan, TCEMU_CONFIRMED,
                        "nll_loss, in PyTorch's Loss.cu", choice);
        return TCEMU_OK;
    }
    const size_t blocks = tcemu_larger(tcemu_divide_up(shape[2] * shape[3], MOST) / 128, 1);
    const tcemu_nll_loss_plan plan = {MOST, (int)blocks, TCEMU_HALVES_BY_WARP};
    tcemu_op_choose(card, &tcemu_nll_loss_plans, &plan, TCEMU_CONFIRMED,
                    "nll_loss2d, in PyTorch's NLLLoss2d.cu", choice);
    /* Blocks add atomically. Two give one sum in either order. */
    choice->varies =
        !own.gradient.format && own.reduction != TCEMU_EACH_LOSS && shape[0] * blocks > 2;
    return TCEMU_OK;
}

tcemu_status tcemu_loss_choose(const tcemu_card *card, const tcemu_request *request,
                               const tcemu_loss_args *args, tcemu_op_choice *choice,
                               tcemu_error *error)
{
    (void)request;
    const tcemu_card_facts *facts = NULL;
    tcemu_loss_args own;
    TCEMU_TRY(tcemu_op_card_facts(card, choice, &facts, error));
    TCEMU_TRY(tcemu_loss_read_args(args, &own, error));
    const tcemu_loss_plan plan = {.fused = own.x.format == TCEMU_F32};
    tcemu_op_choose(card, &tcemu_loss_plans, &plan, TCEMU_CONFIRMED,
                    "PyTorch's elementwise loss kernels", choice);
    return TCEMU_OK;
}
