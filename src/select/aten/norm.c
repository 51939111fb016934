/* PyTorch's launches of layer, group and weight norm: layer_norm_kernel.cu, group_norm_kernel.cu
 * and WeightNorm.cu. */
#include "base/sizes.h"
#include "format/formats.h"
#include "ops/norm/arguments.h"
#include "ops/norm/plans.h"
#include "select/op_choice.h"

enum {
    WARP = 32,
    FULL_BLOCK = 512,
    VECTOR = 4
};

/* PyTorch's kernels take their parameters and results in the format of their input. */
static tcemu_knowledge if_alike(const tcemu_tensor *x, const tcemu_tensor *const *others)
{
    for (; *others; others++) {
        if ((*others)->format && (*others)->format != x->format)
            return TCEMU_GUESSED;
    }
    return TCEMU_CONFIRMED;
}

#define IF_ALIKE(x, ...) if_alike(x, (const tcemu_tensor *[]){__VA_ARGS__, NULL})

static bool holds_vectors(const tcemu_tensor *tensor)
{
    return !tensor->format ||
           (uintptr_t)tensor->data % (VECTOR * tcemu_format_bytes(tensor->format)) == 0;
}

tcemu_status tcemu_layer_norm_choose(const tcemu_card *card, const tcemu_request *request,
                                     const tcemu_layer_norm_args *args, tcemu_op_choice *choice,
                                     tcemu_error *error)
{
    (void)request;
    const tcemu_card_facts *facts;
    tcemu_layer_norm_args own;
    TCEMU_TRY(tcemu_op_card_facts(card, choice, &facts, error));
    TCEMU_TRY(tcemu_layer_norm_read(args, false, &own, error));
    size_t length = own.x.shape[1];
    /* The vectorised kernel counts in f32. */
    bool vectorized = length % VECTOR == 0 && length <= 1 << 24 && holds_vectors(&own.x) &&
                      holds_vectors(&own.y) && holds_vectors(&own.weight) &&
                      holds_vectors(&own.bias);
    const tcemu_layer_norm_plan plan = {vectorized ? 128 : FULL_BLOCK, vectorized ? VECTOR : 1,
                                        vectorized};
    tcemu_op_choose(card, &tcemu_layer_norm_plans, &plan,
                    IF_ALIKE(&own.x, &own.y, &own.weight, &own.bias),
                    vectorized ? "PyTorch's vectorized_layer_norm_kernel"
                               : "PyTorch's RowwiseMomentsCUDAKernel",
                    choice);
    return TCEMU_OK;
}

tcemu_status tcemu_layer_norm_backward_choose(const tcemu_card *card, const tcemu_request *request,
                                              const tcemu_layer_norm_backward_args *args,
                                              tcemu_op_choice *choice, tcemu_error *error)
{
    (void)request;
    const tcemu_card_facts *facts;
    tcemu_layer_norm_backward_args own;
    TCEMU_TRY(tcemu_op_card_facts(card, choice, &facts, error));
    TCEMU_TRY(tcemu_layer_norm_backward_read(args, false, &own, error));
    size_t rows = own.x.shape[0], length = own.x.shape[1];
    tcemu_layer_norm_backward_plan plan = {128, VECTOR, .row_blocks = 1, .rows_per_thread = 8};
    plan.row_threads = rows < 64 ? 1 : rows < 128 ? 8 : rows < 256 ? 16 : 32;
    if (rows > 65536 && length && length / WARP < (size_t)facts->multiprocessors / 2) {
        plan.row_threads = 1;
        plan.rows_per_thread = 32;
        plan.row_blocks =
            (int)tcemu_smaller(32768 / tcemu_divide_up(length, WARP), tcemu_divide_up(rows, 32));
    }
    tcemu_op_choose(
        card, &tcemu_layer_norm_backward_plans, &plan,
        IF_ALIKE(&own.x, &own.dy, &own.weight, &own.dx, &own.dweight, &own.dbias),
        "PyTorch's layer_norm_grad_input_kernel and GammaBetaBackwardCUDAKernelTemplate", choice);
    return TCEMU_OK;
}

