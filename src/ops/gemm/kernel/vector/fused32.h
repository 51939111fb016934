/* The fused block in 32-bit lanes: the quick path of NVIDIA's units. As in
 * docs/reference/arithmetic.md, a block has L products, E is the largest exponent among its terms,
 * and each term is cut F bits below 2^E. A "field" is an exponent as f32 stores it, with the bias
 * added.
 *
 * A product of significands of 12 bits or fewer is exact in f32, and so is its multiple by
 * 2^(F-E). Converting that to int32 is the unit's cut, and converting the sum back its rounding.
 *
 * To stay within f32's range, each row of A and column of B is scaled by a power of two, its
 * "shift", for the length of a panel, so that the largest possible product has the field TOP_FIELD.
 * An exponent then fits in a byte, and one vector of bytes finds E for WIDTH outputs. All this
 * holds while E is within MOST_DISTANCE of the top. A row that leaves that range, or that meets an
 * infinity or a NaN, is done again by the fused64 path.
 *
 * The accumulator's limits are the unit's exponent floor, subnormal results and overflow. Most data
 * comes near none of them, so the loops have two variants, of which only one watches the limits. */
#ifndef TCEMU_OPS_GEMM_KERNEL_VECTOR_FUSED32_H
#define TCEMU_OPS_GEMM_KERNEL_VECTOR_FUSED32_H

#include "ops/gemm/kernel/vector/paths.h"

enum {
    /* What the largest element of a lane is scaled to. A gets the greater share, so that A times
     * 2^(F-E) is a normal f32 too. */
    A_TOP_EXPONENT = 93,
    B_TOP_EXPONENT = -30,
    TOP_FIELD = F32_BIAS + A_TOP_EXPONENT + B_TOP_EXPONENT,
    MOST_DISTANCE = 63,
    /* The byte of a lane's largest exponent. Two have their top bit set unless one is a zero's. */
    TOP_BYTE = 2 * MOST_DISTANCE + 1,
    /* The least E that the bytes give exactly. */
    TRUSTED_FIELD = TOP_FIELD - MOST_DISTANCE + 1,
    /* A lane's largest exponent counts as at least this, so that two multiplications can scale c.
     */
    LEAST_LANE_FIELD = F32_BIAS - 90,
    BLOCK_MULTIPLE = 4,
    ROWS_AT_ONCE = 32
};

#define FIELD(field) ((uint32_t)(field) << F32_FRACTION_BITS)

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares its argument. */
#define FOR_EACH_VECTOR(v) UNROLLED_FOR (size_t v = 0; v < VECTORS; v++)

/* One row of outputs, scaled. Exponents are kept as the exponent fields of f32 values. */
typedef struct fused32_row {
    floats c[VECTORS];
    floats scales[VECTORS]; /* 2^(F-E) */
    /* A sum's low 32 bits. Where it may need more, `highs` adds up its parts without their low 16
     * bits, and the two together give it exactly. */
    words sums[VECTORS];
    ints highs[VECTORS];
    words largest;       /* The products' largest exponent, with vector v's in byte v. */
    words least_quantum; /* The least 2^(E-F) so far, unsigned so that empty blocks lose. */
    /* Only where the limits are watched. */
    words floor; /* The unit's exponent floor, scaled, in bytes as `largest` is. */
    ints smallest_normal[VECTORS];
    ints most_exponent;
    floats waiting[VECTORS]; /* The c that joins after the step. */
} fused32_row;

typedef struct fused32_rows {
    const micro_tile *tile;
    size_t first, count;
    /* If not, the conversion of a sum to f32 does all of the rounding. */
    bool watches_limits;
    fused32_row rows[ROWS_AT_ONCE];
} fused32_rows;

/* 2^shift as two factors, since it may itself be beyond f32. */
typedef struct scaling {
    floats half, rest;
} scaling;

INLINE scaling scaling_by(ints shifts)
{
    return (scaling){powers_of_two(shifts >> 1), powers_of_two(shifts - (shifts >> 1))};
}

INLINE floats scaled(floats values, scaling by)
{
    return values * by.half * by.rest;
}

/* Byte `vector` of each word, where f32 has its exponent. */
INLINE ints byte_as_exponent(words bytes, size_t vector)
{
    int shift = F32_FRACTION_BITS - 8 * (int)vector;
    return (ints)((shift > 0 ? bytes << shift : bytes >> -shift) & F32_EXPONENT);
}

/* Whether the cut makes zero of a tiny term. If so, a tiny element of A can stand in for a zero, so
 * that all are normal numbers. An integer addition to the exponent then multiplies one by 2^(F-E),
 * and more of the CPU's pipes can add than multiply. */
INLINE bool drops_tiny_terms(int term_rounding)
{
    return term_rounding != TCEMU_UP && term_rounding != TCEMU_DOWN &&
           term_rounding != TCEMU_STICKY;
}

/* Whether a product matters however small it is, so that none may underflow. */
INLINE bool needs_tiny_terms(const tcemu_unit *unit)
{
    return unit->normalize_products || !drops_tiny_terms(unit->term_rounding);
}

/* Whether the unit's adder can never overflow: a block's sum stays below (4 L + 2) 2^E. */
INLINE bool carries_suffice(const tcemu_unit *unit)
{
    return unit->carry_bits == TCEMU_UNLIMITED ||
           INT64_C(1) << unit->carry_bits > 2 * (int64_t)unit->block_size;
}

/* Fills a panel's `fused32` part.
 *
 * `scaled` gets the values times their lanes' 2^shift. If tiny terms are dropped, A's have the bits
 * of 1.0 subtracted, so that adding the bits of a power of two multiplies by it.
 *
 * `exponents` gets bytes: TOP_BYTE less how far an exponent lies below its lane's largest, or 0 for
 * a zero. B has vector v's in byte v of each word, and A the same in all four. So adding two words
 * adds four pairs of exponents. If the unit normalises its products, it gets magnitudes instead. */
void ISA(prepare_fused32_panel)(const micro_tile *tile, panel *packed, bool is_a);

/* Takes each row's c through all of the tile's blocks. */
void ISA(run_fused32_blocks)(fused32_rows *work);

#endif
