/* Average and maximum pooling, and their gradients. Windows are read in row-major order. */
#include "format/formats.h"
#include "ops/resample/grid.h"

#include <math.h>
#include <stdlib.h>

typedef struct pool {
    tcemu_pool_plan plan;
    tcemu_pool_args args;
    /* For each of the grid's axes and each position of y, what its window adds to a divisor. */
    float *extents[TCEMU_RESAMPLE_AXES];
} pool;

typedef struct window {
    int64_t first, end; /* With the padding. */
    int64_t step;
} window;

static window window_at(const tcemu_pool_args *args, int axis, size_t position)
{
    if (axis < 0)
        return (window){0, 1, 1};
    int64_t inputs = (int64_t)args->x.shape[2 + axis], outputs = (int64_t)args->y.shape[2 + axis];
    int64_t at = (int64_t)position, step = args->dilation[axis];
    if (args->adaptive)
        return (window){at * inputs / outputs, ((at + 1) * inputs + outputs - 1) / outputs, 1};
    int64_t first = at * args->stride[axis] - args->padding[axis];
    int64_t end = first + (args->kernel[axis] - 1) * step + 1, limit = inputs + args->padding[axis];
    return (window){first, end < limit ? end : limit, step};
}

static int64_t first_inside(window of)
{
    return of.first >= 0 ? of.first : (of.first % of.step + of.step) % of.step;
}

static float rounded(const pool *call, float value)
{
    return call->plan.narrow_divisors ? tcemu_round_float(value, call->args.x.format) : value;
}

static void find_taps(const tcemu_grid *grid, int axis, tcemu_taps *taps)
{
    const pool *call = grid->call;
    const tcemu_pool_args *args = &call->args;
    int64_t inputs = (int64_t)args->x.shape[2 + axis];
    for (size_t position = 0; position < args->y.shape[2 + axis]; position++) {
        window of = window_at(args, axis, position);
        int64_t first = first_inside(of), end = of.end < inputs ? of.end : inputs;
        float extent = (float)(args->counts_padding ? of.end - of.first : end - first);
        call->extents[grid->first_axis + axis][position] = extent;
        if (args->backward && call->plan.ignores_padding && !args->adaptive) {
            first = of.first + args->padding[axis];
            end = first + args->kernel[axis] < inputs ? first + args->kernel[axis] : inputs;
        } else if (args->backward) {
            /* A maximum's gradient looks at every window that spans an input. */
            first = of.first > 0 ? of.first : 0;
            of.step = 1;
        }
        float weight = rounded(call, 1 / rounded(call, extent));
        for (int64_t index = first; index < end; index += of.step)
            tcemu_add_tap(taps, position, (size_t)index, weight);
    }
}

static void narrow_line(const pool *call, const tcemu_lines *lines, float *values, size_t count)
{
    if (call->plan.narrow_divisors)
        tcemu_line_round(lines, values, count, call->args.x.format);
}

/* Divides `count` values by the windows of a row of y: by each one's own, or all by the first. */
static void divide(const pool *call, const tcemu_lines *lines, size_t z, size_t y, bool by_first,
                   float *values, size_t count)
{
    tcemu_pool_division division = call->plan.division;
    const float outer[] = {call->extents[TCEMU_DEPTH][z], call->extents[TCEMU_HEIGHT][y]};
    bool by_axes = division == TCEMU_BY_OUTER_AXES_FIRST || division == TCEMU_BY_INNER_AXES_FIRST;
    float *divisors = tcemu_line(lines, TCEMU_WEIGHT_LINE);
    size_t windows = by_first ? 1 : count;
    TCEMU_AFFINE(lines, call->extents[TCEMU_WIDTH], windows, divisors,
                 .scale = TCEMU_ALL(by_axes ? 1 : outer[0] * outer[1]));
    if (call->args.divisor)
        tcemu_line_fill(divisors, windows, (float)call->args.divisor);
    narrow_line(call, lines, divisors, windows);

    if (division == TCEMU_BY_RECIPROCAL) {
        float *reciprocals = tcemu_line_fill(tcemu_line(lines, TCEMU_TERM_LINE), windows, 1);
        lines->kernel->divide(reciprocals, windows, TCEMU_EACH(divisors));
        narrow_line(call, lines, reciprocals, windows);
        TCEMU_AFFINE(lines, values, count, values, .scale = {reciprocals, by_first});
        return;
    }
    const tcemu_term steps[] = {TCEMU_ALL(rounded(call, outer[0])),
                                TCEMU_ALL(rounded(call, outer[1])),
                                {divisors, by_first}};
    for (size_t i = by_axes && !call->args.divisor ? 0 : 2; i < TCEMU_COUNT(steps); i++) {
        bool reversed = division == TCEMU_BY_INNER_AXES_FIRST && !call->args.divisor;
        lines->kernel->divide(values, count, steps[reversed ? 2 - i : i]);
        narrow_line(call, lines, values, count);
    }
}

