/* Whether atomics give the same bits in every order. It may say that the order matters where it
 * does not, but never the opposite. */
#ifndef TCEMU_OPS_TRAINING_ORDER_CHECK_H
#define TCEMU_OPS_TRAINING_ORDER_CHECK_H

#include <tcemu/tensor.h>

/* Of the values that meet in one element. It starts as all zeros. */
typedef struct tcemu_order_check {
    size_t changes;    /* The values that are not 0, or in a product, not 1. */
    double magnitudes; /* Their sum. */
    double quantum;    /* The largest power of two that divides them all. */
} tcemu_order_check;

void tcemu_order_check_add(tcemu_order_check *checks, const float *values, size_t count,
                           bool multiplies);

/* `format` is that of the running totals. */
bool tcemu_order_check_fails(const tcemu_order_check *checks, size_t count, bool multiplies,
                             tcemu_format format);

/* Whether it holds a -0 or a NaN, which the +0 that a 16-bit atomic adds beside it may change. */
bool tcemu_neighbours_matter(const tcemu_tensor *matrix);

#endif
