/* The arithmetic of AMD's staged block (docs/reference/arithmetic.md) in 32-bit lanes. Significands
 * and exponents are kept apart, so the sums are right for all finite data, and only their rounding
 * has a rare case. A "field" is an exponent with f32's bias added, and a sum's "units" are its
 * value as an integer count of its last place. */
#ifndef TCEMU_OPS_GEMM_KERNEL_VECTOR_STAGED_H
#define TCEMU_OPS_GEMM_KERNEL_VECTOR_STAGED_H

#include "ops/gemm/kernel/vector/panels.h"

enum {
    STAGED_BITS = 24, /* The unit's fraction_bits: the path takes no other. */
    GUARD_BITS = 8,
    MOST_GROUPS = 2,
    /* Up to this E, no term of a block is infinite, NaN, or a product that overflows. */
    MOST_COMMON_FIELD = F32_BIAS + 120
};

/* The parameters that each copy of the loop is compiled for. */
typedef struct staged_layout {
    int block, group;
    tcemu_rounding term_rounding;
    bool inverts; /* Whether groups are joined in a ones' complement adder. */
    bool guarded; /* CDNA3's stages: alternate groups joined before c, and guard bits. */
} staged_layout;

typedef struct staged_rules {
    staged_layout layout;
    bool into_f16, into_bf16;
    bool may_lose_c, flushes_results;
    int headroom;            /* The unit's c_headroom. */
    int reach;               /* Its c_reach, with the headroom added. */
    int32_t least_kept_bits; /* A c whose exponent's bits are lower is flushed. */
    float zero;              /* Adding it decides whether a result can be -0. */
} staged_rules;

/* One block of a row of A and of a vector of B's columns, whose positions lie WIDTH elements apart.
 * A's significands are times 2^STAGED_BITS, so that each product is an integer. B's exponents carry
 * f32's bias, so that each product's is an exponent field. */
typedef struct staged_factors {
    const float *a;
    const int32_t *a_exponents;
    const floats *b;
    const ints *b_exponents;
} staged_factors;

/* A sum, in units of 2^(field - F32_BIAS - STAGED_BITS). */
typedef struct aligned_sum {
    ints units, field;
} aligned_sum;

/* `at` is the offset of the block's first position. */
INLINE staged_factors factors_at(const panel *a, const panel *b, size_t at, size_t row, size_t v)
{
    return (staged_factors){a->staged.significands + at + row, a->staged.exponents + at + row,
                            (const floats *)(b->staged.significands + at) + v,
                            (const ints *)(b->staged.exponents + at) + v};
}

/* The lanes of an infinity or a NaN hold any value until staged_rare.c replaces it, and may wrap.
 */
INLINE ints add_wrapping(ints x, ints y)
{
    return (ints)((words)x + (words)y);
}

INLINE floats power_at_field(ints fields)
{
    return (floats)((words)fields << F32_FRACTION_BITS);
}

INLINE ints sign_mask(floats values)
{
    return (ints)values >> 31;
}

INLINE floats product_at(staged_factors factors, ptrdiff_t position)
{
    return all_floats(factors.a[position * WIDTH]) * factors.b[position * VECTORS];
}

INLINE ints field_at(staged_factors factors, ptrdiff_t position)
{
    return factors.b_exponents[position * VECTORS] + factors.a_exponents[position * WIDTH];
}

INLINE int position_in(staged_layout layout, int group, int member)
{
    return layout.guarded ? group + member * (layout.block / layout.group)
                          : group * layout.group + member;
}

/* In ones' complement a negative term, even -0, is one unit low, and a shift down cuts its
 * magnitude. */
INLINE ints ones_complement(floats integers)
{
    return add_wrapping(truncate_to_ints(integers), sign_mask(integers));
}

INLINE ints cut_product(floats product, ints places, tcemu_rounding rounding)
{
    if (rounding == TCEMU_DOWN)
        return shift_down(truncate_to_ints(product), places);
    return add_wrapping(shift_down(ones_complement(product), places), -sign_mask(product));
}

INLINE aligned_sum add_group(staged_factors factors, staged_layout layout, int group)
{
    aligned_sum sum = {.field = field_at(factors, position_in(layout, group, 0))};
    if (layout.inverts)
        return (aligned_sum){ones_complement(product_at(factors, group)), sum.field};
    UNROLLED_FOR (int i = 1; i < layout.group; i++)
        sum.field = max_ints(sum.field, field_at(factors, position_in(layout, group, i)));
    UNROLLED_FOR (int i = 0; i < layout.group; i++) {
        int position = position_in(layout, group, i);
        ints places = sum.field - field_at(factors, position);
        sum.units = add_wrapping(
            sum.units, cut_product(product_at(factors, position), places, layout.term_rounding));
    }
    return sum;
}

INLINE ints join_groups(const aligned_sum groups[MOST_GROUPS], ints field)
{
    return add_wrapping(shift_down(groups[0].units, field - groups[0].field),
                        shift_down(groups[1].units, field - groups[1].field));
}

