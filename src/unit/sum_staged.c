/* The block of CDNA3 and RDNA: products are aligned and added in groups, and the groups' sums are
 * aligned again to meet c. docs/reference/arithmetic.md gives the steps. */
#include "base/sizes.h"
#include "unit/block.h"

static tcemu_value made_nan(const tcemu_unit *unit, bool tagged)
{
    int bits = tcemu_formats[unit->accumulator].fraction_bits;
    uint64_t payload = tagged ? (uint64_t)unit->nan_tag << (64 - bits) : 0;
    return (tcemu_value){.kind = TCEMU_NAN, .negative = true, .significand = payload};
}

static tcemu_value limit_product(const tcemu_block *block, tcemu_value product)
{
    const tcemu_unit *unit = block->unit;
    if (!unit->product_overflow || product.kind != TCEMU_FINITE || !product.significand ||
        tcemu_leading_exponent(product) <= tcemu_max_exponent(unit->accumulator))
        return product;
    TCEMU_SIGNAL(block->operands->observer, overflowed);
    return (tcemu_value){.kind = TCEMU_INFINITE, .negative = product.negative};
}

/* Lays the products out group by group. Returns the NaN or infinity that they make, or zero. */
static tcemu_value gather_products(const tcemu_block *block, int size, tcemu_term *terms)
{
    const tcemu_unit *unit = block->unit;
    int groups = unit->block_size / size;
    bool nan_factor = false;
    tcemu_value special = {0};
    for (int position = 0; position < unit->block_size; position++) {
        size_t k = tcemu_block_k(block, (size_t)position);
        tcemu_value a;
        tcemu_value b;
        tcemu_block_factors(block, k, &a, &b);
        nan_factor = nan_factor || a.kind == TCEMU_NAN || b.kind == TCEMU_NAN;
        tcemu_value product = tcemu_block_multiply(block, k, a, b);
        if (unit->normalize_products)
            product = tcemu_normalized(product);
        product = limit_product(block, product);
        if (product.kind != TCEMU_FINITE)
            special = tcemu_add(special, product, TCEMU_NEAREST_EVEN);
        int place =
            unit->stage_alternates ? position % groups * size + position / groups : position;
        terms[place] =
            (tcemu_term){.value = product, .k = k, .takes_part = !tcemu_is_zero(product)};
    }
    return special.kind == TCEMU_NAN ? made_nan(unit, nan_factor || unit->tag_invalid) : special;
}

/* The products' NaN comes before c's. */
static tcemu_value special_result(const tcemu_unit *unit, tcemu_value products, tcemu_value c)
{
    if (products.kind == TCEMU_NAN || c.kind == TCEMU_NAN)
        return products.kind == TCEMU_NAN ? products : c;
    tcemu_value sum = tcemu_add(products, c, TCEMU_NEAREST_EVEN);
    return sum.kind == TCEMU_NAN ? made_nan(unit, unit->tag_invalid) : sum;
}

/* A sum counts with the exponent that its terms were aligned to, even if they cancel. */
static tcemu_term sum_as_term(tcemu_value sum, int exponent, size_t k)
{
    sum.nominal_exponent = exponent;
    return (tcemu_term){.value = sum, .k = k, .takes_part = exponent != TCEMU_NO_FLOOR};
}

static tcemu_term add_group(const tcemu_block *block, tcemu_term *products, int size)
{
    if (size == 1)
        return products[0];
    int exponent = 0;
    tcemu_value sum = tcemu_align_and_add(block, products, size, &exponent);
    return sum_as_term(sum, exponent, products[0].k);
}

static int largest_exponent(const tcemu_term *terms, int count)
{
    int exponent = TCEMU_NO_FLOOR;
    for (int i = 0; i < count; i++) {
        if (terms[i].takes_part)
            exponent = tcemu_max(exponent, terms[i].value.nominal_exponent);
    }
    return exponent;
}

/* A ones' complement adder negates by inverting bits, which leaves one unit too many on each term
 * whose sign is not c's, a zero included. */
static tcemu_int128 cut_to_join(const tcemu_unit *unit, tcemu_value value, int last_bit,
                                bool c_negative)
{
    bool inverts = unit->join_rounding == TCEMU_JOIN_ONES_COMPLEMENT;
    tcemu_int128 magnitude =
        (tcemu_int128)tcemu_quantize(value, last_bit, inverts ? TCEMU_TOWARD_ZERO : TCEMU_DOWN);
    magnitude += inverts && value.negative != c_negative;
    return value.negative ? -magnitude : magnitude;
}

static tcemu_value add_aligned(const tcemu_block *block, const tcemu_term *terms, int count,
                               int exponent, int last_bit)
{
    tcemu_int128 total = 0;
    for (int i = 0; i < count; i++)
        total += terms[i].aligned;
    tcemu_value sum = tcemu_value_from_integer(total, last_bit);
    TCEMU_OBSERVE(block->operands->observer, aligned, terms, count, exponent, sum);
    return sum;
}

