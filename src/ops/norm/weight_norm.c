/* Weight norm and its gradients. A row's threads are added by halves, with no regard to warps. */
#include "ops/norm/arguments.h"
#include "ops/norm/block.h"
#include "ops/norm/plans.h"

#include <math.h>

enum {
    V,
    DW,
    LINES
};

typedef struct weight_norm {
    tcemu_weight_norm_plan plan;
    tcemu_weight_norm_args args;
} weight_norm;

typedef struct gradients {
    tcemu_weight_norm_plan plan;
    tcemu_weight_norm_backward_args args;
} gradients;

static float dot(const tcemu_weight_norm_plan *plan, const tcemu_lines *lines, const float *left,
                 const float *right, size_t length)
{
    const tcemu_deal deal = {(size_t)plan->threads, 1};
    tcemu_block block;
    return tcemu_sum_halves(
        tcemu_deal_products(lines, left, TCEMU_EACH(right), length, deal, &block), deal.threads);
}

static void normalise_rows(void *context, const tcemu_lines *lines, size_t first, size_t end)
{
    const weight_norm *call = context;
    const tcemu_weight_norm_args *args = &call->args;
    size_t length = args->v.shape[1];
    for (size_t row = first; row < end; row++) {
        float *v = tcemu_line_load(lines, &args->v, row, tcemu_line(lines, V));
        float norm = sqrtf(dot(&call->plan, lines, v, v, length));
        TCEMU_AFFINE(lines, v, length, v, .scale = TCEMU_ALL(tcemu_element_load(&args->g, row, 1)),
                     .factor = TCEMU_ALL(1 / norm));
        tcemu_line_store(lines, v, &args->w, row);
        tcemu_element_store(&args->norms, row, norm);
    }
}

static void differentiate_rows(void *context, const tcemu_lines *lines, size_t first, size_t end)
{
    const gradients *call = context;
    const tcemu_weight_norm_backward_args *args = &call->args;
    size_t length = args->v.shape[1];
    for (size_t row = first; row < end; row++) {
        float *v = tcemu_line_load(lines, &args->v, row, tcemu_line(lines, V));
        const float *dw = tcemu_line_load(lines, &args->dw, row, tcemu_line(lines, DW));
        float projection = dot(&call->plan, lines, dw, v, length);
        float inverse = 1 / tcemu_element_load(&args->norms, row, 1);
        TCEMU_AFFINE(lines, v, length, v, .scale = TCEMU_ALL(inverse * inverse * inverse),
                     .factor = TCEMU_ALL(-projection));
        TCEMU_AFFINE(lines, dw, length, v, .factor = TCEMU_ALL(inverse), .offset = TCEMU_EACH(v));
        TCEMU_AFFINE(lines, v, length, v, .scale = TCEMU_ALL(tcemu_element_load(&args->g, row, 1)));
        tcemu_line_store(lines, v, &args->dv, row);
        tcemu_element_store(&args->dg, row, projection * inverse);
    }
}

tcemu_status tcemu_weight_norm(const tcemu_op_choice *choice, const tcemu_weight_norm_args *args,
                               const tcemu_context *context, tcemu_error *error)
{
    weight_norm call;
    TCEMU_TRY(tcemu_op_plan_read(choice, &tcemu_weight_norm_plans, &call.plan, error));
    TCEMU_TRY(tcemu_check_power_of_two("threads", call.plan.threads, error));
    TCEMU_TRY(tcemu_weight_norm_read(args, true, &call.args, error));
    const size_t *shape = call.args.v.shape;
    const tcemu_lines_job job = {normalise_rows, shape[0], shape[1], 1, shape[1]};
    return tcemu_lines_run(&job, 1, &call, context, error);
}

tcemu_status tcemu_weight_norm_backward(const tcemu_op_choice *choice,
                                        const tcemu_weight_norm_backward_args *args,
                                        const tcemu_context *context, tcemu_error *error)
{
    gradients call;
    TCEMU_TRY(tcemu_op_plan_read(choice, &tcemu_weight_norm_backward_plans, &call.plan, error));
    TCEMU_TRY(tcemu_check_power_of_two("threads", call.plan.threads, error));
    TCEMU_TRY(tcemu_weight_norm_backward_read(args, true, &call.args, error));
    const size_t *shape = call.args.v.shape;
    const tcemu_lines_job job = {differentiate_rows, shape[0], shape[1], LINES, shape[1]};
    return tcemu_lines_run(&job, 1, &call, context, error);
}