static int warp_or_block(size_t elements)
{
    return elements < FULL_BLOCK ? WARP : FULL_BLOCK;
}

tcemu_status tcemu_group_norm_choose(const tcemu_card *card, const tcemu_request *request,
                                     const tcemu_group_norm_args *args, tcemu_op_choice *choice,
                                     tcemu_error *error)
{
    (void)request;
    const tcemu_card_facts *facts;
    tcemu_group_norm_args own;
    TCEMU_TRY(tcemu_op_card_facts(card, choice, &facts, error));
    TCEMU_TRY(tcemu_group_norm_read(args, false, &own, error));
    size_t length = own.x.shape[2];
    const tcemu_group_norm_plan plan = {warp_or_block(own.x.shape[1] / own.groups * length),
                                        length != 1 && (own.weight.format || own.bias.format)};
    tcemu_op_choose(card, &tcemu_group_norm_plans, &plan,
                    IF_ALIKE(&own.x, &own.y, &own.weight, &own.bias),
                    "PyTorch's GroupNormKernelImpl", choice);
    return TCEMU_OK;
}

tcemu_status tcemu_group_norm_backward_choose(const tcemu_card *card, const tcemu_request *request,
                                              const tcemu_group_norm_backward_args *args,
                                              tcemu_op_choice *choice, tcemu_error *error)
{
    (void)request;
    const tcemu_card_facts *facts;
    tcemu_group_norm_backward_args own;
    TCEMU_TRY(tcemu_op_card_facts(card, choice, &facts, error));
    TCEMU_TRY(tcemu_group_norm_backward_read(args, false, &own, error));
    const size_t *shape = own.x.shape;
    const tcemu_group_norm_backward_plan plan = {warp_or_block(shape[2]),
                                                 warp_or_block(shape[1] / own.groups),
                                                 shape[0] <= 128 ? 1 : WARP, shape[2] == 1};
    tcemu_op_choose(card, &tcemu_group_norm_backward_plans, &plan,
                    IF_ALIKE(&own.x, &own.dy, &own.weight, &own.mean, &own.rstd, &own.dx,
                             &own.dweight, &own.dbias),
                    "PyTorch's GroupNormBackwardKernelImpl", choice);
    return TCEMU_OK;
}

static tcemu_weight_norm_plan weight_norm_plan(bool last_axis)
{
    return (tcemu_weight_norm_plan){last_axis ? 64 : 256};
}

tcemu_status tcemu_weight_norm_choose(const tcemu_card *card, const tcemu_request *request,
                                      const tcemu_weight_norm_args *args, tcemu_op_choice *choice,
                                      tcemu_error *error)
{
    (void)request;
    const tcemu_card_facts *facts;
    tcemu_weight_norm_args own;
    TCEMU_TRY(tcemu_op_card_facts(card, choice, &facts, error));
    TCEMU_TRY(tcemu_weight_norm_read(args, false, &own, error));
    const tcemu_weight_norm_plan plan = weight_norm_plan(own.last_axis);
    tcemu_op_choose(card, &tcemu_weight_norm_plans, &plan, IF_ALIKE(&own.v, &own.g, &own.w),
                    "PyTorch's weight_norm_fwd kernels", choice);
    return TCEMU_OK;
}

tcemu_status tcemu_weight_norm_backward_choose(const tcemu_card *card, const tcemu_request *request,
                                               const tcemu_weight_norm_backward_args *args,
                                               tcemu_op_choice *choice, tcemu_error *error)
{
    (void)request;
    const tcemu_card_facts *facts;
    tcemu_weight_norm_backward_args own;
    TCEMU_TRY(tcemu_op_card_facts(card, choice, &facts, error));
    TCEMU_TRY(tcemu_weight_norm_backward_read(args, false, &own, error));
    const tcemu_weight_norm_plan plan = weight_norm_plan(own.last_axis);
    tcemu_op_choose(card, &tcemu_weight_norm_backward_plans, &plan,
                    IF_ALIKE(&own.v, &own.dw, &own.g, &own.dg, &own.dv),
                    "PyTorch's weight_norm_bwd kernels", choice);
    return TCEMU_OK;
}
