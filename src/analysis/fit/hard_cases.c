#include "analysis/fit/hard_cases.h"

#include "base/error.h"
#include "base/random.h"
#include "format/value.h"

enum {
    /* A term's slot is its product's k, or this for c. */
    SLOT_C = -1,
    LONG_STEP = 32 /* For a unit that takes all of k at once. */
};

/* What a significand looks like. A short one has two bits after the point. */
typedef enum digits {
    POWER_OF_TWO,
    SHORT,
    RANDOM,
    ALL_ONES
} digits;

/* A case that is being drawn. */
typedef struct draft {
    const tcemu_signature *signature;
    const tcemu_unit *unit;
    uint64_t *random;
    tcemu_case *item;
    int first, width; /* The products of one step, where terms that should meet are put. */
    int top;          /* The exponent of the largest term. */
} draft;

static int between(draft *self, int low, int high)
{
    return high <= low ? low
                       : low + (int)(tcemu_random_bits(self->random) % (uint64_t)(high - low + 1));
}

static bool one_in(draft *self, int odds)
{
    return between(self, 1, odds) == 1;
}

static uint64_t draw_code(draft *self, tcemu_format format, int exponent, digits kind,
                          bool negative)
{
    int bits = tcemu_formats[format].fraction_bits;
    uint64_t one = UINT64_C(1) << bits;
    uint64_t fraction = kind == POWER_OF_TWO ? 0 : one - 1;
    if (kind == SHORT)
        fraction &= ~(fraction >> 2);
    if (kind != ALL_ONES)
        fraction &= tcemu_random_bits(self->random);
    exponent = tcemu_clamp(exponent, tcemu_tiny_exponent(format), tcemu_max_exponent(format));
    tcemu_value value = {
        .significand = one | fraction, .exponent = exponent - bits, .negative = negative};
    return tcemu_encode(value, format, TCEMU_TOWARD_ZERO, TCEMU_OVERFLOW_SATURATE);
}

static int scale_exponent(const draft *self, int slot)
{
    const tcemu_signature *signature = self->signature;
    if (!signature->scale)
        return 0;
    ptrdiff_t block = slot / (ptrdiff_t)signature->scale_block;
    tcemu_format format = signature->scale;
    return tcemu_decode(format, tcemu_load_code(self->item->scale_a, block, format))
               .nominal_exponent +
           tcemu_decode(format, tcemu_load_code(self->item->scale_b, block, format))
               .nominal_exponent;
}

/* A's share of a product's exponent. Factors are mostly normal where they can be. */
static int split_exponent(draft *self, tcemu_format a, tcemu_format b, int exponent)
{
    int low = tcemu_max(tcemu_min_exponent(a), exponent - tcemu_max_exponent(b));
    int high = tcemu_min(tcemu_max_exponent(a), exponent - tcemu_min_exponent(b));
    if (one_in(self, 12)) {
        low = tcemu_max(tcemu_tiny_exponent(a), exponent - tcemu_max_exponent(b));
        high = tcemu_min(tcemu_max_exponent(a), exponent - tcemu_tiny_exponent(b));
    } else if (high < low && exponent < 0) {
        low = tcemu_max(tcemu_tiny_exponent(a), exponent - tcemu_min_exponent(b));
        high = tcemu_min(tcemu_min_exponent(a), exponent - tcemu_tiny_exponent(b));
    }
    return tcemu_min(between(self, low, high), tcemu_max_exponent(a));
}

/* Draws a term with this exponent. */
static void put(draft *self, int slot, int exponent, digits kind, bool negative)
{
    const tcemu_signature *signature = self->signature;
    if (slot == SLOT_C) {
        self->item->c = draw_code(self, signature->c, exponent, kind, negative);
        return;
    }
    exponent -= scale_exponent(self, slot);
    int share = split_exponent(self, signature->a, signature->b, exponent);
    tcemu_store_code(self->item->a, slot, signature->a,
                     draw_code(self, signature->a, share, kind, negative));
    tcemu_store_code(self->item->b, slot, signature->b,
                     draw_code(self, signature->b, exponent - share, kind, false));
}

