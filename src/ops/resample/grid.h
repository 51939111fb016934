/* Pooling, interpolation and their gradients all compute each element of a target from a box of a
 * source's. Along each axis, a table lists the box's taps: their indices and weights, in order. */
#ifndef TCEMU_OPS_RESAMPLE_GRID_H
#define TCEMU_OPS_RESAMPLE_GRID_H

#include "ops/lines/lines.h"
#include "ops/resample/plans.h"

/* Tensors with fewer axes get leading ones of length 1. */
enum {
    TCEMU_DEPTH,
    TCEMU_HEIGHT,
    TCEMU_WIDTH
};

/* Line k holds tap k of every position of the target, with index -1 where that has fewer. */
typedef struct tcemu_taps {
    int32_t *indices;
    float *weights;
    size_t most, pitch;
    /* While the table is made: */
    size_t *counts;
    bool transposed;
} tcemu_taps;

/* Gives a position its next tap. */
void tcemu_add_tap(tcemu_taps *taps, size_t position, size_t index, float weight);

/* A row of the target, and one after another the rows of the source that it reads. */
typedef struct tcemu_grid_row {
    size_t plane, z, y;
    size_t line; /* The target's. */
    struct {
        size_t z_tap, y_tap, z, y, line;
        float z_weight, y_weight;
    } source;
    size_t taken;
} tcemu_grid_row;

typedef struct tcemu_grid {
    tcemu_tensor source, target; /* Of five axes. */
    int first_axis;              /* Those before it were added. */
    /* Adds the taps of one of the caller's axes, for each position of its y. */
    void (*find_taps)(const struct tcemu_grid *grid, int axis, tcemu_taps *taps);
    /* The taps are found for the source's positions, and each is turned round. */
    bool transposed;
    void (*compute_row)(const struct tcemu_grid *grid, const tcemu_lines *lines,
                        tcemu_grid_row *row);
    const void *call;
    tcemu_taps taps[TCEMU_RESAMPLE_AXES];
} tcemu_grid;

/* The lines of the workspace, each as long as the longer row. */
enum {
    TCEMU_SOURCE_LINE,
    TCEMU_SUM_LINE,
    TCEMU_TERM_LINE,
    TCEMU_WEIGHT_LINE,
    TCEMU_GRID_LINES
};

/* Sets the two tensors, for which x and y change places if `backward`, and computes every row. */
tcemu_status tcemu_grid_run(tcemu_grid *grid, const tcemu_tensor *x, const tcemu_tensor *y,
                            bool backward, const tcemu_context *context, tcemu_error *error);

/* False after the last. */
bool tcemu_next_source_row(const tcemu_grid *grid, tcemu_grid_row *row);

float *tcemu_load_source_row(const tcemu_grid *grid, const tcemu_lines *lines,
                             const tcemu_grid_row *row);

/* A line of the workspace, with `value` for each element of a target's row. */
float *tcemu_target_line(const tcemu_grid *grid, const tcemu_lines *lines, size_t line,
                         float value);

/* Adds one tap along the width to each of the target row's sums. */
void tcemu_add_width_tap(const tcemu_grid *grid, const tcemu_lines *lines, size_t tap,
                         const float *source, tcemu_term weights, float *sums);

/* The same as a kernel does that adds in the tensors' format: each term and each sum is rounded. */
void tcemu_add_narrow_tap(const tcemu_grid *grid, const tcemu_lines *lines, size_t tap,
                          const float *source, tcemu_term weights, tcemu_gradient_sums rule,
                          float *sums);

/* Copies an element bit for bit, between lines that begin at these addresses. */
void tcemu_copy_element(const tcemu_grid *grid, const char *source_line, size_t from,
                        char *target_line, size_t to);

static inline const float *tcemu_width_weights(const tcemu_grid *grid, size_t tap)
{
    return grid->taps[TCEMU_WIDTH].weights + tap * grid->taps[TCEMU_WIDTH].pitch;
}

static inline const int32_t *tcemu_width_indices(const tcemu_grid *grid, size_t tap)
{
    return grid->taps[TCEMU_WIDTH].indices + tap * grid->taps[TCEMU_WIDTH].pitch;
}

#endif
