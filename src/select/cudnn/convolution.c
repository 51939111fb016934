/* Which kernel PyTorch 2.11 gives a convolution (aten/src/ATen/native/Convolution.cpp). */
#include "base/sized.h"
#include "select/cudnn/convolution_kernel.h"
#include "select/op_choice.h"

#include <string.h>

enum {
    WARP = 32,
    DEPTHWISE_WARPS = 8,
    LEAST_SPLIT_DEPTH = 128,
    MOST_SPLITS = 8
};

typedef struct chooser {
    const tcemu_card *card;
    const tcemu_card_facts *facts; /* NULL unless the card is NVIDIA's. */
    tcemu_request request;
    tcemu_convolution_call call;
    tcemu_convolution_plan plan;
    tcemu_op_products products;
    tcemu_op_choice *choice;
} chooser;

static bool is_depthwise(const tcemu_convolution_args *args)
{
    return args->groups > 1 &&
           (size_t)args->groups == (args->transposed ? args->y : args->x).shape[1];
}

static bool is_dilated(const tcemu_convolution_args *args)
{
    return args->dilation[0] > 1 || args->dilation[1] > 1 || args->dilation[2] > 1;
}

static bool is_amd(const chooser *self)
{
    return strcmp(tcemu_card_model(self->card)->vendor, "AMD") == 0;
}

/* cuDNN has no bf16 before Ampere, and MIOpen has no f64. */
static bool library_runs(const chooser *self)
{
    tcemu_format format = self->call.args.x.format;
    if (format == TCEMU_BF16 && self->facts && self->facts->major < 8)
        return false;
    return !self->call.args.library_disabled && !(format == TCEMU_F64 && is_amd(self));
}

/* It takes those with their channels last, and the f16 shapes at which it is faster. */
static bool cudnn_takes_depthwise(const tcemu_convolution_call *call)
{
    const tcemu_convolution_args *args = &call->args;
    size_t images = args->x.shape[0];
    size_t channels = args->x.shape[1];
    size_t width = args->x.shape[4];
    size_t taps = args->weight.shape[4];
    int stride = args->stride[2];
    if (args->channels_last)
        return true;
    if (args->x.format != TCEMU_F16 || call->axes == 3 || channels < 32 || is_dilated(args))
        return false;
    bool one_row = args->x.shape[3] == 1;
    if (one_row && stride == 1)
        return true;
    bool square = args->weight.shape[3] == taps && (one_row || args->stride[1] == stride);
    if (!square || (taps != 1 && taps != 3 && taps != 5) || width < 7 || stride > 2)
        return false;
    if (stride == 1)
        return true;
    if (taps == 1)
        return images == 1 ? width <= 28 : images <= 16 && channels >= 128 && width == 7;
    return images == 1 || channels >= 512 || (channels >= 256 && width >= 28);
}

static bool is_pinned(const tcemu_request *request)
{
    return request->unit || request->instruction || request->acc_format || request->in_format[0] ||
           request->in_format[1] || request->bf16_alternate || request->plan || request->plan_text;
}

/* The request's plan orders the sum, whose terms go tap by tap. */
static tcemu_status take_requested_plan(chooser *self, tcemu_error *error)
{
    const tcemu_library_options switches = {sizeof switches,
                                            .allow_tf32 = self->products.uses_tf32};
    const tcemu_tensor square = {.format = self->products.format, .rank = 2, .shape = {64, 64}};
    const tcemu_matmul_args outline = {sizeof outline, .a = square, .b = square, .alpha = 1};
    tcemu_request request = self->request;
    request.role = TCEMU_ROLE_KERNEL_PART;
    request.switches = &switches;
    request.variant = 0;
    request.plausible = 0;
    tcemu_choice *resolved = NULL;
    TCEMU_TRY(tcemu_resolve(self->card, &request, &outline, &resolved, error));
    self->plan.sum = *resolved->plan;
    tcemu_choice_free(resolved);
    return TCEMU_OK;
}

static tcemu_status settle(chooser *self, tcemu_knowledge knowledge, const char *kernel,
                           tcemu_error *error)
{
    tcemu_op_choose(self->card, &tcemu_convolution_plans, &self->plan, knowledge, kernel,
                    self->choice);
    TCEMU_TRY(tcemu_op_choose_unit(self->card, &self->request, &self->products, self->choice,
                                   &self->plan.sum.inputs, error));
    if (!self->products.is_scalar && (self->request.plan || self->request.plan_text))
        TCEMU_TRY(take_requested_plan(self, error));
    tcemu_op_plan_write(&tcemu_convolution_plans, &self->plan, &self->choice->plan);
    return TCEMU_OK;
}