/* With scales, a product can have an exponent only in a block that is scaled for it. */
static void rescale(draft *self, int slot, int exponent)
{
    tcemu_format format = self->signature->scale;
    ptrdiff_t block = slot / (ptrdiff_t)self->signature->scale_block;
    digits kind = one_in(self, 2) ? POWER_OF_TWO : RANDOM;
    exponent -= one_in(self, 2) ? 0 : between(self, 0, 2 * tcemu_max_exponent(self->signature->a));
    tcemu_store_code(self->item->scale_a, block, format,
                     draw_code(self, format, exponent / 2, kind, false));
    tcemu_store_code(self->item->scale_b, block, format,
                     draw_code(self, format, exponent - exponent / 2, kind, false));
}

static void put_any(draft *self, int slot, int exponent)
{
    digits kind = (digits)between(self, POWER_OF_TWO, RANDOM);
    put(self, slot, exponent, kind, one_in(self, 2));
}

static int any_product(draft *self)
{
    return self->first +
           between(self, 0, (one_in(self, 3) ? tcemu_min(self->width, 4) : self->width) - 1);
}

static int any_slot(draft *self)
{
    return one_in(self, 3) ? SLOT_C : any_product(self);
}

static int half_ulp_exponent(const draft *self)
{
    int exponent = tcemu_max(self->top, tcemu_min_exponent(self->unit->accumulator));
    return exponent - tcemu_result_bits(self->unit) - 1;
}

/* The other places where a staged unit cuts, in binades below the largest term. */
static int staged_depth(draft *self)
{
    const tcemu_unit *unit = self->unit;
    int beside_c = unit->fraction_bits + unit->c_headroom;
    const int depths[] = {beside_c + unit->sum_guard_bits, beside_c, unit->normalized_bits,
                          unit->c_reach};
    int depth = depths[between(self, 0, (int)TCEMU_COUNT(depths) - 1)];
    return depth ? depth : depths[0];
}

/* An exponent near where terms are cut, or near where the result is, or anywhere below the top. */
static int small_exponent(draft *self)
{
    int cut = tcemu_max(self->top, self->unit->exponent_floor) - self->unit->fraction_bits;
    if (self->unit->summation == TCEMU_SUM_STAGED && one_in(self, 2))
        cut = self->top - staged_depth(self);
    switch (between(self, 0, 5)) {
    case 0:
        return half_ulp_exponent(self) + between(self, -2, 2);
    case 1:
        return self->top - between(self, 0, self->unit->fraction_bits + 12);
    default:
        return cut + between(self, -2, 1);
    }
}

static void put_small_terms(draft *self)
{
    for (int count = between(self, 1, 3); count > 0; count--) {
        int slot = any_slot(self);
        int exponent = small_exponent(self);
        if (self->signature->scale && slot != SLOT_C && one_in(self, 2))
            rescale(self, slot, exponent);
        put_any(self, slot, exponent);
    }
}

static void draw_dense(draft *self)
{
    int spread = one_in(self, 2) ? 3 : between(self, 4, self->unit->fraction_bits + 6);
    for (int slot = SLOT_C; slot < (int)self->item->k; slot++) {
        int exponent = self->top - between(self, 0, spread);
        put(self, slot, exponent, RANDOM, one_in(self, 2));
    }
}

static void draw_few_terms(draft *self)
{
    if (!one_in(self, 3))
        put_small_terms(self);
    put_any(self, any_slot(self), self->top);
}

static void draw_one_large_term(draft *self)
{
    bool negative = one_in(self, 2);
    for (int slot = SLOT_C; slot < (int)self->item->k; slot++)
        put(self, slot, small_exponent(self), RANDOM, negative);
    put_any(self, any_slot(self), self->top);
}

static uint64_t negated(tcemu_format format, uint64_t code)
{
    tcemu_value value = tcemu_decode(format, code);
    value.negative = !value.negative;
    return tcemu_encode(value, format, TCEMU_TOWARD_ZERO, TCEMU_OVERFLOW_IEEE);
}

