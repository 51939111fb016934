/* The block of CDNA3 and RDNA, in the steps of docs/reference/arithmetic.md. */
#include "oracle/block.h"

/* The exponent of a term that takes no part. */
#define FAR_BELOW (-1000000L)

static long highest(long left, long right)
{
    return left > right ? left : right;
}

static long product_term(mpfr_ptr value, const oracle_block *block, size_t position)
{
    const oracle_unit *unit = block->unit;
    oracle_factors factors = tcemu_oracle_factors(block, position);
    tcemu_oracle_product(value, factors);
    if (!mpfr_regular_p(value))
        return FAR_BELOW;
    long leading = tcemu_oracle_exponent(value);
    if (unit->stages.product_overflow && leading > tcemu_format_describe(unit->result.format)->bias)
        mpfr_set_inf(value, mpfr_sgn(value));
    if (unit->normalize_products)
        return leading;
    return tcemu_oracle_field_exponent(factors.a) + tcemu_oracle_field_exponent(factors.b);
}

static oracle_code own_nan(const oracle_unit *unit, bool tagged)
{
    oracle_code nan = {tcemu_oracle_recode(0xFFC00000, TCEMU_F32, unit->result),
                       unit->result.format};
    uint64_t field = (UINT64_C(1) << tcemu_format_describe(nan.format)->fraction_bits) - 1;
    if (tagged)
        nan.bits |= (uint64_t)unit->stages.nan_tag & field;
    return nan;
}

/* The plain sum, of which only a NaN or an infinity is of use. */
static oracle_total plain_total(mpfr_ptr sum, const oracle_block *block)
{
    const oracle_unit *unit = block->unit;
    ORACLE_TERM(value);
    mpfr_set_zero(sum, 1);
    bool tagged = unit->stages.tag_invalid;
    for (size_t i = 0; i < block->size; i++) {
        oracle_factors factors = tcemu_oracle_factors(block, i);
        tagged = tagged || tcemu_oracle_is_nan(factors.a) || tcemu_oracle_is_nan(factors.b);
        product_term(value, block, i);
        mpfr_add(sum, sum, value, MPFR_RNDN);
    }
    bool from_c = !mpfr_nan_p(sum) && tcemu_oracle_is_nan(block->c);
    tcemu_oracle_value(value, block->c);
    mpfr_add(sum, sum, value, MPFR_RNDN);
    return (oracle_total){sum, from_c ? block->c : own_nan(unit, tagged)};
}

static size_t group_size(const oracle_block *block)
{
    int size = block->unit->stages.size;
    return size == ORACLE_UNSET ? block->size : (size_t)size;
}

static size_t group_count(const oracle_block *block)
{
    int size = block->unit->stages.size;
    return size == ORACLE_UNSET ? 1 : block->size / (size_t)size;
}

static size_t member(const oracle_block *block, size_t group, size_t index)
{
    return block->unit->stages.alternates ? group + index * group_count(block)
                                          : group * group_size(block) + index;
}

/* Step 1. Sets the group's sum, and returns its exponent. */
static long group_sum(mpfr_ptr sum, const oracle_block *block, size_t group)
{
    const oracle_unit *unit = block->unit;
    if (group_size(block) == 1)
        return product_term(sum, block, group);
    ORACLE_TERM(value);
    long exponent = unit->exponent_floor == ORACLE_UNSET ? FAR_BELOW : unit->exponent_floor;
    for (size_t i = 0; i < group_size(block); i++)
        exponent = highest(exponent, product_term(value, block, member(block, group, i)));
    mpfr_set_zero(sum, 1);
    for (size_t i = 0; i < group_size(block); i++) {
        product_term(value, block, member(block, group, i));
        tcemu_oracle_cut(value, exponent, unit);
        mpfr_add(sum, sum, value, MPFR_RNDN);
    }
    tcemu_oracle_limit_carries(sum, exponent, unit);
    return exponent;
}

