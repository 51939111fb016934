/* How far a unit's chain can lie from a fast f32 sum of the same products, and the proof.
 *
 * THE FAST SUM. The products p, each exact in f32, are taken in chunks of 16. Each chunk is summed
 * from zero, in order but for any swap within a pair, and is then added to the total t, which
 * starts as c. Every addition rounds to nearest, and so errs by u = 2^-24 of its result at most.
 *
 * THE RANGE. An element's nominal magnitude is its own or, for a subnormal, its format's smallest
 * normal one. The bound is for operands with no infinity or NaN, in which
 *   - every nominal exponent is at most TCEMU_MOST_EXPONENT,
 *   - every element that is not zero is a normal f32, and
 *   - the least exponents of A's and of B's add up to at least TCEMU_LEAST_EXPONENT,
 * and for a c that is zero, or has an exponent from TCEMU_LEAST_EXPONENT to TCEMU_MOST_C_EXPONENT.
 * An element has 11 bits at most, so c, each product and hence each sum of either kind is a
 * multiple of 2^-123, and is below 2^72. Nothing is then subnormal, flushed or infinite. The unit's
 * exponent floor is no higher than TCEMU_LEAST_EXPONENT, where a cut drops nothing.
 *
 * THE UNIT. A block has L products, and its terms are cut to multiples of q 2^E, where q = 2^-F.
 * Let P be the largest 2^exponent among its products. If E is c's exponent, then 2^E <= |c|, and c
 * is not cut, as F >= 23. Otherwise 2^E = P. So the cuts lose less than q (L |c| + (L + 1) P), and
 * truncating the sum to the next c loses less than 2 u times that one's magnitude. Over a chain,
 * the unit therefore strays from the exact partial sums by no more than
 *
 *     D = K sum |c| + (L + 1) q sum P,     with K = L q + 2 u,
 *
 * where the first sum takes the first c and each block's result.
 *
 * THE TOTAL. Product i of a chunk is part of no more than 16 - 2 floor(i / 2) of the chunk's
 * partial sums. So, to first order in u, t strays by no more than
 *
 *     G = u sum |t| + u sum (16 - 2 floor(i / 2)) |p_i|.
 *
 * TOGETHER. At a chunk's end, |c| <= |t| + D + G. Within a chunk, |c| is at most that bound for the
 * chunk's end, plus the magnitudes of the products still to come. With r blocks that end in a chunk
 * (or r = 1 if L > 16), product i is still to come at floor(i / L) of those ends. P is at most x y,
 * where x and y are the largest 2^exponent in the chunk's elements of A and of B, or for a block of
 * several chunks, the sum of their x y. So for n blocks,
 *
 *     D + G <= (r K + u) sum |t|  +  sum w_i |a_i| |b_i|  +  r (L + 1) q sum x y  +  n K (D + G),
 *
 * with w_i = u (16 - 2 floor(i / 2)) + K floor(i / L), and the first t counted. By the
 * Cauchy-Schwarz inequality, the two sums in the middle are at most the product of two norms, one
 * of A's row and one of B's column, each the square root of
 *
 *     sum w_i a_i^2  +  r (L + 1) q sum x^2.
 *
 * Up to TCEMU_MOST_BOUNDED_DEPTH products, n K is below 2^-8. The terms of higher order in u, and
 * the roundings of f32 arithmetic that computes the bound, come to less than 2^-8 of it too. So the
 * factor TCEMU_BOUND_MARGIN covers them all. Squares may underflow, and so a line that is not all
 * zeros has TCEMU_LEAST_SQUARED_NORM added. That also makes the margin cover an underflow in the
 * first term, since the product of two norms is then a normal number. If either line is all zeros,
 * both sums are c, exactly.
 *
 * The unit's result is an f32 number, and rounding keeps order. So it lies between t - bound and
 * t + bound as f32 arithmetic gives them. */
#ifndef TCEMU_OPS_GEMM_FILTER_BOUND_H
#define TCEMU_OPS_GEMM_FILTER_BOUND_H

#include "unit/unit.h"

enum {
    TCEMU_CHUNK = 16,
    TCEMU_MOST_BOUNDED_DEPTH = 16384,
    TCEMU_LEAST_EXPONENT = -100,
    TCEMU_MOST_EXPONENT = 26,
    TCEMU_MOST_C_EXPONENT = 70
};

#define TCEMU_BOUND_MARGIN (1 + 0x1p-6F)
#define TCEMU_LEAST_SQUARED_NORM 0x1p-124F

/* The bound is of_totals sum |t| + (A's norm) (B's norm). Each weight includes the margin. */
typedef struct tcemu_bound {
    float of_totals;
    /* In a squared norm: of a chunk's elements 2 j and 2 j + 1, squared, and of its x^2. */
    float of_pairs[TCEMU_CHUNK / 2];
    float of_largest;
} tcemu_bound;

/* Whether the proof covers the unit. */
bool tcemu_has_bound(const tcemu_unit *unit);

tcemu_bound tcemu_bound_of(const tcemu_unit *unit);

#endif
