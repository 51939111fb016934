/* For the suites that compare a unit that was found with the true one. */
#ifndef TCEMU_TESTS_EQUIVALENT_H
#define TCEMU_TESTS_EQUIVALENT_H

#include "support/problem.h"

#include <tcemu/probe.h>

/* Fails unless `found` gives the bits of `unit` on every kind of the recorder's inputs, with k
 * products. Neither probe nor fit draws its inputs from there. */
static inline void require_equivalent(const tcemu_unit *unit, const tcemu_unit *found, size_t k,
                                      uint64_t seed)
{
    tcemu_phrase what = tcemu_phrase_of("found %s", unit_text(found));
    for (uint64_t kind = 0; kind < CASE_KINDS; kind++) {
        problem p = problem_create(unit, 6, 6, k, seed * CASE_KINDS + kind);
        problem_run_scalar(&p);
        p.args.threads = 1;
        REQUIRE_OK(tcemu_gemm(found, &p.args, &test_error));
        problem_compare(&p, what.text);
        problem_free(&p);
    }
}

static inline const tcemu_probe_report *probed(const tcemu_unit *unit)
{
    const tcemu_probe_report *report = NULL;
    REQUIRE_OK(tcemu_probe_unit(unit, &report, &test_error));
    REQUIRE(!report->mismatches, "not recovered: %s", unit_text(unit));
    return report;
}

static inline size_t step_of(const tcemu_unit *unit)
{
    return (size_t)unit_number(unit, "block_size") * (size_t)unit_number(unit, "blocks_per_step");
}

static inline void require_recovered(const tcemu_unit *unit, const tcemu_probe_report *report,
                                     int seed)
{
    size_t step = step_of(unit) ? step_of(unit) : 24;
    require_equivalent(unit, report->closest, step, (uint64_t)seed);
    require_equivalent(unit, report->closest, 2 * step + 8, (uint64_t)seed);
}

#endif
