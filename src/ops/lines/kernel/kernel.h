/* Arithmetic on lines of f32 values, which is all that norms, pooling and interpolation spend time
 * in. A function may read, and write back unchanged, up to a vector past the end of a line. */
#ifndef TCEMU_OPS_LINES_KERNEL_KERNEL_H
#define TCEMU_OPS_LINES_KERNEL_KERNEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    /* The floats to spare after each line. */
    TCEMU_LINE_PADDING = 16
};

/* A coefficient: a line with a value for each element, or one value for all. */
typedef struct tcemu_term {
    const float *values;
    bool shared;
} tcemu_term;

#define TCEMU_EACH(line) ((tcemu_term){line, false})
#define TCEMU_ALL(value) ((tcemu_term){&(const float){value}, true})

/* fma((x - shift) * scale, factor, offset). A term that is left out changes no bit. */
typedef struct tcemu_affine {
    tcemu_term shift, scale, factor, offset;
} tcemu_affine;

/* How a line is dealt to a card's threads: `vector` neighbours to each in turn, round and round. */
typedef struct tcemu_deal {
    size_t threads, vector;
} tcemu_deal;

/* For each thread: its count of values, their mean, and the sum of squared distances from that. */
typedef struct tcemu_moments {
    float *count, *mean, *squares;
} tcemu_moments;

/* Welford's update, for a value at distance d from the mean. */
typedef enum tcemu_update_rule {
    TCEMU_UPDATE_QUOTIENT,    /* The mean moves by d / count. */
    TCEMU_UPDATE_RECIPROCAL,  /* By d * (1 / count), fused. */
    TCEMU_UPDATE_APPROXIMATE, /* The same, with the special-function unit's reciprocal. */
    TCEMU_UPDATE_UNFUSED      /* By the reciprocal, and the square is rounded before it is added. */
} tcemu_update_rule;

/* How one thread takes in another's moments. The last three divide a total by the joint count. */
typedef enum tcemu_merge_rule {
    TCEMU_MERGE_STEP,     /* The mean moves toward the other's, by the other's share. */
    TCEMU_MERGE_WEIGHTED, /* Each mean is weighted by its share. */
    TCEMU_MERGE_LANES,
    TCEMU_MERGE_LOADS,
    TCEMU_MERGE_ROWS
} tcemu_merge_rule;

/* For each output of a line, the largest value so far and where it lies. */
typedef struct tcemu_maxima {
    float *values;
    int32_t *places;
} tcemu_maxima;

typedef struct tcemu_lines_kernel {
    /* y may be x or one of the terms. */
    void (*affine)(const float *x, size_t count, const tcemu_affine *terms, float *y);
    void (*divide)(float *x, size_t count, tcemu_term divisors);

    /* These two continue each thread's sums, with one fused multiply-add for a product. */
    void (*add_products)(const float *x, tcemu_term factors, size_t count, tcemu_deal deal,
                         float *sums);
    void (*add_moments)(const float *x, size_t count, tcemu_deal deal, tcemu_update_rule rule,
                        tcemu_moments moments);
    /* `count` threads from `own` on each take in the one that is `distance` further. */
    void (*merge_moments)(tcemu_moments moments, size_t own, size_t distance, size_t count,
                          tcemu_merge_rule rule);

    /* Output i takes in x[indices[i]], or nothing if that index is negative. */
    void (*add_gathered)(const float *x, const int32_t *indices, tcemu_term weights, size_t count,
                         float *sums);
    /* A NaN or a larger value wins, and its place is `base` plus its index. */
    void (*take_larger)(const float *x, const int32_t *indices, int32_t base, size_t count,
                        tcemu_maxima maxima);
} tcemu_lines_kernel;

extern const tcemu_lines_kernel tcemu_scalar_lines_kernel;

#endif
