/* How far one set of values lies from another. */
#ifndef TCEMU_STATISTICS_H
#define TCEMU_STATISTICS_H

#include <tcemu/format.h>

TCEMU_BEGIN_DECLS

/* Values x against references y. Set `size` to the struct's. */
typedef struct tcemu_difference {
    size_t size;
    tcemu_format format; /* ULPs are this format's. */
    uint64_t count;
    /* Pairs that are other values in `format`. Any NaN equals any other, and -0 equals +0. */
    uint64_t differing;
    /* Those of them in which x or y is infinite or NaN. The figures below take finite pairs only.
     */
    uint64_t nonfinite;
    uint64_t median_ulps, p99_ulps, max_ulps; /* Steps of `format` from x to the rounded y. */
    double max_absolute;                      /* The largest |x - y|. */
    double relative;                          /* |x - y| / |y|, in the Frobenius norm. */
    double bias;   /* sum((x - y) sign y) / sum |y|: negative if magnitudes shrink. */
    double offset; /* sum(x - y) / sum |y|: negative if values fall. */
    /* Every pair has |x - y| <= atol + rtol min(|x|, |y|). rtol covers the values whose size is at
     * least the root mean square, and atol what that leaves of the smaller ones. Both get a margin
     * of 2%, and are rounded up to two digits. */
    double rtol, atol;
} tcemu_difference;

/* Compares `count` contiguous elements with as many references, in ULPs of the values' format. */
TCEMU_API tcemu_status tcemu_compare(const void *values, tcemu_format format,
                                     const void *references, tcemu_format reference_format,
                                     size_t count, tcemu_difference *difference,
                                     tcemu_error *error);

TCEMU_END_DECLS
#endif
