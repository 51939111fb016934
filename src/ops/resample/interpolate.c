/* Interpolation and its gradients. Rows are interpolated first, then columns, then the depth. */
#include "ops/resample/filters.h"

typedef struct interpolation {
    tcemu_interpolate_plan plan;
    tcemu_interpolate_args args;
    bool copies;
} interpolation;

static void find_taps(const tcemu_grid *grid, int axis, tcemu_taps *taps)
{
    const interpolation *call = grid->call;
    const tcemu_interpolate_args *args = &call->args;
    size_t length = args->x.shape[2 + axis];
    bool kept = call->plan.keeps_equal_axes && args->mode < TCEMU_INTERPOLATE_LINEAR &&
                length == args->y.shape[2 + axis];
    if (call->copies || kept) {
        for (size_t i = 0; i < length; i++)
            tcemu_add_tap(taps, i, i, 1);
    } else {
        tcemu_interpolation_taps(args, axis, taps);
    }
}

static void copy_row(const tcemu_grid *grid, const tcemu_lines *lines, tcemu_grid_row *row)
{
    (void)lines;
    tcemu_next_source_row(grid, row);
    const char *source = tcemu_tensor_slice(&grid->source, 4, row->source.line);
    char *target = tcemu_tensor_slice(&grid->target, 4, row->line);
    const int32_t *indices = tcemu_width_indices(grid, 0);
    for (size_t x = 0; x < grid->target.shape[4]; x++)
        tcemu_copy_element(grid, source, (size_t)indices[x], target, x);
}

static void nearest_gradient_row(const tcemu_grid *grid, const tcemu_lines *lines,
                                 tcemu_grid_row *row)
{
    float *sums = tcemu_target_line(grid, lines, TCEMU_SUM_LINE, 0);
    while (tcemu_next_source_row(grid, row)) {
        const float *dy = tcemu_load_source_row(grid, lines, row);
        for (size_t tap = 0; tap < grid->taps[TCEMU_WIDTH].most; tap++)
            tcemu_add_width_tap(grid, lines, tap, dy, TCEMU_ALL(1), sums);
    }
    tcemu_line_store(lines, sums, &grid->target, row->line);
}

static float *along_width(const tcemu_grid *grid, const tcemu_lines *lines,
                          const tcemu_grid_row *row)
{
    const interpolation *call = grid->call;
    size_t taps = grid->taps[TCEMU_WIDTH].most;
    /* The first row is the second tap. */
    bool reversed = call->plan.first_row_reversed && row->source.y_tap == 1;
    const float *x = tcemu_load_source_row(grid, lines, row);
    float *sums = tcemu_target_line(grid, lines, TCEMU_TERM_LINE, -0.0F);
    for (size_t i = 0; i < taps; i++) {
        size_t tap = reversed ? taps - 1 - i : i;
        tcemu_add_width_tap(grid, lines, tap, x, TCEMU_EACH(tcemu_width_weights(grid, tap)), sums);
    }
    if (call->args.antialias)
        tcemu_line_round(lines, sums, grid->target.shape[4], grid->target.format);
    return sums;
}

static void smooth_row(const tcemu_grid *grid, const tcemu_lines *lines, tcemu_grid_row *row)
{
    size_t count = grid->target.shape[4], rows = grid->taps[TCEMU_HEIGHT].counts[row->y];
    float *sums = tcemu_target_line(grid, lines, TCEMU_SUM_LINE, -0.0F);
    float *plane = tcemu_line(lines, TCEMU_WEIGHT_LINE);
    while (tcemu_next_source_row(grid, row)) {
        TCEMU_AFFINE(lines, along_width(grid, lines, row), count, plane,
                     .factor = TCEMU_ALL(row->source.y_weight),
                     .offset = TCEMU_EACH(row->source.y_tap ? plane : NULL));
        if (row->source.y_tap + 1 == rows)
            TCEMU_AFFINE(lines, plane, count, sums, .factor = TCEMU_ALL(row->source.z_weight),
                         .offset = TCEMU_EACH(sums));
    }
    tcemu_line_store(lines, sums, &grid->target, row->line);
}

/* The card adds these terms atomically, in any order. Here the outputs ascend. */
static void smooth_gradient_row(const tcemu_grid *grid, const tcemu_lines *lines,
                                tcemu_grid_row *row)
{
    const tcemu_interpolate_args *args = &((const interpolation *)grid->call)->args;
    size_t count = grid->target.shape[4];
    bool weighs_rows_first = args->mode == TCEMU_INTERPOLATE_CUBIC && !args->antialias;
    float *sums = tcemu_target_line(grid, lines, TCEMU_SUM_LINE, 0);
    float *weights = tcemu_line(lines, TCEMU_WEIGHT_LINE);
    while (tcemu_next_source_row(grid, row)) {
        float *dy = tcemu_load_source_row(grid, lines, row);
        float outer = row->source.z_weight * row->source.y_weight;
        if (weighs_rows_first)
            TCEMU_AFFINE(lines, dy, grid->source.shape[4], dy, .scale = TCEMU_ALL(outer));
        for (size_t tap = 0; tap < grid->taps[TCEMU_WIDTH].most; tap++) {
            TCEMU_AFFINE(lines, tcemu_width_weights(grid, tap), count, weights,
                         .scale = TCEMU_ALL(weighs_rows_first ? 1 : outer));
            if (args->antialias)
                tcemu_line_round(lines, weights, count, grid->target.format);
            tcemu_add_narrow_tap(grid, lines, tap, dy, TCEMU_EACH(weights), TCEMU_SUMS_ATOMIC,
                                 sums);
        }
    }
    tcemu_line_store(lines, sums, &grid->target, row->line);
}

tcemu_status tcemu_interpolate(const tcemu_op_choice *choice, const tcemu_interpolate_args *args,
                               const tcemu_context *context, tcemu_error *error)
{
    interpolation call;
    TCEMU_TRY(tcemu_op_plan_read(choice, &tcemu_interpolate_plans, &call.plan, error));
    TCEMU_TRY(tcemu_interpolate_read(args, true, &call.args, error));
    args = &call.args;
    call.copies = call.plan.copies && tcemu_tensor_same_shape(&args->x, &args->y);
    bool nearest = args->mode < TCEMU_INTERPOLATE_LINEAR;
    tcemu_grid grid = {
        .find_taps = find_taps, .transposed = args->backward && !nearest, .call = &call};
    if (call.copies || (nearest && !args->backward))
        grid.compute_row = copy_row;
    else if (args->backward)
        grid.compute_row = nearest ? nearest_gradient_row : smooth_gradient_row;
    else
        grid.compute_row = smooth_row;
    return tcemu_grid_run(&grid, &args->x, &args->y, args->backward, context, error);
}