/* c as a sum of its own, whose exponent is c's less the headroom. */
INLINE aligned_sum read_c(floats c, const staged_rules *rules)
{
    ints own = max_ints(exponent_bits(c) >> F32_FRACTION_BITS, all_ints(1));
    /* The first factor leaves twice the significand: that of 2^127 is then a normal number too. */
    floats whole = c * power_at_field(2 * F32_BIAS + 1 - own) *
                   (float)(1 << (STAGED_BITS - 1 + rules->headroom));
    return (aligned_sum){rules->layout.inverts ? ones_complement(whole) : truncate_to_ints(whole),
                         own - rules->headroom};
}

/* The exponent that c counts with, less the headroom. */
INLINE ints nominal_field(aligned_sum c, const staged_rules *rules)
{
    if (!rules->into_f16)
        return c.field;
    return max_ints(c.field, all_ints(F32_BIAS + tcemu_min_exponent(TCEMU_F16) - rules->headroom));
}

INLINE ints products_field(const aligned_sum groups[MOST_GROUPS], staged_layout layout)
{
    if (layout.group == layout.block)
        return groups[0].field;
    return max_ints(groups[0].field, groups[1].field);
}

/* Leaves the zero of its sign where c is flushed or out of reach. */
INLINE aligned_sum drop_lost_c(aligned_sum term, floats c, const aligned_sum groups[MOST_GROUPS],
                               const staged_rules *rules)
{
    ints below = products_field(groups, rules->layout) - nominal_field(term, rules);
    ints lost = (below > rules->reach) | (exponent_bits(c) < rules->least_kept_bits);
    ints zero = rules->layout.inverts ? sign_mask(c) : (ints){0};
    return (aligned_sum){(ints)choose(lost, (words)zero, (words)term.units), term.field};
}

/* c alone, cut to where it meets products of this exponent. */
INLINE aligned_sum align_c(aligned_sum c, ints products, const staged_rules *rules)
{
    ints field = max_ints(products, nominal_field(c, rules));
    return (aligned_sum){shift_down(c.units, field - c.field), field};
}

/* `guard` gets the GUARD_BITS bits that follow the total's units. */
INLINE aligned_sum guarded_total(const aligned_sum groups[MOST_GROUPS], aligned_sum c,
                                 const staged_rules *rules, ints *guard)
{
    aligned_sum sum = {groups[0].units, products_field(groups, rules->layout)};
    if (rules->layout.group < rules->layout.block)
        sum.units = join_groups(groups, sum.field);
    aligned_sum total = align_c(c, sum.field, rules);
    ints places = total.field - sum.field;
    total.units = add_wrapping(total.units, shift_down(sum.units, places));
    ints reached = max_ints(places, all_ints(GUARD_BITS));
    words bits = (words)shift_down(sum.units, reached - GUARD_BITS) << (words)(reached - places);

    /* Normalising drops a guard bit for each bit of the total from 2^E up. A total of more than two
     * such bits needs a sum that was hardly shifted, and whose low guard bits are zero. */
    ints top = (total.units ^ total.units >> 31) >> STAGED_BITS;
    *guard = (ints)bits & ~(top | top >> 1) & ((1 << GUARD_BITS) - 1);
    return total;
}

INLINE aligned_sum add_to_c(const aligned_sum groups[MOST_GROUPS], aligned_sum c,
                            const staged_rules *rules, ints *guard)
{
    if (rules->layout.guarded)
        return guarded_total(groups, c, rules, guard);
    aligned_sum total = align_c(c, products_field(groups, rules->layout), rules);
    total.units = add_wrapping(total.units, join_groups(groups, total.field));
    /* With a negative c, it is the positive products that lose a unit, and c loses none. */
    if (rules->layout.inverts)
        total.units = add_wrapping(total.units, c.units >> 31 & (MOST_GROUPS + 1));
    *guard = (ints){0};
    return total;
}

/* Two parts of a total, each exact in f32. The low one is in units of the last guard bit. */
INLINE floats high_part(ints units)
{
    return to_floats(units & ~0xFF);
}

INLINE floats low_part(ints units, ints guard)
{
    return to_floats((units & 0xFF) << GUARD_BITS | guard);
}

/* Rounding to odd first makes the second rounding come out as a single one would. */
INLINE floats round_to_f16(aligned_sum total)
{
    ints is_long = (total.units ^ total.units >> 31) >= 1 << 20;
    ints dropped = is_long & 0x3F;
    ints odd = (total.units | ((total.units & dropped) + dropped)) & ~dropped;
    uint16_t codes[LANES];
    store_f16(codes, to_floats(odd) * power_at_field(total.field - STAGED_BITS));
    return load_f16(codes) + 0.0F;
}

typedef struct staged_block {
    staged_rules rules;
    staged_factors factors;
    aligned_sum groups[MOST_GROUPS], c;
} staged_block;

/* Results of any kind: subnormal, huge, infinite and NaN ones too. A bf16 is not yet truncated. */
floats ISA(rare_staged_block)(const tcemu_unit *unit, const staged_block *block, floats c);

#endif
