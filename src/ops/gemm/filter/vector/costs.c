#include "ops/gemm/filter/vector/costs.h"

#include <math.h>

/* These figures are measured. The plain chain gains less from the widest vectors than a fast sum.
 */
double ISA(affordable_share)(const line_form *form, double remainders)
{
    const double share = form->has_pairs ? 0.28 : 0.18;
    return (LANES > 8 ? 1.25 * share : share) - 0.25 * remainders;
}

/* The share of the outputs that normal random data leaves undecided. */
static double usual_share(const line_form *form, tcemu_format output)
{
    const tcemu_bound *bound = &form->bound;
    const double chunks = (double)form->chunks;
    double of_chunk = 3 * bound->of_largest;
    for (size_t i = 0; i < CHUNK_PAIRS; i++)
        of_chunk += 2 * bound->of_pairs[i];
    /* In standard deviations of the result: the bound, and then the size below which the interval
     * is as wide as the output's last place. */
    double error = chunks * (0.4 * bound->of_totals + of_chunk / sqrt(chunks * TCEMU_CHUNK));
    double small = ldexp(2.8 * error, tcemu_formats[output].fraction_bits);
    return small < 1 ? 0.8 * small * (1 - log(small)) : 1;
}

size_t ISA(longest_chain)(const tcemu_unit *unit, tcemu_format output)
{
    size_t depth = TCEMU_MOST_BOUNDED_DEPTH;
    for (; depth >= TCEMU_CHUNK; depth /= 2) {
        const line_form form = ISA(line_form)(unit, depth);
        if (usual_share(&form, output) <= ISA(affordable_share)(&form, 0))
            return depth;
    }
    return 0;
}
