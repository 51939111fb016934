#include "ops/resample/grid.h"

#include "base/run.h"
#include "format/formats.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    RANK = 2 + TCEMU_RESAMPLE_AXES
};

void tcemu_add_tap(tcemu_taps *taps, size_t position, size_t index, float weight)
{
    size_t owner = taps->transposed ? index : position, tap = taps->counts[owner]++;
    taps->most = tcemu_larger(taps->most, tap + 1);
    if (taps->indices) {
        taps->indices[tap * taps->pitch + owner] = (int32_t)(taps->transposed ? position : index);
        taps->weights[tap * taps->pitch + owner] = weight;
    }
}

static void list_taps(const tcemu_grid *grid, int axis, tcemu_taps *taps)
{
    memset(taps->counts, 0, taps->pitch * sizeof *taps->counts);
    if (axis < grid->first_axis)
        tcemu_add_tap(taps, 0, 0, 1);
    else
        grid->find_taps(grid, axis - grid->first_axis, taps);
}

/* The taps are listed twice: to count them, and to keep them. */
static bool make_table(tcemu_grid *grid, int axis)
{
    tcemu_taps *taps = &grid->taps[axis];
    size_t length = grid->target.shape[2 + axis];
    *taps = (tcemu_taps){.most = 1, tcemu_lines_pitch(length), .transposed = grid->transposed};
    taps->counts = malloc(taps->pitch * sizeof *taps->counts);
    if (!taps->counts)
        return false;
    list_taps(grid, axis, taps);
    taps->weights = tcemu_lines_allocate(taps->most, length);
    taps->indices = taps->weights ? malloc(taps->most * taps->pitch * sizeof *taps->indices) : NULL;
    if (!taps->indices)
        return false;
    memset(taps->indices, -1, taps->most * taps->pitch * sizeof *taps->indices);
    list_taps(grid, axis, taps);
    return true;
}

/* The weights are floating-point arithmetic too, so they are found within a run. */
static tcemu_status make_tables(tcemu_grid *grid, const tcemu_context *context, tcemu_error *error)
{
    tcemu_run run;
    TCEMU_TRY(tcemu_run_begin(&run, context, error));
    bool made = true;
    for (int axis = 0; axis < TCEMU_RESAMPLE_AXES && made; axis++)
        made = make_table(grid, axis);
    return tcemu_run_end(&run, made ? TCEMU_OK : TCEMU_OUT_OF_MEMORY(error));
}

static void compute_rows(void *context, const tcemu_lines *lines, size_t first, size_t end)
{
    const tcemu_grid *grid = context;
    const size_t *shape = grid->target.shape;
    size_t rows = shape[2] * shape[3];
    /* Channels that lie side by side share their cache lines, so they follow one another. */
    size_t side_by_side = grid->target.strides[1] == 1 ? shape[1] : 1;
    for (size_t item = first; item < end; item++) {
        size_t outer = item / side_by_side, in_plane = outer % rows;
        size_t plane = outer / rows * side_by_side + item % side_by_side;
        tcemu_grid_row row = {plane, in_plane / shape[3], in_plane % shape[3],
                              .line = plane * rows + in_plane};
        grid->compute_row(grid, lines, &row);
    }
}

static tcemu_tensor with_all_axes(tcemu_tensor tensor)
{
    while (tensor.rank < RANK)
        tcemu_tensor_add_axis(&tensor, 2);
    return tensor;
}

tcemu_status tcemu_grid_run(tcemu_grid *grid, const tcemu_tensor *x, const tcemu_tensor *y,
                            bool backward, const tcemu_context *context, tcemu_error *error)
{
    grid->source = with_all_axes(backward ? *y : *x);
    grid->target = with_all_axes(backward ? *x : *y);
    grid->first_axis = RANK - x->rank;
    const tcemu_taps *taps = grid->taps;
    tcemu_status status = make_tables(grid, context, error);
    if (status == TCEMU_OK) {
        size_t length = tcemu_larger(grid->source.shape[4], grid->target.shape[4]);
        const tcemu_lines_job job = {compute_rows, tcemu_tensor_count(&grid->target, RANK - 1),
                                     taps[TCEMU_DEPTH].most * taps[TCEMU_HEIGHT].most * length,
                                     TCEMU_GRID_LINES, length};
        status = tcemu_lines_run(&job, 1, grid, context, error);
    }
    for (int axis = 0; axis < TCEMU_RESAMPLE_AXES; axis++) {
        free(taps[axis].indices);
        free(taps[axis].weights);
        free(taps[axis].counts);
    }
    return status;
}

