#include "record/kinds.h"

#include "base/sizes.h"

enum {
    ALL_BITS = 64,
    ALWAYS = 256,
    SCALES_REACH = 200 /* binades, which leaves two ue8m0 scales room to stray */
};

/* No two arguments of one call may both draw: compilers evaluate them in different orders. */
static int between(struct recipe *r, int low, int high)
{
    return random_between(r->random, low, tcemu_max(low, high));
}

static bool one_in(struct recipe *r, int n)
{
    return between(r, 1, n) == 1;
}

static int lowest_product(const struct recipe *r)
{
    return float_tiniest_exponent(&r->a_type) + float_tiniest_exponent(&r->b_type);
}

static int highest_product(const struct recipe *r)
{
    return r->a_type.max_exponent + r->b_type.max_exponent;
}

static struct draw exponents(int low, int high)
{
    return (struct draw){.low = low, .high = high, .fraction_bits = ALL_BITS};
}

/* Sets a and b so that their products' exponents reach down `span` from `top`, or from as near to
 * it as the types allow. Returns the top that they do reach. */
static int aim(struct recipe *r, struct draw *a, struct draw *b, int top, int span)
{
    int a_tiniest = float_tiniest_exponent(&r->a_type);
    int b_tiniest = float_tiniest_exponent(&r->b_type);
    top -= r->scale_exponent;
    top = tcemu_min(tcemu_max(top, lowest_product(r) + span), highest_product(r));
    int a_span = span / 2;
    int a_top = between(r, tcemu_max(a_tiniest + a_span, top - r->b_type.max_exponent),
                        tcemu_min(r->a_type.max_exponent, top - b_tiniest - (span - a_span)));
    *a = exponents(a_top - a_span, a_top);
    *b = exponents(top - a_top - (span - a_span), top - a_top);
    return top + r->scale_exponent;
}

/* Narrow elements get near such an exponent only through their scales. Call it before aiming. */
static void scale_toward(struct recipe *r, int exponent)
{
    if (r->scales_have_range)
        r->scale_exponent = tcemu_clamp(exponent, -SCALES_REACH, SCALES_REACH);
}

static int aim_products(struct recipe *r, int top, int span)
{
    return aim(r, &r->a, &r->b, top, span);
}

/* Leaves about `count` products of a result non-zero. */
static void thin_out(struct recipe *r, int count)
{
    r->a.zeros = tcemu_max(0, ALWAYS - ALWAYS * count / r->products);
}

static void shorten_fractions(struct recipe *r)
{
    r->a.fraction_bits = one_in(r, 2) ? 0 : between(r, 1, 4);
    r->b.fraction_bits = one_in(r, 2) ? 0 : between(r, 1, 4);
}

static void normal(struct recipe *r)
{
    r->a = r->b = exponents(-3, 1);
    r->c = exponents(-3, 3);
}

/* A unit may align a subnormal factor by its format's least exponent, and not by its value's. That
 * shows only where the other factor is large enough for their product to lead the sum. */
static void subnormal_times_large(struct recipe *r)
{
    bool in_a = one_in(r, 2);
    const struct float_layout *small = in_a ? &r->a_type : &r->b_type;
    const struct float_layout *large = in_a ? &r->b_type : &r->a_type;
    int top = between(r, large->max_exponent / 4, large->max_exponent);
    *(in_a ? &r->a : &r->b) = exponents(float_tiniest_exponent(small), small->min_exponent - 1);
    *(in_a ? &r->b : &r->a) = exponents(top - between(r, 8, 32), top);
    r->c = exponents(top + small->min_exponent - 16, top + small->min_exponent - 4);
    r->c.zeros = ALWAYS / 4;
}

static void wide_range(struct recipe *r)
{
    if (one_in(r, 4)) {
        subnormal_times_large(r);
        return;
    }
    int span = between(r, 10, r->d_type.fraction_bits + 30);
    int top = aim_products(r, tcemu_min(span / 2, r->d_type.max_exponent - 4), span);
    r->c = exponents(top - span, top + 2);
    r->scale_spread = 16;
}

