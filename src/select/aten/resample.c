/* PyTorch's kernels for pooling and interpolation, which differ by the count of axes and the
 * layout: AveragePool, AdaptiveAveragePooling, DilatedMaxPool, AdaptiveMaxPooling and UpSample in
 * ATen/native/cuda. Pooling over one axis is pooling over two. */
#include "base/sizes.h"
#include "ops/resample/plans.h"
#include "ops/tensor.h"
#include "select/op_choice.h"

/* At least as many as the most windows that share an input. */
static size_t overlap(const tcemu_pool_args *args)
{
    size_t windows = 1;
    for (int axis = 0; axis < args->x.rank - 2; axis++) {
        size_t inputs = args->x.shape[2 + axis], outputs = args->y.shape[2 + axis], along;
        if (args->adaptive)
            along = inputs % outputs ? tcemu_divide_up(outputs, inputs) + 1 : 1;
        else
            along =
                tcemu_divide_up((size_t)(args->kernel[axis] - 1) * (size_t)args->dilation[axis] + 1,
                                (size_t)args->stride[axis]);
        windows *= tcemu_smaller(along, outputs);
    }
    return windows;
}

static tcemu_pool_plan average_volume_gradient(const tcemu_pool_args *args)
{
    bool slides = true, overlaps = false, divides = true;
    for (int axis = 0; axis < TCEMU_RESAMPLE_AXES; axis++) {
        slides &= args->stride[axis] == 1 && args->padding[axis] == 0;
        overlaps |= args->stride[axis] < args->kernel[axis];
        divides &= args->x.shape[2 + axis] % args->y.shape[2 + axis] == 0;
    }
    if (args->adaptive && divides)
        return (tcemu_pool_plan){TCEMU_BY_AREA, .sums = TCEMU_SUMS_NARROW};
    if (args->adaptive)
        return (tcemu_pool_plan){TCEMU_BY_OUTER_AXES_FIRST, true, .sums = TCEMU_SUMS_ATOMIC};
    if (slides)
        return (tcemu_pool_plan){.division = TCEMU_BY_RECIPROCAL};
    return (tcemu_pool_plan){TCEMU_BY_AREA,
                             .sums = overlaps ? TCEMU_SUMS_ATOMIC : TCEMU_SUMS_F32_OR_COPY};
}

static tcemu_pool_plan average_plan(const tcemu_pool_args *args)
{
    if (args->x.rank == 5)
        return args->backward ? average_volume_gradient(args) : (tcemu_pool_plan){0};
    if (!args->adaptive)
        return (tcemu_pool_plan){TCEMU_BY_AREA, .narrow_divisors = args->backward,
                                 .ignores_padding = args->backward && args->channels_last};
    if (!args->backward)
        return (tcemu_pool_plan){args->channels_last ? TCEMU_BY_RECIPROCAL
                                                     : TCEMU_BY_OUTER_AXES_FIRST,
                                 .narrow_divisors = args->channels_last};
    if (args->channels_last)
        return (tcemu_pool_plan){TCEMU_BY_AXIS_RECIPROCALS, true, .sums = TCEMU_SUMS_NARROW};
    return (tcemu_pool_plan){TCEMU_BY_INNER_AXES_FIRST, true, .sums = TCEMU_SUMS_ATOMIC};
}

static tcemu_pool_plan maximum_plan(const tcemu_pool_args *args)
{
    if (args->adaptive || args->x.rank == 5) {
        bool is_plain = args->adaptive && args->x.rank == 5 && overlap(args) == 1;
        return (tcemu_pool_plan){.sums = is_plain ? TCEMU_SUMS_NARROW : TCEMU_SUMS_ATOMIC};
    }
    return (tcemu_pool_plan){.sums = args->channels_last ? TCEMU_SUMS_F32_OR_COPY : TCEMU_SUMS_F32,
                             .empty_index_is_zero = args->channels_last};
}

tcemu_status tcemu_pool_choose(const tcemu_card *card, const tcemu_request *request,
                               const tcemu_pool_args *args, tcemu_op_choice *choice,
                               tcemu_error *error)
{
    (void)request;
    const tcemu_card_facts *facts;
    tcemu_pool_args own;
    TCEMU_TRY(tcemu_op_card_facts(card, choice, &facts, error));
    TCEMU_TRY(tcemu_pool_read(args, false, &own, error));
    const tcemu_pool_plan plan = own.maximum ? maximum_plan(&own) : average_plan(&own);
    tcemu_op_choose(card, &tcemu_pool_plans, &plan, TCEMU_CONFIRMED, "PyTorch's pooling kernels",
                    choice);
    /* Two terms give one sum in either order. */
    choice->varies = own.backward && plan.sums == TCEMU_SUMS_ATOMIC && overlap(&own) > 2;
    return TCEMU_OK;
}

tcemu_status tcemu_interpolate_choose(const tcemu_card *card, const tcemu_request *request,
                                      const tcemu_interpolate_args *args, tcemu_op_choice *choice,
                                      tcemu_error *error)
{
    (void)request;
    const tcemu_card_facts *facts;
    tcemu_interpolate_args own;
    TCEMU_TRY(tcemu_op_card_facts(card, choice, &facts, error));
    TCEMU_TRY(tcemu_interpolate_read(args, false, &own, error));
    bool nearest = own.mode < TCEMU_INTERPOLATE_LINEAR, is_image = own.x.rank == 4;
    bool by_pixels = own.mode == TCEMU_INTERPOLATE_LINEAR && is_image && !own.antialias &&
                     own.channels_last && own.x.shape[1] >= 16;
    const tcemu_interpolate_plan plan = {
        .copies = nearest ? is_image : !own.antialias || own.backward,
        .keeps_equal_axes = nearest && is_image && !own.backward,
        .first_row_reversed = by_pixels && own.x.format == TCEMU_F32 && !own.backward};
    tcemu_op_choose(card, &tcemu_interpolate_plans, &plan, TCEMU_CONFIRMED,
                    "PyTorch's upsample kernels", choice);
    choice->varies = own.backward && !nearest && !tcemu_tensor_same_shape(&own.x, &own.y);
    return TCEMU_OK;
}