/* aten/src/ATen/native/cuda/DepthwiseConv2d.cu and DepthwiseConv3d.cu. */
static tcemu_status choose_depthwise(chooser *self, tcemu_error *error)
{
    const tcemu_convolution_args *args = &self->call.args;
    tcemu_convolution_plan *plan = &self->plan;
    bool solid = self->call.axes == 3;
    self->products.is_scalar = true;
    plan->chunk = 1;
    plan->skips_padding = true;
    plan->bias = solid ? TCEMU_BIAS_LAST : TCEMU_BIAS_FIRST;
    if (args->computes == TCEMU_CONVOLUTION_WEIGHT) {
        /* A warp takes an image and a thread every 32nd position. Threads are added before warps.
         */
        while (plan->chunk < DEPTHWISE_WARPS && (size_t)plan->chunk < args->x.shape[0])
            plan->chunk *= 2;
        plan->tap_grain = WARP;
        plan->sum.lanes = WARP * plan->chunk;
        plan->sum.lane_reduction = TCEMU_REDUCE_BUTTERFLY;
    }
    if (solid && args->computes != TCEMU_CONVOLUTION_FORWARD)
        return settle(self, TCEMU_GUESSED, "conv_depthwise3d's gradients are not modelled", error);
    return settle(self, args->x.format == TCEMU_F64 ? TCEMU_FROM_SOURCE : TCEMU_CONFIRMED,
                  solid ? "PyTorch's conv_depthwise3d" : "PyTorch's conv_depthwise2d", error);
}

/* One chain, where the kernel's own order is not known. */
static tcemu_status choose_chain(chooser *self, const char *why, tcemu_error *error)
{
    const tcemu_convolution_args *args = &self->call.args;
    self->products.is_scalar = is_depthwise(args);
    self->plan.chunk = args->computes == TCEMU_CONVOLUTION_WEIGHT;
    self->plan.taps_reversed = args->computes == TCEMU_CONVOLUTION_DATA;
    self->plan.skips_padding = args->computes != TCEMU_CONVOLUTION_FORWARD;
    return settle(self, TCEMU_GUESSED, why, error);
}

static tcemu_status choose_cudnn(chooser *self, tcemu_error *error)
{
    const tcemu_cudnn_kernel kernel =
        tcemu_cudnn_convolution_kernel(&self->call, self->facts->name);
    if (strcmp(kernel.instruction, "ffma") == 0)
        self->products.is_scalar = true;
    else if (strcmp(kernel.instruction, "tf32") == 0)
        self->products = (tcemu_op_products){.format = TCEMU_F32, .uses_tf32 = true};
    else if (strcmp(kernel.instruction, "matrix") != 0)
        self->products.instruction = kernel.instruction;
    /* No recording shows which of the data's kernels multiply an infinite weight by padding. */
    self->plan.skips_padding = self->call.args.computes == TCEMU_CONVOLUTION_DATA;
    TCEMU_TRY(settle(self, TCEMU_CONFIRMED, "", error));
    return tcemu_cudnn_take_kernel(&self->call, &kernel, self->choice, error);
}

/* An H100 runs some small f32 convolutions without the matrix unit, and so does not round them to
 * tf32. Variant 1 does that to a lone image, which sets it furthest from any batch. */
static bool leaves_tf32(const chooser *self, uint64_t *bits)
{
    const tcemu_request *request = &self->request;
    if (self->choice->unit->a_format != TCEMU_TF32 || request->unit || request->instruction ||
        request->in_format[0] || request->in_format[1])
        return false;
    if (request->variant == 1)
        return self->call.args.x.shape[0] == 1;
    return request->variant > 2 && tcemu_take_digit(bits, 2);
}

/* An H100's kernels take the channels one, 32, 64 or all at a time, and split deep sums. Some of
 * them keep the partial sums in the result's format, which variant 1 always does and 2 never. */