/* Two large terms cancel, so that what is left of the small ones is the whole result. */
static void draw_cancellation(draft *self)
{
    const tcemu_signature *signature = self->signature;
    put_small_terms(self);
    int slot = any_product(self);
    int other = one_in(self, 2) && slot + 1 < (int)self->item->k ? slot + 1 : any_product(self);
    put_any(self, slot, self->top);
    uint64_t a = negated(signature->a, tcemu_load_code(self->item->a, slot, signature->a));
    uint64_t b = tcemu_load_code(self->item->b, slot, signature->b);
    if (other != slot && !one_in(self, 5)) {
        tcemu_store_code(self->item->a, other, signature->a, a);
        tcemu_store_code(self->item->b, other, signature->b, b);
        return;
    }
    tcemu_value product =
        tcemu_multiply(tcemu_decode(signature->a, a), tcemu_decode(signature->b, b));
    product.exponent += scale_exponent(self, slot);
    self->item->c = tcemu_encode(product, signature->c, TCEMU_TOWARD_ZERO, TCEMU_OVERFLOW_SATURATE);
}

/* A sum on the edge between two results, which any trace of a small term tips over. */
static void draw_edge(draft *self)
{
    put_small_terms(self);
    bool negative = one_in(self, 2);
    if (one_in(self, 2))
        put(self, any_slot(self), half_ulp_exponent(self), POWER_OF_TWO, negative);
    int slot = any_slot(self);
    if (self->signature->scale && slot != SLOT_C && one_in(self, 2))
        rescale(self, slot, self->top);
    put(self, slot, self->top, one_in(self, 4) ? ALL_ONES : POWER_OF_TWO, negative);
}

static void draw_large_sum(draft *self)
{
    bool negative = one_in(self, 2);
    digits kind = one_in(self, 2) ? ALL_ONES : (digits)between(self, POWER_OF_TWO, RANDOM);
    int count = one_in(self, 2) ? self->width : between(self, 1, self->width);
    for (int i = 0; i < count; i++)
        put(self, self->first + i, self->top, kind, negative);
    if (one_in(self, 2))
        put(self, SLOT_C, self->top, kind, negative);
    else
        put_small_terms(self);
}

static void draw_zeros(draft *self)
{
    const tcemu_signature *signature = self->signature;
    int odds = one_in(self, 2) ? 2 : 64;
    for (size_t slot = 0; slot < self->item->k; slot++)
        tcemu_store_code(self->item->a, (ptrdiff_t)slot, signature->a,
                         one_in(self, odds) ? 0 : negated(signature->a, 0));
    self->item->c = one_in(self, 4) ? 0 : negated(signature->c, 0);
    if (one_in(self, 2))
        put_any(self, any_slot(self), self->top);
}

/* An infinity or a NaN, or what the format has in their place. */
static uint64_t special_code(draft *self, tcemu_format format)
{
    tcemu_value value = {.kind = one_in(self, 2) ? TCEMU_NAN : TCEMU_INFINITE};
    value.negative = one_in(self, 2);
    value.significand = value.kind == TCEMU_NAN ? tcemu_random_bits(self->random) : 0;
    return tcemu_encode(value, format, TCEMU_NEAREST_EVEN, TCEMU_OVERFLOW_IEEE);
}

static void draw_specials(draft *self)
{
    const tcemu_signature *signature = self->signature;
    (one_in(self, 2) ? draw_dense : draw_few_terms)(self);
    for (int count = between(self, 1, 2); count > 0; count--) {
        int slot = any_slot(self);
        if (slot == SLOT_C)
            self->item->c = special_code(self, signature->c);
        else if (one_in(self, 2))
            tcemu_store_code(self->item->a, slot, signature->a, special_code(self, signature->a));
        else
            tcemu_store_code(self->item->b, slot, signature->b, special_code(self, signature->b));
    }
}

