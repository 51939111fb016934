/* Group norm. One block of the card takes a group, and its statistics are rounded to x's format. */
#include "math/functions.h"
#include "ops/norm/arguments.h"
#include "ops/norm/block.h"
#include "ops/norm/plans.h"

typedef struct group_norm {
    tcemu_group_norm_plan plan;
    tcemu_group_norm_args args;
    size_t members; /* The channels in a group. */
} group_norm;

static void normalise_channel(const group_norm *call, const tcemu_lines *lines, size_t channel,
                              float mean, float rstd, float *x)
{
    const tcemu_group_norm_args *args = &call->args;
    size_t length = args->x.shape[2];
    float weight = tcemu_element_load(&args->weight, channel, 1);
    float bias = tcemu_element_load(&args->bias, channel, call->plan.folded ? 0.0F : -0.0F);
    if (call->plan.folded)
        TCEMU_AFFINE(lines, x, length, x, .factor = TCEMU_ALL(rstd * weight),
                     .offset = TCEMU_ALL(bias - rstd * weight * mean));
    else if (args->weight.format)
        TCEMU_AFFINE(lines, x, length, x, .shift = TCEMU_ALL(mean), .scale = TCEMU_ALL(rstd),
                     .factor = TCEMU_ALL(weight), .offset = TCEMU_ALL(bias));
    else
        TCEMU_AFFINE(lines, x, length, x, .shift = TCEMU_ALL(mean), .factor = TCEMU_ALL(rstd),
                     .offset = TCEMU_ALL(bias));
}

static void normalise_groups(void *context, const tcemu_lines *lines, size_t first, size_t end)
{
    const group_norm *call = context;
    const tcemu_group_norm_args *args = &call->args;
    size_t length = args->x.shape[2], threads = (size_t)call->plan.threads;
    tcemu_format format = args->x.format;
    float *x = tcemu_line(lines, 0), eps = tcemu_round_float((float)args->eps, format);

    for (size_t group = first; group < end; group++) {
        size_t line = group * call->members;
        for (size_t i = 0; i < call->members; i++)
            tcemu_line_load(lines, &args->x, line + i, x + i * length);
        tcemu_block block;
        tcemu_moments moments = tcemu_no_moments(&block, threads);
        lines->kernel->add_moments(x, call->members * length, (tcemu_deal){threads, 1},
                                   TCEMU_UPDATE_QUOTIENT, moments);
        tcemu_merge_warps(lines, moments, threads, TCEMU_MERGE_STEP);
        float mean = tcemu_round_float(*moments.mean, format);
        float rstd =
            tcemu_round_float(tcemu_rsqrtf(*moments.squares / *moments.count + eps), format);
        tcemu_element_store(&args->mean, group, mean);
        tcemu_element_store(&args->rstd, group, rstd);
        for (size_t i = 0; i < call->members; i++) {
            normalise_channel(call, lines, (line + i) % args->x.shape[1], mean, rstd,
                              x + i * length);
            tcemu_line_store(lines, x + i * length, &args->y, line + i);
        }
    }
}

tcemu_status tcemu_group_norm(const tcemu_op_choice *choice, const tcemu_group_norm_args *args,
                              const tcemu_context *context, tcemu_error *error)
{
    group_norm call;
    TCEMU_TRY(tcemu_op_plan_read(choice, &tcemu_group_norm_plans, &call.plan, error));
    TCEMU_TRY(tcemu_check_power_of_two("threads", call.plan.threads, error));
    TCEMU_TRY(tcemu_group_norm_read(args, true, &call.args, error));
    const size_t *shape = call.args.x.shape;
    call.members = shape[1] / call.args.groups;
    size_t length = call.members * shape[2];
    const tcemu_lines_job job = {normalise_groups, shape[0] * call.args.groups, length, 1, length};
    return tcemu_lines_run(&job, 1, &call, context, error);
}
