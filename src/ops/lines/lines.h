/* Runs an operator whose work is many like items, each computed on a few lines of f32 values. A
 * tensor's lines run along its last axis, and are numbered in row-major order of the others. */
#ifndef TCEMU_OPS_LINES_LINES_H
#define TCEMU_OPS_LINES_LINES_H

#include "base/sizes.h"
#include "ops/floats.h"
#include "ops/lines/kernel/kernel.h"
#include "ops/operands.h"

enum {
    TCEMU_WARP_THREADS = 32,
    TCEMU_BLOCK_THREADS = 1024 /* At most. */
};

/* What one thread works with. */
typedef struct tcemu_lines {
    const tcemu_lines_kernel *kernel;
    const tcemu_floats_kernel *floats;
    float *workspace;
    size_t pitch;
} tcemu_lines;

typedef struct tcemu_lines_job {
    /* Computes the items from `first` up to `end`. */
    void (*compute)(void *call, const tcemu_lines *lines, size_t first, size_t end);
    size_t items;
    size_t item_elements; /* How many each item reads, as a measure of its time. */
    size_t lines, length; /* Of each thread's workspace. */
} tcemu_lines_job;

/* Runs the jobs one after another, each with the same `call`. */
tcemu_status tcemu_lines_run(const tcemu_lines_job *jobs, size_t count, void *call,
                             const tcemu_context *context, tcemu_error *error);

/* Zeroed and padded lines for all threads to share, which the caller frees. NULL without memory. */
float *tcemu_lines_allocate(size_t lines, size_t length);

static inline size_t tcemu_lines_pitch(size_t length)
{
    return tcemu_round_up(length, TCEMU_LINE_PADDING) + TCEMU_LINE_PADDING;
}

static inline float *tcemu_line(const tcemu_lines *lines, size_t index)
{
    return lines->workspace + index * lines->pitch;
}

static inline float *tcemu_line_fill(float *line, size_t count, float value)
{
    for (size_t i = 0; i < count; i++)
        line[i] = value;
    return line;
}

/* Returns `values`, or NULL for an absent tensor, which as a term changes nothing. */
float *tcemu_line_load(const tcemu_lines *lines, const tcemu_tensor *tensor, size_t line,
                       float *values);

/* Does nothing for an absent tensor. */
void tcemu_line_store(const tcemu_lines *lines, const float *values, const tcemu_tensor *tensor,
                      size_t line);

/* Gives the values what storing and loading them would. */
void tcemu_line_round(const tcemu_lines *lines, float *values, size_t count, tcemu_format format);

/* The same for one element of a tensor of one axis. */
float tcemu_element_load(const tcemu_tensor *vector, size_t index, float if_absent);
void tcemu_element_store(const tcemu_tensor *vector, size_t index, float value);

#define TCEMU_AFFINE(lines, x, count, y, ...)                                                      \
    (lines)->kernel->affine(x, count, &(const tcemu_affine){__VA_ARGS__}, y)

#endif
