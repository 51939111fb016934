/* Finding a unit's features from its outputs alone. docs/guides/probing.md has the limits. */
#ifndef TCEMU_PROBE_H
#define TCEMU_PROBE_H

#include <tcemu/fit.h>

TCEMU_BEGIN_DECLS

/* Writes dots->d. Here m = n = 1, and k is one that the signature allows. A failure ends the probe
 * with that status. `error` may be NULL. */
typedef tcemu_status (*tcemu_black_box)(void *context, const tcemu_tiles *dots, tcemu_error *error);

/* A dot product that the black box answered. Values are exact, and NaN loses its payload. */
typedef struct tcemu_witness {
    size_t k;
    const double *a, *b;
    const double *scale_a, *scale_b; /* One for each product, or NULL. */
    double c, d;
} tcemu_witness;

typedef struct tcemu_finding {
    const char *name;     /* Such as "block_size". Every report has the same, in the same order. */
    const char *question; /* What the test asks, in words. */
    /* Such as "4", ">=16", "yes" or "toward-zero". It is "unknown" where no input in these formats
     * makes the test, or where the answers follow no pattern that it knows. */
    const char *value;
    const tcemu_witness *const *witnesses;
} tcemu_finding;

/* Everything in a report lives until it is freed. Lists end with NULL. */
typedef struct tcemu_probe_report {
    const tcemu_finding *const *findings;
    size_t results;            /* The answers that `closest` was checked against. */
    size_t mismatches;         /* No unit was recovered unless this is 0. */
    const tcemu_unit *closest; /* Among equals, the one nearest to the parameters' defaults. */
    bool fused;                /* Whether a unit was recovered, and its summation is "fused". */
    /* A fused or staged unit's L and F. Otherwise the findings of these names. Each is -1 if it is
     * unknown or, for F, only a bound. */
    int block_size, fraction_bits;
} tcemu_probe_report;

/* The inputs are seeded, so the same box gives the same report. */
TCEMU_API tcemu_status tcemu_probe(const tcemu_signature *signature, tcemu_black_box box,
                                   void *context, const tcemu_probe_report **report,
                                   tcemu_error *error);

/* tcemu_probe on a box that runs `unit`, with up to 512 products. */
TCEMU_API tcemu_status tcemu_probe_unit(const tcemu_unit *unit, const tcemu_probe_report **report,
                                        tcemu_error *error);
TCEMU_API void tcemu_probe_report_free(const tcemu_probe_report *report);

TCEMU_END_DECLS
#endif
