/* Every pass as correlations: products of a filter with the windows of an image.
 *
 * The forward pass is one correlation. So is the weight's gradient, which sums over the windows and
 * gives the filter. The data's gradient is one for each phase: the positions of x that lie a stride
 * apart meet the same taps, and are the windows of a correlation whose image is y. */
#ifndef TCEMU_OPS_CONVOLUTION_CORRELATION_H
#define TCEMU_OPS_CONVOLUTION_CORRELATION_H

#include "ops/convolution/arguments.h"

/* Tap t of window w reads the image's position start + w * stride + t * dilation, if it has one. */
typedef struct tcemu_axis {
    ptrdiff_t size, start, stride, dilation;
    size_t taps, windows;
} tcemu_axis;

/* Strides in elements. */
typedef struct tcemu_grouped {
    char *data;
    ptrdiff_t group, outer, inner, strides[TCEMU_AXES];
} tcemu_grouped;

typedef struct tcemu_correlation {
    const tcemu_convolution_plan *plan;
    tcemu_format format;
    tcemu_axis axes[TCEMU_AXES];
    size_t images, channels, filters; /* The last two in one group. */
    tcemu_grouped image;              /* images x channels */
    tcemu_grouped filter;             /* filters x channels */
    tcemu_grouped windows;            /* images x filters */
    bool sums_windows;
    bool has_padding; /* Some tap of some window lies outside the image. */
    /* As a matrix product, it has a row for each filter, so many columns, and a k that counts the
     * zeros with which the plan fills up. */
    size_t columns, k;
    size_t chunk, chunk_terms; /* The channels or images in a chunk, and its part of k. */
    size_t row, filled_row;    /* The taps or windows along the last axis, and with the zeros. */
} tcemu_correlation;

/* One channel under one tap, or `count` neighbouring windows of one image. */
typedef struct tcemu_point {
    ptrdiff_t at[TCEMU_AXES]; /* A tap's and a window's add up to a position in the image, */
    ptrdiff_t in_image;       /* and these to its offset. */
    ptrdiff_t offset;         /* In the filter or in the windows. */
    size_t count;
    bool is_zero; /* It only fills up. */
} tcemu_point;

typedef struct tcemu_points {
    tcemu_point *list;
    size_t length, elements;
} tcemu_points;

/* The distance between the taps that meet in one position of x. */
ptrdiff_t tcemu_tap_step(ptrdiff_t stride, ptrdiff_t dilation);

size_t tcemu_phase_count(const tcemu_convolution_call *call);

/* The first phase has the most columns. */
tcemu_correlation tcemu_correlation_of(const tcemu_convolution_call *call,
                                       const tcemu_convolution_plan *plan, size_t phase);

/* The plan of its sums. */
tcemu_plan tcemu_correlation_plan(const tcemu_correlation *self);

/* The bias of one group, with a row for each filter. It has no data if there is none. */
tcemu_matrix tcemu_group_bias(const tcemu_convolution_call *call, const tcemu_correlation *self,
                              size_t group);

/* Term `k` of each sum, in the plan's order, and column `index` of the results. */
tcemu_point tcemu_term_point(const tcemu_correlation *self, size_t k);
tcemu_point tcemu_column_point(const tcemu_correlation *self, size_t index);

tcemu_point tcemu_window_point(const tcemu_correlation *self, size_t image, size_t window);

/* Whether a term of a column reads the image, and not its padding. */
bool tcemu_is_inside(const tcemu_correlation *self, const tcemu_point *term,
                     const tcemu_point *column);

/* These add to a list that has room, joining windows to their neighbours. */
void tcemu_add_term(const tcemu_correlation *self, tcemu_points *terms, const tcemu_point *term);
void tcemu_add_columns(const tcemu_correlation *self, tcemu_points *columns, size_t first,
                       size_t count);

#endif
