/* Products of hard inputs, from the recorder's generator. */
#ifndef TCEMU_TESTS_PROBLEM_H
#define TCEMU_TESTS_PROBLEM_H

#include "record/corner_cases.h"
#include "support/units.h"

/* Dense, row-major operands in the unit's own formats. Each array is its own allocation, with no
 * slack, so that a sanitizer sees any access past it. */
typedef struct problem {
    const tcemu_unit *unit;
    uint64_t number;
    tcemu_gemm_args args; /* Ready to run. Tests may change it. */
    void *a, *b, *c, *d, *scale_a, *scale_b;
    void *wanted; /* Room for a second D. */
} problem;

/* The kind of input is `number` % CASE_KINDS, and the rest of `number` seeds it. */
problem problem_create(const tcemu_unit *unit, size_t m, size_t n, size_t k, uint64_t number);
void problem_free(problem *p);

/* The arguments, but writing to `wanted`. */
tcemu_gemm_args problem_reference_args(const problem *p);

/* Fills `wanted` from the scalar engine on one thread. */
void problem_run_scalar(const problem *p);

/* Fails unless `d` equals `wanted`, naming `what`, the unit and the first mismatch's operands. */
void problem_compare(const problem *p, const char *what);

#endif