static tcemu_term join_sums(const tcemu_block *block, tcemu_term *sums, int count, bool c_negative)
{
    int exponent = largest_exponent(sums, count);
    int last_bit = exponent - block->unit->fraction_bits;
    for (int i = 0; i < count; i++)
        sums[i].aligned = cut_to_join(block->unit, sums[i].value, last_bit, c_negative);
    return sum_as_term(add_aligned(block, sums, count, exponent, last_bit), exponent, sums[0].k);
}

/* `sums` has room for c after them. */
static tcemu_value join_c(const tcemu_block *block, tcemu_term *sums, int count, tcemu_value c)
{
    const tcemu_unit *unit = block->unit;
    c.nominal_exponent = tcemu_min_exponent(unit->accumulator);
    if (c.significand)
        c.nominal_exponent = tcemu_max(c.nominal_exponent, tcemu_leading_exponent(c));
    int exponent = tcemu_max(largest_exponent(sums, count), c.nominal_exponent - unit->c_headroom);
    int c_last_bit = exponent - unit->fraction_bits;
    int last_bit = c_last_bit - unit->sum_guard_bits;

    for (int i = 0; i < count; i++)
        sums[i].aligned = cut_to_join(unit, sums[i].value, last_bit, c.negative);
    sums[count] = (tcemu_term){.value = c, .k = TCEMU_TERM_C, .takes_part = true};
    if (!unit->c_reach || exponent - c.nominal_exponent <= unit->c_reach)
        sums[count].aligned = cut_to_join(unit, c, c_last_bit, c.negative) *
                              ((tcemu_int128)1 << unit->sum_guard_bits);
    return add_aligned(block, sums, count + 1, exponent, last_bit);
}

/* Keeps `bits` bits after the leading one, or after 2^least if that is higher. */
static tcemu_value shorten(tcemu_value value, int bits, int least, tcemu_rounding rounding)
{
    int last_bit = tcemu_max(tcemu_leading_exponent(value), least) - bits;
    if (last_bit > value.exponent) {
        value.significand = tcemu_quantize(value, last_bit, rounding);
        value.exponent = last_bit;
    }
    return value;
}

/* The first rounding, and the only one unless the unit has a `round_through`. */
static tcemu_rounded round_first(const tcemu_unit *unit, tcemu_value exact)
{
    tcemu_value total = exact;
    tcemu_format format = unit->round_through ? unit->round_through : unit->accumulator;
    tcemu_rounding rounding = unit->round_through ? TCEMU_NEAREST_EVEN : unit->rounding;
    int bits = unit->round_through ? tcemu_formats[format].fraction_bits : tcemu_result_bits(unit);
    if (unit->normalized_bits)
        total = shorten(total, unit->normalized_bits, tcemu_min_exponent(format), TCEMU_DOWN);
    /* A unit without subnormal results rounds at full precision, and then looks at the exponent. */
    if (unit->flush_outputs)
        total = tcemu_flush(shorten(total, bits, TCEMU_NO_FLOOR, rounding), format, true);
    tcemu_value result =
        tcemu_decode(format, tcemu_encode_short(total, format, bits, rounding, unit->overflow));
    if (tcemu_is_zero(result) && !unit->signed_underflow)
        result.negative = false;
    return (tcemu_rounded){
        exact, result, format, bits, rounding, unit->overflow, unit->flush_outputs};
}

static tcemu_value round_total(const tcemu_block *block, tcemu_value total)
{
    const tcemu_unit *unit = block->unit;
    tcemu_rounded first = round_first(unit, total);
    if (unit->round_through) {
        TCEMU_OBSERVE(block->operands->observer, rounded, &first);
        tcemu_block_show_term(block, TCEMU_TERM_SUM, first.result);
    }
    uint64_t code = tcemu_encode_short(first.result, unit->accumulator, tcemu_result_bits(unit),
                                       unit->rounding, unit->overflow);
    return tcemu_block_result(block, unit->round_through ? first.result : total, code);
}

tcemu_value tcemu_sum_staged(const tcemu_block *block, tcemu_value c)
{
    const tcemu_unit *unit = block->unit;
    int size = unit->stage_size ? unit->stage_size : unit->block_size;
    int count = unit->block_size / size;
    tcemu_term terms[TCEMU_MAX_BLOCK_SIZE + 1];
    tcemu_value special = gather_products(block, size, terms);
    if (special.kind != TCEMU_FINITE || c.kind != TCEMU_FINITE) {
        tcemu_block_show_term(block, TCEMU_TERM_C, c);
        for (int i = 0; i < unit->block_size; i++)
            tcemu_block_show_term(block, terms[i].k, terms[i].value);
        return tcemu_block_round(block, special_result(unit, special, c));
    }

    for (int group = 0; group < count; group++)
        terms[group] = add_group(block, &terms[(ptrdiff_t)group * size], size);
    if (count > 1 && unit->stage_join == TCEMU_JOIN_BEFORE_C) {
        terms[0] = join_sums(block, terms, count, c.negative);
        count = 1;
    }
    c = tcemu_block_flush_c(block, c, unit->accumulator, unit->flush_c);
    return round_total(block, join_c(block, terms, count, c));
}
