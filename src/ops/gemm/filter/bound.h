/* How far a unit's chain can lie from a fast sum of the same products, and the proof.
 *
 * A fast sum takes the products in chunks of 16, and adds each chunk to an f32 total. The total at
 * the start, and at each chunk's end, is a t. Every f32 operation rounds to nearest, and so errs by
 * u = 2^-24 of its result at most. Bounds are to first order in u until the last paragraph.
 *
 * THE RANGE. An element's nominal magnitude is its own or, for a subnormal, its format's smallest
 * normal one. The bound is for operands with no infinity or NaN, in which
 *   - every nominal exponent is at most TCEMU_MOST_EXPONENT,
 *   - every element that is not zero is a normal f32, and
 *   - the least exponents of A's and of B's add up to at least TCEMU_LEAST_EXPONENT,
 * and for a c that is zero, or has an exponent from TCEMU_LEAST_EXPONENT to TCEMU_MOST_C_EXPONENT.
 * An element has 11 bits at most, so c, each product and hence each sum of them, cut, rounded or
 * not, is a multiple of 2^-123 and is below 2^72. None is then subnormal, flushed or infinite. The
 * unit's exponent floor is no higher than TCEMU_LEAST_EXPONENT, where a cut drops nothing.
 *
 * SCALES. The unit multiplies each product exactly by its two ue8m0 scales, and adds their
 * exponents to its own. That is the same as if each element and its nominal magnitude had been
 * multiplied by its scale, and "element" means that multiple throughout. No scale may be a NaN.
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
 * A SUM OF FLOATS starts its total as c. A chunk's products p, each exact in f32, go in runs of
 * R = 8 or 16. Each run is summed from zero, in order but for any swap within a pair, and is then
 * added to the total. So product j of a run is part of no more than min(R - 1, R - 2 floor(j / 2))
 * of the run's rounded sums. A total in mid chunk is at most |t| at the chunk's end plus the
 * magnitudes of the second run's products, which so count once more. If product i of a chunk counts
 * v_i times in all, each t strays from its exact partial sum by no more than
 *
 *     G = s u sum |t|  +  u sum v_i |p_i|,     with s = 16 / R.
 *
 * A SUM OF INTEGERS gives each chunk of a line a size N, which is at least its Euclidean norm, and
 * a power of two g <= 2^-14 N. It writes each element as h + l + e, where h / g is the nearest
 * integer, l is a multiple of 2^-16 g, and |e| < 2^-16 g. Over a chunk, l then has a norm of
 * 2^-13 N at most, and e of 2^-28 N. Let W be the sum of N N' over the m chunks, where a prime
 * marks B's side. By the Cauchy-Schwarz inequality:
 *   - The products h h' of a chunk are summed exactly, and rounded once. That errs by u W in all.
 *   - The products l h' and h l' have magnitudes of 2^-12 W in all. They are summed first, two at a
 *     time, so that each is part of no more than 16 m + 1 rounded results. Adding c gives the first
 * t.
 *   - The rest are left out, which errs by (2^-26 + 2^-27) W.
 * So the last t strays by no more than
 *
 *     G = s u sum |t|  +  u v W,     with s = 1 and v = 1 + 3 / 8 + 2^-12 (16 m + 1).
 *
 * Each earlier t holds some l h' and h l' too soon, and may stray by 2^-12 W more. In D that counts
 * K times for each of the n blocks and the first c, so v gets 2^-12 (n + 1) K / u more. With the
 * same v for every i, and N^2 in place of a chunk's squares, what follows holds for this sum too.
 *
 * TOGETHER. At a chunk's end, |c| <= |t| + D + G. Within a chunk, |c| is at most that bound for the
 * chunk's end, plus the magnitudes of the products still to come. With r blocks that end in a chunk
 * (or r = 1 if L > 16), product i is still to come at floor(i / L) of those ends. P is at most x y,
 * where x and y are the largest 2^exponent in the chunk's elements of A and of B, or for a block of
 * several chunks, the sum of their x y. So for n blocks,
 *
 *     D + G <= (r K + s u) sum |t|  +  sum w_i |a_i b_i|  +  r (L + 1) q sum x y  +  n K (D + G),
 *
 * with w_i = u v_i + K floor(i / L). By the Cauchy-Schwarz inequality, the two sums in the middle
 * are at most the product of two norms, one of A's row and one of B's column, each the square root
 * of
 *
 *     sum w_i a_i^2  +  r (L + 1) q sum x^2.
 *
 * THE MARGIN. Up to TCEMU_MOST_BOUNDED_DEPTH products, n K is below 2^-8. The terms of higher order
 * in u and in 2^-13, and the roundings of the f32 arithmetic that computes the bound, come to less
 * than 2^-8 of it too. So the factor TCEMU_BOUND_MARGIN covers them all.
 *
 * Squares may underflow. So each chunk's N^2 has TCEMU_LEAST_SQUARED_SIZE added, and the squared
 * norm of a line gets at least u times that for each chunk. The product of two norms is then 2^-118
 * m or more, and the margin covers 2^-150 for each step that can underflow: those of a sum of
 * integers, which has under 20 m, and those of the bound. If either line is all zeros, its norm is
 * 0 instead, and both sums are c.
 *
 * The unit's result is an f32 number, and rounding keeps order. So it lies between t - bound and
 * t + bound as f32 arithmetic gives them. If it is zero it is +0, and the upper end is not -0. */
#ifndef TCEMU_OPS_GEMM_FILTER_BOUND_H
#define TCEMU_OPS_GEMM_FILTER_BOUND_H

#include "unit/unit.h"

enum {
    TCEMU_CHUNK = 16,
    TCEMU_BOUNDED_SCALE_BLOCK = 32,
    TCEMU_MOST_BOUNDED_DEPTH = 16384,
    TCEMU_LEAST_EXPONENT = -100,
    TCEMU_MOST_EXPONENT = 26,
    TCEMU_MOST_C_EXPONENT = 70
};

#define TCEMU_BOUND_MARGIN (1 + 0x1p-6F)
#define TCEMU_LEAST_SQUARED_SIZE 0x1p-94F

/* The bound is of_totals sum |t| + (A's norm) (B's norm). Each weight includes the margin. */
typedef struct tcemu_bound {
    float of_totals;
    /* In a squared norm: of a chunk's elements 2 j and 2 j + 1, squared, and of its x^2. */
    float of_pairs[TCEMU_CHUNK / 2];
    float of_largest;
    float least_squared_norm; /* Is added to that of a line that is not all zeros. */
} tcemu_bound;

/* Whether the proof covers the unit. */
bool tcemu_has_bound(const tcemu_unit *unit);

/* `run` is R. */
tcemu_bound tcemu_bound_of_floats(const tcemu_unit *unit, size_t chunks, int run);

/* Its weights change only from one block to the next. */
tcemu_bound tcemu_bound_of_integers(const tcemu_unit *unit, size_t chunks);

#endif
