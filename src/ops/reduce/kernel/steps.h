/* The body of every tcemu_reduce_kernel. Its includer defines the type `real`, the macro MATH that
 * names libm's function for that type, and the function `raise_each`. The loops are plain, and the
 * compiler vectorises them. The fused steps are those in the card's machine code. */
#include "ops/reduce/kernel/kernel.h"

#include <math.h>
#include <string.h>

#define EACH for (size_t i = 0; i < count; i++)
#define EACH_STRIDED for (size_t i = 0; i < count * stride; i += stride)

typedef enum combination {
    ADD,
    MULTIPLY,
    KEEP_LARGER,
    KEEP_SMALLER,
    WELFORD
} combination;

static combination combination_of(const tcemu_reduce_rule *rule)
{
    switch (rule->statistic) {
    case TCEMU_PRODUCT:
        return MULTIPLY;
    case TCEMU_LARGEST:
        return KEEP_LARGER;
    case TCEMU_SMALLEST:
        return KEEP_SMALLER;
    case TCEMU_NORM:
        return !isinf(rule->order) ? ADD : rule->order > 0 ? KEEP_LARGER : KEEP_SMALLER;
    case TCEMU_VARIANCE:
    case TCEMU_DEVIATION:
        return WELFORD;
    default:
        return ADD;
    }
}

static void clear(const tcemu_reduce_rule *rule, void *state, size_t count)
{
    const real infinity = (real)rule->infinity;
    const real identities[] = {0, 1, -infinity, infinity, 0};
    const combination how = combination_of(rule);
    for (size_t plane = 0; plane < (how == WELFORD ? 3U : 1U); plane++) {
        real *values = (real *)state + plane * rule->plane;
        EACH values[i] = identities[how];
    }
}

static void merge_moments(real *mean, const real *other, size_t plane)
{
    const real count = mean[2 * plane];
    const real other_count = other[2 * plane];
    if (count == 0) {
        mean[0] = other[0];
        mean[plane] = other[plane];
    } else if (other_count != 0) {
        const real delta = other[0] - mean[0];
        const real share = other_count / (count + other_count);
        mean[0] = MATH(fma)(delta, share, mean[0]);
        mean[plane] = MATH(fma)(delta * delta * count, share, mean[plane] + other[plane]);
    }
    mean[2 * plane] = count + other_count;
}

/* Whether a maximum keeps `held`. Of equal values, such as two zeros, it takes the other. */
static bool stays(real held, real other, real infinity)
{
    const int other_is_number = MATH(fabs)(other) <= infinity;
    const int held_is_nan = !(MATH(fabs)(held) <= infinity);
    return held_is_nan | (other_is_number & (held > other));
}

static void merge(const tcemu_reduce_rule *rule, void *state, const void *other, size_t count,
                  size_t stride)
{
    real *a = state;
    const real *b = other;
    const real infinity = (real)rule->infinity;
    switch (combination_of(rule)) {
    case ADD:
        EACH_STRIDED a[i] += b[i];
        break;
    case MULTIPLY:
        EACH_STRIDED a[i] *= b[i];
        break;
    case KEEP_LARGER:
        EACH_STRIDED a[i] = stays(a[i], b[i], infinity) ? a[i] : b[i];
        break;
    case KEEP_SMALLER:
        EACH_STRIDED a[i] = stays(-a[i], -b[i], infinity) ? a[i] : b[i];
        break;
    case WELFORD:
        EACH_STRIDED merge_moments(a + i, b + i, rule->plane);
        break;
    }
}

static void take_moments(real *restrict means, real *restrict squares, real *restrict counts,
                         const real *restrict x, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const real delta = x[i] - means[i];
        counts[i] += 1;
        means[i] += delta / counts[i];
        squares[i] = MATH(fma)(delta, x[i] - means[i], squares[i]);
    }
}

static bool needs_power(double order)
{
    return order != 0 && order != 1 && order != 2 && !isinf(order);
}

static void take(const tcemu_reduce_rule *rule, void *state, void *values, size_t count)
{
    real *a = state;
    real *x = values;
    const bool is_norm = rule->statistic == TCEMU_NORM;
    if (combination_of(rule) == WELFORD) {
        take_moments(a, a + rule->plane, a + 2 * rule->plane, x, count);
        return;
    }
    if (is_norm && rule->order == 2) {
        EACH a[i] = MATH(fma)(x[i], x[i], a[i]);
        return;
    }
    if (rule->statistic == TCEMU_NAN_SUM)
        EACH x[i] = isnan(x[i]) ? 0 : x[i];
    else if (is_norm && rule->order == 0)
        EACH x[i] = x[i] != 0 ? 1 : 0;
    else if (is_norm)
        EACH x[i] = MATH(fabs)(x[i]);
    if (is_norm && needs_power(rule->order))
        raise_each(x, count, (real)rule->order);
    merge(rule, a, x, count, 1);
}

static void finish(const tcemu_reduce_rule *rule, const void *state, void *values, size_t count)
{
    const real *a = state;
    real *y = values;
    const bool is_norm = rule->statistic == TCEMU_NORM;
    const real correction = (real)rule->correction;
    memcpy(y, a, count * sizeof *y);
    if (rule->statistic == TCEMU_MEAN) {
        const real factor = (real)rule->results / (real)rule->elements;
        EACH y[i] *= factor;
    } else if (combination_of(rule) == WELFORD) {
        const real length = a[2 * rule->plane];
        EACH y[i] = a[rule->plane + i] / (length > correction ? length - correction : 0);
    }
    if (rule->statistic == TCEMU_DEVIATION || (is_norm && rule->order == 2))
        EACH y[i] = MATH(sqrt)(y[i]);
    else if (is_norm && needs_power(rule->order))
        raise_each(y, count, 1 / (real)rule->order);
}