static void raw_bits(struct recipe *r)
{
    r->a.raw = r->b.raw = r->c.raw = true;
    r->scale_spread = ALWAYS;
}

static void inf_and_nan(struct recipe *r)
{
    normal(r);
    /* One tile in four has so many that two NaNs meet in a sum, and show which payload wins. */
    int chance = one_in(r, 4) ? ALWAYS / 3 : tcemu_max(1, ALWAYS / 3 / r->products);
    r->a.specials = r->b.specials = chance;
    r->a.zeros = r->b.zeros = r->c.zeros = ALWAYS / 8;
    r->c.specials = ALWAYS / 4;
}

static void cancellation(struct recipe *r)
{
    /* The pairs may lie beyond the accumulator's range. */
    int top = one_in(r, 4) ? r->d_type.max_exponent + 3 : between(r, 0, 12);
    top = aim(r, &r->large_a, &r->large_b, top, 2);
    int rest = aim_products(r, top - between(r, 0, 30), 6);
    r->c = exponents(rest - 6, rest + 2);
    r->c_cancels_a_product = one_in(r, 3);
    r->cancelling_pairs = between(r, !r->c_cancels_a_product, r->products / 2);
}

static void underflow(struct recipe *r)
{
    int top = between(r, float_tiniest_exponent(&r->d_type) - 3, r->d_type.min_exponent + 2);
    scale_toward(r, top);
    top = aim_products(r, top, between(r, 2, 10));
    r->c = exponents(top - 12, top + 2);
    r->c.zeros = ALWAYS / 2;
}

static void overflow(struct recipe *r)
{
    int limit = r->d_type.max_exponent;
    scale_toward(r, limit - 4);
    aim_products(r, limit - (one_in(r, 3) ? between(r, 0, 28) : between(r, -1, 4)), 3);
    r->c = exponents(limit - between(r, 0, 2), limit);
    r->c.ones = one_in(r, 2);
    if (one_in(r, 2))
        thin_out(r, 2);
}

static void signed_zeros(struct recipe *r)
{
    if (one_in(r, 2))
        underflow(r);
    else
        normal(r);
    shorten_fractions(r);
    thin_out(r, between(r, 0, 2));
    r->b.zeros = ALWAYS / 4;
    r->c.zeros = ALWAYS * 7 / 8;
    if (one_in(r, 2)) { /* every product is -0, which IEEE addition would keep */
        r->a.sign = DRAW_MINUS;
        r->b.sign = DRAW_PLUS;
    }
}

static void large_sums(struct recipe *r)
{
    int span = between(r, 0, 2);
    int top = aim_products(r, between(r, -4, 6), span);
    r->c = exponents(top - 4, top + 1);
    r->a.sign = r->c.sign = one_in(r, 2) ? DRAW_PLUS : DRAW_MINUS;
    r->b.sign = DRAW_PLUS;
}

static void one_large_term(struct recipe *r)
{
    int gap = between(r, 8, tcemu_max(30, r->d_type.fraction_bits + 4));
    int top = tcemu_min(between(r, 0, gap), r->d_type.max_exponent - 2);
    int rest = aim_products(r, top - gap, 4);
    r->large_products = one_in(r, 2);
    aim(r, &r->large_a, &r->large_b, rest + gap, 0);
    r->c = r->large_products ? exponents(rest - 4, rest + 2) : exponents(rest + gap, rest + gap);
    if (one_in(r, 2))
        r->a.sign = r->b.sign = DRAW_PLUS;
}

static void largest_terms(struct recipe *r)
{
    large_sums(r);
    /* Normal factors of one exponent, so that the alignment cuts no bits from any term. */
    int exponent = between(r, 0, 1);
    r->a.low = r->a.high = r->b.low = r->b.high = exponent;
    r->c.low = 2 * exponent - 1;
    r->c.high = 2 * exponent;
    r->a.ones = r->b.ones = true;
    r->c.ones = one_in(r, 2);
}

