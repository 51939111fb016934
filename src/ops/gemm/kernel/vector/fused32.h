/* The fused block in 32-bit lanes.
 *
 * A product of significands of 12 bits or fewer is exact in f32, and so is its multiple by
 * 2^(F-E). Converting that to int32 is the unit's cut, and converting the sum back its rounding.
 *
 * To stay within f32's range, each row of A and column of B is scaled by a power of two for the
 * length of a panel, so that the largest possible product has the exponent field TOP_FIELD. An
 * exponent then fits in a byte, and one vector of bytes finds E for WIDTH outputs. All this holds
 * while E is within MOST_DISTANCE of the top. A row that leaves that range, or that meets an
 * infinity or a NaN, is done again by the fused64 path. */
#ifndef TCEMU_OPS_GEMM_KERNEL_VECTOR_FUSED32_H
#define TCEMU_OPS_GEMM_KERNEL_VECTOR_FUSED32_H

#include "ops/gemm/kernel/vector/paths.h"

enum {
    /* So uneven that A times 2^(F-E) is a normal f32 too. */
    A_TOP_EXPONENT = 93,
    B_TOP_EXPONENT = -30,
    TOP_FIELD = F32_BIAS + A_TOP_EXPONENT + B_TOP_EXPONENT,
    MOST_DISTANCE = 64,
    TRUSTED_FIELD = TOP_FIELD - MOST_DISTANCE + 1,
    /* A lane's largest exponent counts as at least this, so that two steps can scale c. */
    LEAST_LANE_FIELD = F32_BIAS - 90,
    BLOCK_MULTIPLE = 4,
    ROWS_AT_ONCE = 32
};

#define FIELD(field) ((uint32_t)(field) << F32_FRACTION_BITS)

/* One row of outputs, scaled. Exponents are kept as the exponent fields of f32 values. */
typedef struct fused32_row {
    floats c[VECTORS];
    floats scales[VECTORS]; /* 2^(F-E) */
    /* A sum's low 32 bits, and where it may need more, nearly all but its low 16. */
    words sums[VECTORS];
    ints highs[VECTORS];
    words largest;       /* The products' largest exponent, with vector v's in byte v. */
    words least_quantum; /* 2^(E-F), unsigned, so that a block of no terms does not count. */
    /* Only where the limits are watched. */
    words floor; /* In bytes too. */
    ints smallest_normal[VECTORS];
    ints most_exponent;
    floats waiting[VECTORS]; /* The c that joins after the step. */
} fused32_row;

typedef struct fused32_rows {
    const micro_tile *tile;
    size_t first, count;
    /* Whether the floor, subnormal results and overflow are seen to. If not, the conversion to f32
     * does the rounding. */
    bool watches_limits;
    fused32_row rows[ROWS_AT_ONCE];
} fused32_rows;

/* In two steps of one sign, since 2^shift itself may be beyond f32. */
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

/* If so, a tiny element of A may stand in for a zero. Then an integer add to its exponent can do
 * the multiplication by 2^(F-E), on any of the CPU's pipes. */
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

/* The terms stay below (4 L + 2) 2^E. */
INLINE bool carries_suffice(const tcemu_unit *unit)
{
    return unit->carry_bits == TCEMU_UNLIMITED ||
           INT64_C(1) << unit->carry_bits > 2 * (int64_t)unit->block_size;
}

/* `second` gets the scaled values, and for A, if tiny terms are dropped, their bits less those
 * of 1. `third` gets bytes that say how far an exponent lies below its lane's largest: for B that
 * distance, or 255 for a zero, with vector v's in byte v of each word; for A, TOP_FIELD less the
 * distance, or 0 for a zero, in all four. So A's byte less B's, stopping at 0, is the product's
 * exponent field. If products are normalised, it gets magnitudes instead. */
void ISA(prepare_fused32_panel)(const micro_tile *tile, panel *packed, bool is_a);

/* Takes each row's c through all of the tile's blocks. */
void ISA(run_fused32_blocks)(fused32_rows *work);

#endif
