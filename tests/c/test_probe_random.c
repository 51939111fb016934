/* Probing must recover random units. */
#include "support/equivalent.h"

#ifdef __SANITIZE_ADDRESS__
#define RANDOM_UNITS 12
#else
#define RANDOM_UNITS 200
#endif

/* Leaves out the three kinds that docs/guides/probing.md gives as limits. The time grows with the
 * step, so most are short. */
static bool is_in_reach(const tcemu_unit *unit, int row)
{
    return !unit_has(unit, "summation", "integer") && !unit_has(unit, "summation", "staged") &&
           unit_has(unit, "d_format", "none") && unit_number(unit, "exponent_floor") <= 0 &&
           step_of(unit) > 0 && step_of(unit) <= (row % 10 ? 8 : 32);
}

TEST_ROWS(random_units_are_recovered, test_rounds() * RANDOM_UNITS)
{
    uint64_t random = (uint64_t)row << 32;
    tcemu_unit *unit = random_unit(&random);
    while (!is_in_reach(unit, row)) {
        tcemu_unit_free(unit);
        unit = random_unit(&random);
    }
    const tcemu_probe_report *report = probed(unit);
    require_recovered(unit, report, row);
    tcemu_probe_report_free(report);
    tcemu_unit_free(unit);
}