bool tcemu_next_source_row(const tcemu_grid *grid, tcemu_grid_row *row)
{
    const tcemu_taps *depth = &grid->taps[TCEMU_DEPTH], *height = &grid->taps[TCEMU_HEIGHT];
    size_t across = height->counts[row->y];
    if (row->taken == depth->counts[row->z] * across)
        return false;
    if (row->taken++ && ++row->source.y_tap == across) {
        row->source.y_tap = 0;
        row->source.z_tap++;
    }
    size_t z_at = row->source.z_tap * depth->pitch + row->z;
    size_t y_at = row->source.y_tap * height->pitch + row->y;
    const size_t *shape = grid->source.shape;
    row->source.z = (size_t)depth->indices[z_at];
    row->source.y = (size_t)height->indices[y_at];
    row->source.line = (row->plane * shape[2] + row->source.z) * shape[3] + row->source.y;
    row->source.z_weight = depth->weights[z_at];
    row->source.y_weight = height->weights[y_at];
    return true;
}

float *tcemu_load_source_row(const tcemu_grid *grid, const tcemu_lines *lines,
                             const tcemu_grid_row *row)
{
    return tcemu_line_load(lines, &grid->source, row->source.line,
                           tcemu_line(lines, TCEMU_SOURCE_LINE));
}

float *tcemu_target_line(const tcemu_grid *grid, const tcemu_lines *lines, size_t line, float value)
{
    return tcemu_line_fill(tcemu_line(lines, line), grid->target.shape[4], value);
}

void tcemu_add_width_tap(const tcemu_grid *grid, const tcemu_lines *lines, size_t tap,
                         const float *source, tcemu_term weights, float *sums)
{
    lines->kernel->add_gathered(source, tcemu_width_indices(grid, tap), weights,
                                grid->target.shape[4], sums);
}

static void narrow(const tcemu_grid *grid, const tcemu_lines *lines, tcemu_gradient_sums rule,
                   float *values)
{
    size_t count = grid->target.shape[4];
    tcemu_line_round(lines, values, count, grid->target.format);
    if (rule == TCEMU_SUMS_ATOMIC && grid->target.format == TCEMU_F32) {
        for (size_t i = 0; i < count; i++)
            values[i] = fabsf(values[i]) < FLT_MIN ? copysignf(0, values[i]) : values[i];
    }
}

void tcemu_add_narrow_tap(const tcemu_grid *grid, const tcemu_lines *lines, size_t tap,
                          const float *source, tcemu_term weights, tcemu_gradient_sums rule,
                          float *sums)
{
    float *terms = tcemu_target_line(grid, lines, TCEMU_TERM_LINE, -0.0F);
    tcemu_add_width_tap(grid, lines, tap, source, weights, terms);
    narrow(grid, lines, rule, terms);
    TCEMU_AFFINE(lines, terms, grid->target.shape[4], sums, .offset = TCEMU_EACH(sums));
    narrow(grid, lines, rule, sums);
}

void tcemu_copy_element(const tcemu_grid *grid, const char *source_line, size_t from,
                        char *target_line, size_t to)
{
    ptrdiff_t read = (ptrdiff_t)from * grid->source.strides[4];
    ptrdiff_t written = (ptrdiff_t)to * grid->target.strides[4];
    if (tcemu_format_bytes(grid->target.format) == 4)
        memcpy(target_line + 4 * written, source_line + 4 * read, 4);
    else
        memcpy(target_line + 2 * written, source_line + 2 * read, 2);
}