/* An exponent for the largest term at which subnormal results or the floor show. */
static int draw_low_top(draft *self)
{
    const tcemu_unit *unit = self->unit;
    tcemu_format format = one_in(self, 4) ? self->signature->d : unit->accumulator;
    int normal = tcemu_min_exponent(format);
    int bits = tcemu_min(tcemu_result_bits(unit), tcemu_formats[format].fraction_bits);
    switch (between(self, unit->exponent_floor == TCEMU_NO_FLOOR ? 3 : 0, 5)) {
    case 0:
        return unit->exponent_floor - between(self, 0, 3);
    case 1:
        return unit->exponent_floor - between(self, 0, unit->fraction_bits);
    case 2:
        return unit->exponent_floor - unit->fraction_bits + between(self, -1, tcemu_min(bits, 3));
    case 3:
        return normal - between(self, -1, one_in(self, 2) ? 1 : bits);
    default:
        return normal - bits + between(self, -1, 1);
    }
}

static int draw_top(draft *self)
{
    const tcemu_signature *signature = self->signature;
    int reach = signature->scale ? 2 * tcemu_max_exponent(signature->scale) : 0;
    int lowest = tcemu_min_exponent(signature->a) + tcemu_min_exponent(signature->b) - reach;
    int highest = tcemu_max_exponent(signature->a) + tcemu_max_exponent(signature->b) + reach;
    switch (between(self, 0, 9)) {
    case 0:
        return tcemu_max_exponent(one_in(self, 2) ? signature->d : self->unit->accumulator) +
               between(self, -2, 1);
    case 1:
        return between(self, lowest - 4, highest);
    case 2:
        return one_in(self, 2) ? highest - between(self, 0, 1) : lowest + between(self, -4, 2);
    case 3:
    case 4:
    case 5:
        return draw_low_top(self);
    default:
        return between(self, tcemu_max(lowest, -6), tcemu_min(highest, 14));
    }
}

/* Most blocks are scaled to hold the largest term, and some to hold small ones. */
static void draw_scales(draft *self)
{
    int block = (int)self->signature->scale_block;
    for (int slot = 0; block && slot < (int)self->item->k; slot += block)
        rescale(self, slot, slot && one_in(self, 3) ? small_exponent(self) : self->top);
}

/* Mostly one step, which is the quickest. Several show what a step's last blocks do. */
static int draw_k(draft *self, int step)
{
    if (one_in(self, 24))
        return step * between(self, 2, one_in(self, 2) ? 4 : 16);
    return one_in(self, 5) ? between(self, 1, 2 * step + 2) : step;
}

static tcemu_case *draw_case(const tcemu_signature *signature, const tcemu_unit *unit,
                             uint64_t *random, int (*choose_top)(draft *))
{
    static void (*const kinds[])(draft *) = {
        draw_dense,          draw_dense,        draw_few_terms,    draw_few_terms,
        draw_one_large_term, draw_cancellation, draw_cancellation, draw_cancellation,
        draw_edge,           draw_edge,         draw_edge,         draw_large_sum,
        draw_large_sum,      draw_zeros,        draw_specials};
    tcemu_signature stored = tcemu_signature_stored(signature);
    draft self = {.signature = &stored, .unit = unit, .random = random};
    int most = (int)stored.k;
    int step = (int)tcemu_step_size(unit) / (signature->sparse_group ? 2 : 1);
    step = step ? step : tcemu_min(most, LONG_STEP);
    int k = draw_k(&self, step);
    self.item = tcemu_case_create(&stored, (size_t)tcemu_min(k, most));
    if (!self.item)
        return NULL;
    k = (int)self.item->k;
    self.first = one_in(&self, 5) ? 0 : (k - 1) / step * step;
    self.width = self.first || one_in(&self, 2) ? k - self.first : tcemu_min(step, k);
    self.top = choose_top(&self);
    draw_scales(&self);
    kinds[between(&self, 0, (int)TCEMU_COUNT(kinds) - 1)](&self);
    return tcemu_case_spread(signature, self.item, tcemu_random_bits(random));
}

tcemu_case *tcemu_hard_case(const tcemu_signature *signature, const tcemu_unit *unit,
                            uint64_t *random)
{
    return draw_case(signature, unit, random, draw_top);
}

tcemu_case *tcemu_tiny_case(const tcemu_signature *signature, const tcemu_unit *unit,
                            uint64_t *random)
{
    return draw_case(signature, unit, random, draw_low_top);
}