static void cut_for_join(mpfr_ptr value, long last_place, const oracle_unit *unit, mpfr_srcptr c)
{
    if (!unit->stages.ones_complement) {
        tcemu_oracle_round_to_multiple(value, last_place, TCEMU_DOWN);
        return;
    }
    bool negative = mpfr_signbit(value);
    tcemu_oracle_round_to_multiple(value, last_place, TCEMU_TOWARD_ZERO);
    if (negative != (bool)mpfr_signbit(c)) {
        ORACLE_TERM(extra);
        mpfr_set_si_2exp(extra, negative ? -1 : 1, last_place, MPFR_RNDN);
        mpfr_add(value, value, extra, MPFR_RNDN);
    }
}

static void add_groups(mpfr_ptr sum, const oracle_block *block, long last_place, mpfr_srcptr c)
{
    ORACLE_TERM(value);
    mpfr_set_zero(sum, 1);
    for (size_t group = 0; group < group_count(block); group++) {
        group_sum(value, block, group);
        cut_for_join(value, last_place, block->unit, c);
        mpfr_add(sum, sum, value, MPFR_RNDN);
    }
}

/* Steps 2 and 3. */
static void staged_total(mpfr_ptr sum, const oracle_block *block)
{
    const oracle_unit *unit = block->unit;
    const oracle_stages *stages = &unit->stages;
    ORACLE_TERM(c);
    tcemu_oracle_value(c, block->c);
    long c_exponent = tcemu_oracle_min_exponent(unit->result.format);
    if (!mpfr_zero_p(c) && tcemu_oracle_exponent(c) >= c_exponent)
        c_exponent = tcemu_oracle_exponent(c);
    else if (stages->flush_c)
        mpfr_mul_ui(c, c, 0, MPFR_RNDN);

    long products_exponent = FAR_BELOW;
    for (size_t group = 0; group < group_count(block); group++)
        products_exponent = highest(products_exponent, group_sum(sum, block, group));
    long exponent = highest(products_exponent, c_exponent - stages->c_headroom);
    long sums_last_place = exponent - unit->fraction_bits - stages->sum_guard_bits;
    if (stages->join_with_c || group_count(block) == 1) {
        add_groups(sum, block, sums_last_place, c);
    } else {
        add_groups(sum, block, products_exponent - unit->fraction_bits, c);
        cut_for_join(sum, sums_last_place, unit, c);
    }
    if (stages->c_reach != ORACLE_UNSET && c_exponent < exponent - stages->c_reach)
        mpfr_set_zero(c, 1);
    cut_for_join(c, exponent - unit->fraction_bits, unit, c);
    mpfr_add(sum, sum, c, MPFR_RNDN);
    if (mpfr_zero_p(sum))
        mpfr_set_zero(sum, 1);
}

/* Step 4, but for the rounding that follows `round_through`. */
static void round_once(mpfr_ptr sum, const oracle_unit *unit)
{
    const oracle_stages *stages = &unit->stages;
    oracle_target target = unit->result;
    if (stages->round_through)
        target = tcemu_oracle_target(stages->round_through, TCEMU_NEAREST_EVEN, target.overflow);
    long least = tcemu_oracle_min_exponent(target.format);
    if (stages->normalized_bits != ORACLE_UNSET && !mpfr_zero_p(sum))
        tcemu_oracle_round_to_multiple(
            sum, highest(tcemu_oracle_exponent(sum), least) - stages->normalized_bits, TCEMU_DOWN);
    if (unit->flush_outputs && !mpfr_zero_p(sum)) {
        tcemu_oracle_round_to_multiple(sum, tcemu_oracle_exponent(sum) - target.fraction_bits,
                                       target.rounding);
        if (tcemu_oracle_exponent(sum) < least)
            mpfr_mul_ui(sum, sum, 0, MPFR_RNDN);
    }
    tcemu_oracle_decode(sum, target.format, tcemu_oracle_encode(sum, target));
    if (mpfr_zero_p(sum) && !stages->signed_underflow)
        mpfr_set_zero(sum, 1);
}

uint64_t tcemu_oracle_sum_staged(const oracle_block *block)
{
    ORACLE_SUM(sum);
    oracle_total total = plain_total(sum, block);
    if (mpfr_number_p(sum)) {
        staged_total(sum, block);
        round_once(sum, block->unit);
    }
    return tcemu_oracle_finish(block->unit, total);
}