static tcemu_status vary_kernel(chooser *self, tcemu_error *error)
{
    static const int chunks[] = {0, 1, 32, 64};
    const tcemu_convolution_args *args = &self->call.args;
    const tcemu_cudnn_sums sums = tcemu_cudnn_sums_of(&self->call);
    const size_t sizes[] = {args->computes, sums.channels, sums.taps, sums.filters, sums.columns};
    uint64_t bits =
        tcemu_op_open(self->card, &self->request, sizes, TCEMU_COUNT(sizes), self->choice);
    if (!bits)
        return TCEMU_OK;
    tcemu_convolution_plan own;
    TCEMU_TRY(tcemu_op_plan_read(self->choice, &tcemu_convolution_plans, &own, error));
    if (leaves_tf32(self, &bits)) {
        self->products = (tcemu_op_products){.format = TCEMU_F32, .is_scalar = true};
        TCEMU_TRY(tcemu_op_choose_unit(self->card, NULL, &self->products, self->choice,
                                       &own.sum.inputs, error));
    }
    tcemu_convolution_plan plan = own;
    plan.sum = tcemu_plain_convolution.sum;
    plan.sum.inputs = own.sum.inputs;
    if (args->computes != TCEMU_CONVOLUTION_WEIGHT)
        plan.chunk = chunks[tcemu_take_digit(&bits, TCEMU_COUNT(chunks))];
    size_t most = tcemu_smaller(sums.channels * sums.taps / LEAST_SPLIT_DEPTH, MOST_SPLITS);
    size_t variant = self->request.variant;
    if (most > 1 && (variant <= 2 || tcemu_take_digit(&bits, 2))) {
        plan.sum.splits = 2 + tcemu_take_digit(&bits, (int)most - 1);
        plan.sum.split_grain = WARP;
        plan.sum.partials_as_output = variant == 1 || (variant > 2 && tcemu_take_digit(&bits, 2));
    }
    bool can_run = tcemu_convolution_can_run(&self->call, &plan, self->choice->unit);
    tcemu_op_plan_write(&tcemu_convolution_plans, can_run ? &plan : &own, &self->choice->plan);
    return TCEMU_OK;
}

static tcemu_status choose_library_kernel(chooser *self, bool has_library, tcemu_error *error)
{
    const tcemu_convolution_args *args = &self->call.args;
    if (!has_library) {
        self->plan.bias = args->transposed ? TCEMU_BIAS_AFTER_ROUNDING : TCEMU_BIAS_LAST;
        return choose_chain(self, "one chain, for PyTorch's unfolding and its GEMM", error);
    }
    if (!self->facts || self->facts->major != 9 || args->x.format == TCEMU_F64)
        return choose_chain(self, "one chain: the library's kernel is not recorded", error);
    if (is_pinned(&self->request))
        return choose_chain(self, "one chain of the arithmetic that was asked for", error);
    return choose_cudnn(self, error);
}

tcemu_status tcemu_convolution_choose(const tcemu_card *card, const tcemu_request *request,
                                      const tcemu_convolution_args *given, tcemu_op_choice *choice,
                                      tcemu_error *error)
{
    if (!card || !choice)
        return TCEMU_FAIL(error, TCEMU_INVALID, "the card or the choice is NULL");
    chooser self = {.card = card,
                    .facts = tcemu_card_properties(card, NULL),
                    .plan = tcemu_plain_convolution,
                    .choice = choice};
    if (request)
        TCEMU_TRY(tcemu_read_sized(&self.request, sizeof self.request, request,
                                   TCEMU_SIZE_THROUGH(tcemu_request, k_limit), "tcemu_request",
                                   error));
    self.request.size = sizeof self.request;
    TCEMU_TRY(tcemu_convolution_read(given, &self.call, error));
    const tcemu_convolution_args *args = &self.call.args;
    self.products = (tcemu_op_products){.format = args->x.format, .uses_tf32 = args->allow_tf32};

    bool library = library_runs(&self);
    if (is_depthwise(args) && !args->transposed &&
        !(library && (is_amd(&self) || cudnn_takes_depthwise(&self.call))))
        return choose_depthwise(&self, error);
    TCEMU_TRY(choose_library_kernel(&self, library, error));
    bool is_open = choice->evidence != TCEMU_RECORDED && (self.facts || is_amd(&self)) &&
                   !self.request.plan && !self.request.plan_text;
    return is_open ? vary_kernel(&self, error) : TCEMU_OK;
}
