/* Finding the units that reproduce recorded results. docs/guides/probing.md has the limits. */
#ifndef TCEMU_FIT_H
#define TCEMU_FIT_H

#include <tcemu/unit.h>

TCEMU_BEGIN_DECLS

#define TCEMU_MAX_SIGNATURE_K 4096

/* All that is known of an instruction beforehand. Set `size` to the struct's. */
typedef struct tcemu_signature {
    size_t size;
    tcemu_format a, b, c, d; /* Floating-point formats: an integer unit rounds nothing. */
    tcemu_format scale;      /* TCEMU_NO_FORMAT unless it is block-scaled. */
    size_t scale_block;      /* The products that share a scale. */
    size_t k;                /* The products in one result. */
    size_t min_k;            /* If not 0, it takes any number of products from this up to k. */
    size_t sparse_group;     /* If 2, 4 or 8, half of every so many elements of a must be zero. */
} tcemu_signature;

/* `count` products d = a b + c, dense and row-major in a signature's formats: a [count, m, k],
 * b [count, k, n], c and d [count, m, n], and if there are scales, scale_a [count, m, blocks] and
 * scale_b [count, blocks, n], where the last block may be short. This struct is fixed for good. */
typedef struct tcemu_tiles {
    size_t count, m, n, k;
    const void *a, *b, *c;
    const void *scale_a, *scale_b;
    void *d;
} tcemu_tiles;

/* A parameter in which units that reproduce every result differ. */
typedef struct tcemu_open_parameter {
    const char *name;
    const char *values; /* Such as "4 to 16" or "wrap, saturate". */
    bool separable;     /* Whether an input was found on which the values disagree. */
} tcemu_open_parameter;

/* Everything in a report lives until it is freed. Lists end with NULL. */
typedef struct tcemu_fit_report {
    size_t results;
    size_t mismatches;         /* Of `closest`. Nothing fits unless this is 0. */
    const tcemu_unit *closest; /* Among equals, the one nearest to the parameters' defaults. */
    /* Units that reproduce every result: `closest`, then some that differ from it on `inputs`. */
    const tcemu_unit *const *candidates;
    const tcemu_open_parameter *const *open;
    /* With m = n = 1, and the first candidate's results. Any two candidates differ in some result,
     * and candidate i + 1 differs from the first in result i. */
    tcemu_tiles inputs;
} tcemu_fit_report;

/* Fits one unit to `count` sets of tiles, whose d it only reads. A k that is too short for the
 * signature is extended with zero products. That nothing fits is no failure: the report says so. */
TCEMU_API tcemu_status tcemu_fit(const tcemu_signature *signature, const tcemu_tiles *tiles,
                                 size_t count, const tcemu_fit_report **report, tcemu_error *error);
TCEMU_API void tcemu_fit_report_free(const tcemu_fit_report *report);

TCEMU_END_DECLS
#endif
