/* Grows a decision tree by entropy, and prunes it. trees.py compiles and calls this. */
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum {
    LEAF = -1
};

typedef struct sample {
    int32_t value, label, number;
} sample;

/* A test's two subtrees follow it, first the one for values up to `value`. A leaf's is a label. */
typedef struct node {
    int32_t feature, value;
} node;

/* trees.py allocates every array. */
typedef struct grower {
    int64_t count, features;
    double leaf_cost; /* The samples that a leaf must put right to be kept. */
    sample *sorted;   /* For each feature, all samples in the order of their values. */
    sample *spare;
    bool *goes_left;
    int32_t *totals, *left; /* For each label. They start as zeros. */
    const double *n_log_n;
    node *nodes;
    int64_t used;
} grower;

typedef struct cut {
    double entropy;
    int64_t feature, position;
} cut;

double grow(grower *self, int64_t first, int64_t count);

static void try_feature(const grower *self, const sample *samples, int64_t count, int64_t feature,
                        cut *best)
{
    if (samples[0].value == samples[count - 1].value)
        return;
    const double *f = self->n_log_n;
    double change = 0;
    for (int64_t i = 1; i < count; i++) {
        int32_t label = samples[i - 1].label;
        int32_t left = self->left[label]++, right = self->totals[label] - left;
        change += f[left + 1] - f[left] + f[right - 1] - f[right];
        double entropy = f[i] + f[count - i] - change;
        if (samples[i].value != samples[i - 1].value && entropy < best->entropy - 1e-6)
            *best = (cut){entropy, feature, i};
    }
    for (int64_t i = 0; i < count; i++)
        self->left[samples[i].label] = 0;
}

static void partition(const grower *self, int64_t first, int64_t count, cut where)
{
    for (int64_t i = 0; i < count; i++)
        self->goes_left[self->sorted[where.feature * self->count + first + i].number] =
            i < where.position;
    for (int64_t feature = 0; feature < self->features; feature++) {
        sample *samples = self->sorted + feature * self->count + first;
        int64_t left = 0, right = 0;
        for (int64_t i = 0; i < count; i++) {
            bool goes_left = self->goes_left[samples[i].number];
            samples[left] = self->spare[right] = samples[i];
            left += goes_left;
            right += !goes_left;
        }
        memcpy(samples + left, self->spare, (size_t)right * sizeof *samples);
    }
}

/* Choices tend to change just past round numbers. */
static int32_t roundest(int32_t least, int32_t most)
{
    while (most > least && (most & (most - 1)) >= least)
        most &= most - 1;
    return most;
}

/* Returns the subtree's mistakes, plus the cost of its leaves. */
double grow(grower *self, int64_t first, int64_t count) // NOLINT(misc-no-recursion)
{
    const sample *samples = self->sorted + first;
    int32_t commonest = samples[0].label;
    for (int64_t i = 0; i < count; i++) {
        if (++self->totals[samples[i].label] > self->totals[commonest])
            commonest = samples[i].label;
    }
    double mistakes = (double)(count - self->totals[commonest]);
    cut best = {.entropy = INFINITY};
    for (int64_t i = 0; i < self->features && mistakes > self->leaf_cost; i++)
        try_feature(self, samples + i * self->count, count, i, &best);
    for (int64_t i = 0; i < count; i++)
        self->totals[samples[i].label] = 0;

    int64_t own = self->used++;
    if (best.position) {
        const sample *at = samples + best.feature * self->count + best.position;
        self->nodes[own] = (node){(int32_t)best.feature, roundest(at[-1].value, at->value - 1)};
        partition(self, first, count, best);
        double cost = grow(self, first, best.position);
        cost += grow(self, first + best.position, count - best.position);
        if (cost < mistakes + self->leaf_cost)
            return cost;
    }
    self->used = own + 1;
    self->nodes[own] = (node){LEAF, commonest};
    return mistakes + self->leaf_cost;
}