static void average_row(const tcemu_grid *grid, const tcemu_lines *lines, tcemu_grid_row *row)
{
    float *sums = tcemu_target_line(grid, lines, TCEMU_SUM_LINE, 0);
    while (tcemu_next_source_row(grid, row)) {
        const float *x = tcemu_load_source_row(grid, lines, row);
        for (size_t tap = 0; tap < grid->taps[TCEMU_WIDTH].most; tap++)
            tcemu_add_width_tap(grid, lines, tap, x, TCEMU_ALL(1), sums);
    }
    divide(grid->call, lines, row->z, row->y, false, sums, grid->target.shape[4]);
    tcemu_line_store(lines, sums, &grid->target, row->line);
}

static bool is_copied(const tcemu_grid *grid, const tcemu_grid_row *row, size_t x)
{
    const tcemu_taps *taps = grid->taps;
    return ((const pool *)grid->call)->plan.sums == TCEMU_SUMS_F32_OR_COPY &&
           taps[TCEMU_DEPTH].counts[row->z] * taps[TCEMU_HEIGHT].counts[row->y] *
                   taps[TCEMU_WIDTH].counts[x] ==
               1;
}

static void average_gradient_row(const tcemu_grid *grid, const tcemu_lines *lines,
                                 tcemu_grid_row *row)
{
    const pool *call = grid->call;
    size_t outputs = grid->source.shape[4], inputs = grid->target.shape[4];
    tcemu_pool_division division = call->plan.division;
    bool weighs = division == TCEMU_BY_AXIS_RECIPROCALS;
    /* An f32 kernel's own sum fuses with its product. */
    bool rounds = call->plan.sums == TCEMU_SUMS_ATOMIC ||
                  (call->plan.sums == TCEMU_SUMS_NARROW && grid->target.format != TCEMU_F32);
    float *sums = tcemu_line(lines, TCEMU_SUM_LINE),
          *weights = tcemu_line(lines, TCEMU_WEIGHT_LINE);
    for (size_t x = 0; x < inputs; x++)
        sums[x] = is_copied(grid, row, x) ? -0.0F : 0.0F;

    while (tcemu_next_source_row(grid, row)) {
        float *dy = tcemu_load_source_row(grid, lines, row);
        if (!weighs && division != TCEMU_BY_RECIPROCAL)
            divide(call, lines, row->source.z, row->source.y, false, dy, outputs);
        for (size_t tap = 0; tap < grid->taps[TCEMU_WIDTH].most; tap++) {
            if (weighs) {
                TCEMU_AFFINE(lines, tcemu_width_weights(grid, tap), inputs, weights,
                             .scale = TCEMU_ALL(row->source.z_weight * row->source.y_weight));
                narrow_line(call, lines, weights, inputs);
            }
            const tcemu_term term = TCEMU_EACH(weighs ? weights : NULL);
            if (rounds)
                tcemu_add_narrow_tap(grid, lines, tap, dy, term, call->plan.sums, sums);
            else
                tcemu_add_width_tap(grid, lines, tap, dy, term, sums);
        }
    }
    if (division == TCEMU_BY_RECIPROCAL)
        divide(call, lines, 0, 0, true, sums, inputs);
    tcemu_line_store(lines, sums, &grid->target, row->line);
}

/* The indices lie as y does. */
static int64_t *indices_of(const pool *call, const tcemu_tensor *y, size_t line)
{
    ptrdiff_t offset = tcemu_tensor_slice(y, 4, line) - (char *)y->data;
    return call->args.indices + offset / (ptrdiff_t)tcemu_format_bytes(y->format);
}

static int64_t empty_index(const tcemu_grid *grid, const tcemu_grid_row *row, size_t x)
{
    const pool *call = grid->call;
    const size_t position[] = {row->z, row->y, x};
    int64_t index = 0;
    for (int axis = 0; axis < TCEMU_RESAMPLE_AXES && !call->plan.empty_index_is_zero; axis++)
        index = index * (int64_t)grid->source.shape[2 + axis] +
                first_inside(window_at(&call->args, axis - grid->first_axis, position[axis]));
    return index;
}

