/* NVIDIA's fused block, in the steps of docs/reference/arithmetic.md. */
#include "oracle/block.h"

#define NO_PART LONG_MIN

/* Each of these sets a term's value, and returns its exponent or NO_PART. */
static long c_term(mpfr_ptr value, const oracle_block *block)
{
    tcemu_oracle_value(value, block->c);
    return mpfr_zero_p(value) ? NO_PART : tcemu_oracle_field_exponent(block->c);
}

static long scale_exponent(oracle_factors factors)
{
    return tcemu_oracle_field_exponent(factors.scale_a) +
           tcemu_oracle_field_exponent(factors.scale_b);
}

static long product_term(mpfr_ptr value, const oracle_block *block, size_t position)
{
    oracle_factors factors = tcemu_oracle_factors(block, position);
    tcemu_oracle_product(value, factors);
    if (mpfr_zero_p(value))
        return NO_PART;
    return tcemu_oracle_field_exponent(factors.a) + tcemu_oracle_field_exponent(factors.b) +
           scale_exponent(factors);
}

/* Products of 8-bit codes span 2^-34 to 2^32, so their sum fits a term. */
static long group_term(mpfr_ptr value, const oracle_block *block, size_t first, size_t count)
{
    ORACLE_TERM(product);
    long exponent = NO_PART;
    mpfr_set_zero(value, 1);
    for (size_t i = first; i < first + count; i++) {
        oracle_factors factors = tcemu_oracle_factors(block, i);
        tcemu_oracle_product(product, factors);
        mpfr_add(value, value, product, MPFR_RNDN);
        if (!mpfr_zero_p(product))
            exponent = scale_exponent(factors);
    }
    return exponent;
}

static size_t term_count(const oracle_block *block)
{
    int group = block->unit->group_size;
    return 1 + block->size / (group == ORACLE_UNSET ? 1 : (size_t)group);
}

static long term(mpfr_ptr value, const oracle_block *block, size_t index)
{
    int group = block->unit->group_size;
    if (index == 0)
        return c_term(value, block);
    long exponent = group == ORACLE_UNSET
                        ? product_term(value, block, index - 1)
                        : group_term(value, block, (index - 1) * (size_t)group, (size_t)group);
    if (!block->unit->normalize_products)
        return exponent;
    return mpfr_zero_p(value) ? NO_PART : tcemu_oracle_exponent(value);
}

void tcemu_oracle_cut(mpfr_ptr value, long exponent, const oracle_unit *unit)
{
    long last_place = exponent - unit->fraction_bits;
    ORACLE_TERM(whole);
    mpfr_set(whole, value, MPFR_RNDN);
    tcemu_oracle_round_to_multiple(value, last_place, unit->term_rounding);
    if (unit->sticky && !mpfr_equal_p(value, whole)) {
        ORACLE_TERM(sticky_bit);
        mpfr_set_si_2exp(sticky_bit, mpfr_sgn(whole), last_place - 1, MPFR_RNDN);
        mpfr_add(value, value, sticky_bit, MPFR_RNDN);
    }
}

/* Holds a sum to [-2^top, 2^top - 2^last_place]. */
static void fit_adder(mpfr_ptr sum, long top, long last_place, bool saturates)
{
    mpz_t units, limit;
    mpz_inits(units, limit, NULL);
    mpfr_div_2si(sum, sum, last_place, MPFR_RNDN);
    mpfr_get_z(units, sum, MPFR_RNDN);
    mpz_setbit(limit, (mp_bitcnt_t)(top - last_place));
    if (!saturates) {
        mpz_add(units, units, limit);
        mpz_fdiv_r_2exp(units, units, (mp_bitcnt_t)(top - last_place + 1));
        mpz_sub(units, units, limit);
    } else if (mpz_cmp(units, limit) >= 0) {
        mpz_sub_ui(units, limit, 1);
    } else if (mpz_cmpabs(units, limit) > 0) {
        mpz_neg(units, limit);
    }
    mpfr_set_z_2exp(sum, units, last_place, MPFR_RNDN);
    mpz_clears(units, limit, NULL);
}

void tcemu_oracle_limit_carries(mpfr_ptr sum, long exponent, const oracle_unit *unit)
{
    if (unit->carry_bits != ORACLE_UNSET)
        fit_adder(sum, exponent + 1 + unit->carry_bits,
                  exponent - unit->fraction_bits - unit->sticky, unit->carry_saturates);
}

uint64_t tcemu_oracle_sum_fused(const oracle_block *block)
{
    const oracle_unit *unit = block->unit;
    ORACLE_SUM(sum);
    ORACLE_TERM(value);
    oracle_total total = tcemu_oracle_total(sum, block);
    if (!mpfr_number_p(sum))
        return tcemu_oracle_finish(unit, total);

    long largest = unit->exponent_floor == ORACLE_UNSET ? NO_PART : unit->exponent_floor;
    for (size_t i = 0; i < term_count(block); i++) {
        long exponent = term(value, block, i);
        largest = exponent > largest ? exponent : largest;
    }
    if (largest == NO_PART)
        return 0;

    mpfr_set_zero(sum, 1);
    for (size_t i = 0; i < term_count(block); i++) {
        term(value, block, i);
        tcemu_oracle_cut(value, largest, unit);
        mpfr_add(sum, sum, value, MPFR_RNDN);
    }
    tcemu_oracle_limit_carries(sum, largest, unit);

    uint64_t result = tcemu_oracle_finish(unit, total);
    tcemu_oracle_decode(value, unit->result.format, result);
    return mpfr_zero_p(value) ? 0 : result;
}