/* A few short terms near the result's last place, with others so far below that only the floor
 * decides whether they count. */
static void exponent_floor(struct recipe *r)
{
    int last_place = float_tiniest_exponent(&r->d_type);
    if (r->scales_have_range && one_in(r, 2)) { /* only the scales may set terms far apart */
        r->scale_spread = 12;
        last_place -= r->scale_spread;
    }
    scale_toward(r, last_place);
    int top = aim(r, &r->large_a, &r->large_b, last_place + between(r, -1, 2), 1);
    aim_products(r, top - between(r, 4, 22), 6);
    r->large_products = 1;
    r->large_a.fraction_bits = r->large_b.fraction_bits = 0;
    shorten_fractions(r);
    thin_out(r, between(r, 1, 3));
    r->c = exponents(last_place, last_place + 3);
    r->c.zeros = ALWAYS * 7 / 8;
}

static void subnormal_c(struct recipe *r)
{
    underflow(r);
    r->c = exponents(float_tiniest_exponent(&r->c_type), r->c_type.min_exponent - 1);
    if (one_in(r, 2))
        thin_out(r, 1);
}

/* Powers of two at and just below half of c's last place, where the result rounds and where the
 * terms are cut. FP8 units keep about 13 bits whatever the type. */
static void ties(struct recipe *r)
{
    int places = one_in(r, 4) ? between(r, 10, 26) : r->d_type.fraction_bits;
    int wanted = tcemu_min(between(r, 0, places), r->d_type.max_exponent - 2);
    int span = between(r, 0, 3);
    int top = aim_products(r, wanted - places - between(r, 0, 2), span);
    r->c = exponents(top + places, top + places + 1);
    r->c.fraction_bits = one_in(r, 3) ? 0 : places;
    r->a.fraction_bits = r->b.fraction_bits = 0;
    thin_out(r, between(r, 1, 4));
    if (one_in(r, 2)) { /* one term makes the tie, and far smaller ones may break it */
        aim(r, &r->large_a, &r->large_b, top, 0);
        r->large_a.fraction_bits = r->large_b.fraction_bits = 0;
        r->large_products = 1;
        aim_products(r, top - between(r, 1, 16), 4);
        shorten_fractions(r);
        thin_out(r, 2);
    }
}

static const struct {
    const char *name;
    void (*choose)(struct recipe *);
} kinds[CASE_KINDS] = {
    [CASE_NORMAL] = {"normal", normal},
    [CASE_WIDE_RANGE] = {"wide-range", wide_range},
    [CASE_RANDOM_BITS] = {"random-bits", raw_bits},
    [CASE_INF_AND_NAN] = {"inf-and-nan", inf_and_nan},
    [CASE_CANCELLATION] = {"cancellation", cancellation},
    [CASE_UNDERFLOW] = {"underflow", underflow},
    [CASE_OVERFLOW] = {"overflow", overflow},
    [CASE_SIGNED_ZEROS] = {"signed-zeros", signed_zeros},
    [CASE_LARGE_SUMS] = {"large-sums", large_sums},
    [CASE_ONE_LARGE_TERM] = {"one-large-term", one_large_term},
    [CASE_LARGEST_TERMS] = {"largest-terms", largest_terms},
    [CASE_EXPONENT_FLOOR] = {"exponent-floor", exponent_floor},
    [CASE_SUBNORMAL_C] = {"subnormal-c", subnormal_c},
    [CASE_TIES] = {"rounding-ties", ties},
};

const char *case_kind_name(uint64_t case_number)
{
    return kinds[case_number % CASE_KINDS].name;
}

void recipe_choose(struct recipe *recipe, enum case_kind kind)
{
    kinds[kind].choose(recipe);
}
