/* A case is a single dot product with its result. Fitting and probing reason about these. */
#ifndef TCEMU_ANALYSIS_FIT_CASES_H
#define TCEMU_ANALYSIS_FIT_CASES_H

#include "analysis/fit/signature.h"

/* One allocation, for free(). Everything is a code in the signature's formats. */
typedef struct tcemu_case {
    size_t k;
    uint64_t c, d;
    void *a, *b;
    void *scale_a, *scale_b;
} tcemu_case;

/* Owns its cases. All fields zero is an empty list. */
typedef struct tcemu_cases {
    tcemu_case **items;
    size_t count, capacity;
} tcemu_cases;

/* Makes a case of at least `k` products, all zero, with scales of 1. NULL if memory runs out. */
tcemu_case *tcemu_case_create(const tcemu_signature *signature, size_t k);

/* Makes a sparse case of a dense one, which has tcemu_signature_stored's signature and is freed.
 * Its products go into the first half of each group, or the second where `halves` has that group's
 * bit. NULL, given or returned, means that memory ran out. */
tcemu_case *tcemu_case_spread(const tcemu_signature *signature, tcemu_case *stored,
                              uint64_t halves);

/* The code of d that a unit of the case's signature gives. */
uint64_t tcemu_case_run(const tcemu_unit *unit, const tcemu_case *item);

/* The same for each of some tiles with m = n = 1. */
void tcemu_tiles_run(const tcemu_unit *unit, const tcemu_tiles *dots);

/* Owns the case from now on, even if it fails. A NULL case means that memory ran out. */
tcemu_status tcemu_cases_add(tcemu_cases *cases, tcemu_case *item, tcemu_error *error);
tcemu_status tcemu_cases_add_tiles(tcemu_cases *cases, const tcemu_signature *signature,
                                   const tcemu_tiles *tiles, tcemu_error *error);
void tcemu_cases_free(tcemu_cases *cases);

/* Copies cases of one k into tiles with m = n = 1. They are one allocation, freed through `d`. */
tcemu_status tcemu_cases_gather(const tcemu_signature *signature, tcemu_case *const *items,
                                size_t count, tcemu_tiles *tiles, tcemu_error *error);

size_t tcemu_cases_mismatches(const tcemu_cases *cases, const tcemu_unit *unit);

/* Whether a unit reproduces every case. The first that it fails moves to the front, where it is
 * likely to refute the next unit at once. */
bool tcemu_cases_admit(tcemu_cases *cases, const tcemu_unit *unit);

#endif