static void maximum_row(const tcemu_grid *grid, const tcemu_lines *lines, tcemu_grid_row *row)
{
    const pool *call = grid->call;
    const size_t *shape = grid->source.shape;
    size_t count = grid->target.shape[4], first_line = row->plane * shape[2] * shape[3];
    const tcemu_maxima maxima = {tcemu_target_line(grid, lines, TCEMU_SUM_LINE, -INFINITY),
                                 (int32_t *)(void *)tcemu_line(lines, TCEMU_TERM_LINE)};
    while (tcemu_next_source_row(grid, row)) {
        const float *x = tcemu_load_source_row(grid, lines, row);
        int32_t base = (int32_t)((row->source.line - first_line) * shape[4]);
        for (size_t tap = 0; tap < grid->taps[TCEMU_WIDTH].most; tap++)
            lines->kernel->take_larger(x, tcemu_width_indices(grid, tap), base, count, maxima);
    }
    tcemu_line_store(lines, maxima.values, &grid->target, row->line);

    int64_t *indices = call->args.indices ? indices_of(call, &grid->target, row->line) : NULL;
    for (size_t x = 0; x < count; x++) {
        size_t place = (size_t)maxima.places[x];
        if (isnan(maxima.values[x])) /* It keeps its bits. */
            tcemu_copy_element(
                grid, tcemu_tensor_slice(&grid->source, 4, first_line + place / shape[4]),
                place % shape[4], tcemu_tensor_slice(&grid->target, 4, row->line), x);
        if (indices)
            indices[(ptrdiff_t)x * grid->target.strides[4]] =
                maxima.values[x] == -INFINITY ? empty_index(grid, row, x) : (int64_t)place;
    }
}

static float narrow_sum(float sum, float term, tcemu_format format, bool flushes)
{
    if (flushes && format == TCEMU_F32) {
        sum += fpclassify(term) == FP_SUBNORMAL ? 0 : term;
        return fpclassify(sum) == FP_SUBNORMAL ? copysignf(0, sum) : sum;
    }
    return tcemu_round_float(sum + term, format);
}

static void maximum_gradient_row(const tcemu_grid *grid, const tcemu_lines *lines,
                                 tcemu_grid_row *row)
{
    const pool *call = grid->call;
    const size_t *shape = grid->target.shape;
    const int32_t *first_window = tcemu_width_indices(grid, 0);
    uint64_t base = (row->z * shape[3] + row->y) * shape[4];
    tcemu_gradient_sums rule = call->plan.sums;
    float *sums = tcemu_target_line(grid, lines, TCEMU_SUM_LINE, 0);
    while (tcemu_next_source_row(grid, row)) {
        const float *dy = tcemu_load_source_row(grid, lines, row);
        const int64_t *indices = indices_of(call, &grid->source, row->source.line);
        for (size_t i = 0; i < grid->source.shape[4]; i++) {
            uint64_t x = (uint64_t)indices[(ptrdiff_t)i * grid->source.strides[4]] - base;
            if (x >= shape[4] || i - (size_t)first_window[x] >= grid->taps[TCEMU_WIDTH].counts[x])
                continue;
            if (rule >= TCEMU_SUMS_NARROW)
                sums[x] =
                    narrow_sum(sums[x], dy[i], grid->target.format, rule == TCEMU_SUMS_ATOMIC);
            else
                sums[x] = is_copied(grid, row, x) ? dy[i] : sums[x] + dy[i];
        }
    }
    tcemu_line_store(lines, sums, &grid->target, row->line);
}

tcemu_status tcemu_pool(const tcemu_op_choice *choice, const tcemu_pool_args *args,
                        const tcemu_context *context, tcemu_error *error)
{
    pool call;
    TCEMU_TRY(tcemu_op_plan_read(choice, &tcemu_pool_plans, &call.plan, error));
    TCEMU_TRY(tcemu_pool_read(args, true, &call.args, error));
    args = &call.args;
    size_t longest = 0;
    for (int axis = 2; axis < args->y.rank; axis++)
        longest = tcemu_larger(longest, args->y.shape[axis]);
    float *extents = tcemu_lines_allocate(TCEMU_RESAMPLE_AXES, longest);
    if (!extents)
        return TCEMU_OUT_OF_MEMORY(error);
    for (size_t axis = 0; axis < TCEMU_RESAMPLE_AXES; axis++)
        call.extents[axis] = tcemu_line_fill(extents + axis * tcemu_lines_pitch(longest), 1, 1);

    tcemu_grid grid = {.find_taps = find_taps, .transposed = args->backward, .call = &call};
    if (args->maximum)
        grid.compute_row = args->backward ? maximum_gradient_row : maximum_row;
    else
        grid.compute_row = args->backward ? average_gradient_row : average_row;
    tcemu_status status = tcemu_grid_run(&grid, &args->x, &args->y, args->backward, context, error);
    free(extents);
    return status;
}
