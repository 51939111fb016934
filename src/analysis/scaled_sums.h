/* Sums of differences of doubles, and of their squares, over the whole range of doubles.
 *
 * A square overflows from 2^512 on and vanishes below 2^-537, and long double is no wider on every
 * platform. So the terms are multiplied by a power of two, which falls when a large one comes. */
#ifndef TCEMU_ANALYSIS_SCALED_SUMS_H
#define TCEMU_ANALYSIS_SCALED_SUMS_H

#include <math.h>

typedef struct tcemu_scaled_sums {
    double scale;
    double plain, with_signs, squares;
} tcemu_scaled_sums;

#define TCEMU_EMPTY_SUMS ((tcemu_scaled_sums){.scale = 0x1p1000})

/* Adds the term x - y + rest, whose parts are finite. `with_signs` gets it times `sign`. */
static inline void tcemu_add_difference(tcemu_scaled_sums *sums, double x, double y, double rest,
                                        int sign)
{
    const double step = 0x1p200;
    double difference = x - y + rest;
    double term = difference * sums->scale;
    while (fabs(term) > step) {
        *sums = (tcemu_scaled_sums){sums->scale / step, sums->plain / step, sums->with_signs / step,
                                    sums->squares / step / step};
        term = isinf(difference) ? (x / 2 - y / 2) * sums->scale * 2 : difference * sums->scale;
    }
    sums->plain += term;
    sums->with_signs += term * sign;
    sums->squares += term * term;
}

/* part / whole, each of which is held at its own scale. 0 / 0 is 0. */
static inline double tcemu_scaled_ratio(double part, double part_scale, double whole,
                                        double whole_scale)
{
    return part == 0 ? 0 : ldexp(part / whole, ilogb(whole_scale) - ilogb(part_scale));
}

static inline double tcemu_ratio_of_norms(const tcemu_scaled_sums *part,
                                          const tcemu_scaled_sums *whole)
{
    return tcemu_scaled_ratio(sqrt(part->squares), part->scale, sqrt(whole->squares), whole->scale);
}

#endif
