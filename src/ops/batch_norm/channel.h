/* One channel of batch norm's input as a line, and the sums over it in each kernel's order. */
#ifndef TCEMU_OPS_BATCH_NORM_CHANNEL_H
#define TCEMU_OPS_BATCH_NORM_CHANNEL_H

#include "ops/batch_norm/plan.h"
#include "ops/norm/block.h"

typedef struct tcemu_channel {
    const tcemu_batch_plan *plan;
    const tcemu_lines *lines;
    size_t count; /* Of its elements. */
    size_t plane; /* Of those in one sample. */
    tcemu_format format;
} tcemu_channel;

enum {
    /* The workspace's first lines belong to the sums below. */
    TCEMU_CHANNEL_SPARE_LINES = 3
};

/* All but `lines`. */
tcemu_channel tcemu_channel_of(const tcemu_tensor *x, const tcemu_batch_plan *plan);

/* How long the workspace's lines must be. */
size_t tcemu_channel_line_length(const tcemu_channel *channel);

/* A view with the channels as its first axis, and lines as long as its strides allow. */
tcemu_tensor tcemu_channels_first(const tcemu_tensor *tensor);
float *tcemu_channel_load(const tcemu_lines *lines, const tcemu_tensor *view, size_t index,
                          float *values);
void tcemu_channel_store(const tcemu_lines *lines, const float *values, const tcemu_tensor *view,
                         size_t index);

typedef struct tcemu_channel_moments {
    float mean;
    float squares; /* The sum of squared distances from the mean. */
} tcemu_channel_moments;

tcemu_channel_moments tcemu_channel_moments_of(const tcemu_channel *channel, const float *x);

typedef struct tcemu_channel_sums {
    float total;      /* Of dy. */
    float projection; /* Of dy * (x - mean). */
} tcemu_channel_sums;

tcemu_channel_sums tcemu_channel_sums_of(const tcemu_channel *channel, const float *centred,
                                         const float *dy);

/* The same two, for the kernel cudnn_columns. */
tcemu_channel_moments tcemu_cudnn_column_moments(const tcemu_channel *channel, const float *x);
tcemu_channel_sums tcemu_cudnn_column_sums(const tcemu_channel *channel, const float *centred,
                                           const float *dy);

#endif
