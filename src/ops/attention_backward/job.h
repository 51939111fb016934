/* What the backward pass's tasks share, and the part of a task that makes one tile. */
#ifndef TCEMU_OPS_ATTENTION_BACKWARD_JOB_H
#define TCEMU_OPS_ATTENTION_BACKWARD_JOB_H

#include "ops/attention/products.h"
#include "ops/attention_backward/kernel/kernel.h"
#include "ops/attention_backward/schedule.h"
#include "ops/floats.h"

typedef struct tcemu_backward_job {
    tcemu_attention_backward_args args;
    tcemu_attention_backward_plan plan;
    tcemu_schedule schedule;
    tcemu_attention_dropout dropout;
    const tcemu_attention_backward_kernel *kernel;
    const tcemu_floats_kernel *floats;
    /* Of query . key, of grad_out . value, and of the three gradients. */
    tcemu_attention_product scores, pulls, gradients;
    size_t heads;
    size_t group; /* The heads that one task takes, so that each shared gradient is its own. */
    /* A task makes all of a group's gradients, and keeps those of its scores in between. */
    bool takes_whole_group;
} tcemu_backward_job;

/* Some queries of one head, which counts through the batch, and some of its keys. */
typedef struct tcemu_backward_tile {
    size_t head;
    size_t query, queries, key, keys;
    void *workspace;
    float *scores, *pulls; /* A query to a row. */
    /* What those become, with the same stride, but in the tensors' format. */
    char *weights, *grad_scores;
    float dots[TCEMU_MOST_BACKWARD_TILE];
} tcemu_backward_tile;

/* A tensor's tokens for one of the query's heads, from `token` on, a token to a row. */
tcemu_matrix tcemu_backward_tokens(const tcemu_backward_job *job, const tcemu_tensor *tensor,
                                   size_t head, size_t token);

/* Needed whenever the tile has moved to other queries, before it is weighed. */
void tcemu_backward_find_dots(const tcemu_backward_job *job, tcemu_backward_tile *tile);

/* Makes the tile's weights and the gradients of its scores. With `stores`, those of them that the
 * caller wants are written out. */
void tcemu_backward_weigh(const tcemu_backward_job *job, tcemu_backward_tile *tile, bool stores);

#endif
