/* The special-function unit. math/sfu_tables.h has the formula. Subnormal arguments and results are
 * zero. */
#include "math/sfu_tables.h"
#include "math/vector/steps.h"

enum {
    U_BITS = 17,
    FRACTION = (1 << F32_FRACTION_BITS) - 1
};

/* How one function reads its rows. */
typedef struct interpolation {
    const uint32_t *c0, *c1_and_c2;
    int rows;
    int u_bits;
    int c0_shift, c2_shift;
    int c1_sign, c2_sign;
    int bias;
} interpolation;

#define ROWS(table) (table)[0], (table)[1], sizeof((table)[0]) / sizeof(uint32_t)

static const interpolation rcp = {ROWS(tcemu_rcp_coefficients),
                                  .u_bits = 16,
                                  .c0_shift = 13,
                                  .c2_shift = 0,
                                  .c1_sign = -1,
                                  .c2_sign = 1,
                                  .bias = 0x47E7};
static const interpolation rsqrt = {ROWS(tcemu_rsqrt_coefficients),
                                    .u_bits = 17,
                                    .c0_shift = 14,
                                    .c2_shift = 2,
                                    .c1_sign = -1,
                                    .c2_sign = 1,
                                    .bias = 0x7FFF};
static const interpolation square_root = {ROWS(tcemu_sqrt_coefficients),
                                          .u_bits = 17,
                                          .c0_shift = 15,
                                          .c2_shift = 1,
                                          .c1_sign = 1,
                                          .c2_sign = -1,
                                          .bias = 0xFFFF};
static const interpolation ex2 = {ROWS(tcemu_ex2_coefficients),
                                  .u_bits = 17,
                                  .c0_shift = 13,
                                  .c2_shift = 0,
                                  .c1_sign = 1,
                                  .c2_sign = 1,
                                  .bias = 0x77E2};
static const interpolation lg2 = {ROWS(tcemu_lg2_coefficients),
                                  .u_bits = 17,
                                  .c0_shift = 12,
                                  .c2_shift = 1,
                                  .c1_sign = 1,
                                  .c2_sign = -1,
                                  .bias = 0x3345};
static const interpolation quarter_wave = {ROWS(tcemu_sin_coefficients),
                                           .u_bits = 17,
                                           .c0_shift = 11,
                                           .c2_shift = 0,
                                           .c1_sign = 1,
                                           .c2_sign = -1,
                                           .bias = 0};

/* u^2 / 2^19, without the partial products that lie below that. Bits 9 and up keep all of theirs,
 * and a lower bit i keeps those with bits 18 - i and up: it adds u >> (18 - i), for i from 2 to 8.
 *
 * Those seven terms are added in bytes. Times `spread`, seven bits x have x >> n in byte n. And the
 * top byte of a product of two words is the dot product of their bytes, with one word's reversed.
 */
INLINE ints truncated_square(ints u)
{
    const uint32_t spread = 0x204081;
    const uint32_t ones = 0x01010101;
    words terms = (words)(u >> 10) * spread;
    words bits = (words)(u & 0x1FC) * spread;
    words sum =
        (terms & 0x0F1F3F7F) * (bits >> 5 & ones) + (terms >> 4 & 0x00010307) * (bits << 6 & ones);
    return ((u >> 9) * (u >> 9) >> 1) + (ints)(sum >> 24);
}

INLINE ints square_for(interpolation f, ints argument)
{
    return truncated_square((argument & ((1 << f.u_bits) - 1)) << (U_BITS - f.u_bits));
}

/* The sum has up to 41 bits. This is the sum over 2^c0_shift, and `low` receives the remainder. */
INLINE ints interpolate(interpolation f, ints argument, ints square, ints *low)
{
    ints row = argument >> f.u_bits;
    ints u = argument & ((1 << f.u_bits) - 1);
    ints c0 = (ints)look_up(f.c0, f.rows, row);
    ints both = (ints)look_up(f.c1_and_c2, f.rows, row);
    ints c1 = f.c1_sign * (both >> SFU_C2_BITS);
    ints c2 = f.c2_sign * ((both & ((1 << SFU_C2_BITS) - 1)) << f.c2_shift);
    ints bottom = c1 * (u & 255) + c2 * square + f.bias;
    ints middle = c1 * (u >> 8) + (bottom >> 8);
    *low = (middle & ((1 << (f.c0_shift - 8)) - 1)) << 8 | (bottom & 255);
    return c0 + (middle >> (f.c0_shift - 8));
}

/* For the functions whose results stay within a binade, and whose C0 has two bits to spare. */
INLINE ints significand_of(interpolation f, ints argument)
{
    ints low;
    return interpolate(f, argument, square_for(f, argument), &low) >> 2;
}

/* significand 2^(exponent - 23), for a significand from 2^23 to 2^24. */
INLINE floats assemble(ints significand, ints exponent)
{
    return (floats)(((words)(exponent + F32_BIAS - 1) << F32_FRACTION_BITS) + (words)significand);
}

INLINE ints exponent_of(floats x)
{
    return (exponent_bits(x) >> F32_FRACTION_BITS) - F32_BIAS;
}

/* (high 2^low_bits + low) unit, cut to 24 bits. Neither part is negative, and low_bits <= 23. */
INLINE floats truncate_sum(ints high, ints low, int low_bits, float unit)
{
    floats top = to_floats(high) * (float)(1 << low_bits);
    floats sum = top + to_floats(low);
    ints rounded_up = sum - top > to_floats(low);
    return (floats)((ints)sum + rounded_up) * unit;
}

INLINE ints ex2_argument(floats x)
{
    floats size = (floats)min_ints(magnitude_bits(x), (ints)all_floats(128));
    ints fixed = truncate_to_ints(size * 0x1p23F);
    /* The unit negates by the ones' complement, except for whole numbers. */
    ints negative = (ints)x >> 31;
    return (fixed ^ negative) - (negative & ((fixed & FRACTION) == 0));
}

INLINE ints ex2_significand(ints fixed, ints square)
{
    ints low;
    return interpolate(ex2, fixed & FRACTION, square, &low) >> 2;
}

INLINE floats ex2_result(floats x, ints fixed, ints significand)
{
    ints exponent = fixed >> F32_FRACTION_BITS;
    floats y = put(exponent < -126, 0, assemble(significand, exponent));
    return (floats)choose(is_nan(x), all_words(TCEMU_CARD_NAN), (words)y);
}

floats ISA(ex2_ftz)(floats x)
{
    ints fixed = ex2_argument(x);
    return ex2_result(x, fixed, ex2_significand(fixed, square_for(ex2, fixed)));
}

/* The steps are so long a chain that a CPU overlaps few vectors, unless each stage is a loop. */
void ISA(ex2_ftz_each)(floats *x, size_t vectors)
{
    /* A causal mask leaves half of the scores so. */
    while (vectors && !any(x[vectors - 1] != -INFINITY))
        x[--vectors] = all_floats(0);
    for (const floats *end = x + vectors; x < end; x += vectors) {
        ints fixed[VECTORS_A_STAGE];
        ints partial[VECTORS_A_STAGE];
        vectors = tcemu_smaller((size_t)(end - x), VECTORS_A_STAGE);
        for (size_t i = 0; i < vectors; i++)
            fixed[i] = ex2_argument(x[i]);
        for (size_t i = 0; i < vectors; i++)
            partial[i] = square_for(ex2, fixed[i]);
        for (size_t i = 0; i < vectors; i++)
            partial[i] = ex2_significand(fixed[i], partial[i]);
        for (size_t i = 0; i < vectors; i++)
            x[i] = ex2_result(x[i], fixed[i], partial[i]);
    }
}

floats ISA(rcp_ftz)(floats x)
{
    floats size = absolute(x);
    floats y = assemble(significand_of(rcp, (ints)x & FRACTION), -1 - exponent_of(x));
    y = put(size < FLT_MIN, INFINITY, put(size > 0x1p126F, 0, y));
    return card_nans(choose_floats(is_nan(x), x, with_sign_of(y, x)));
}

/* A root's rows for even exponents come before those for odd ones. */
INLINE ints root_argument(floats x)
{
    return ((ints)x & (2 * FRACTION + 1)) ^ (FRACTION + 1);
}

floats ISA(rsqrt_ftz)(floats x)
{
    ints argument = root_argument(x);
    words significand =
        choose(argument == 0, all_words(1U << 24), (words)significand_of(rsqrt, argument));
    floats y = put(x == INFINITY, 0, assemble((ints)significand, -1 - (exponent_of(x) >> 1)));
    y = choose_floats(absolute(x) < FLT_MIN, with_sign_of(all_floats(INFINITY), x), y);
    return card_nans(put(~(x > -FLT_MIN), NAN, y));
}

floats ISA(sqrt_ftz)(floats x)
{
    floats y = assemble(significand_of(square_root, root_argument(x)), exponent_of(x) >> 1);
    y = choose_floats(absolute(x) < FLT_MIN, with_sign_of(all_floats(0), x), y);
    return card_nans(put(~(x > -FLT_MIN), NAN, put(x == INFINITY, INFINITY, y)));
}

floats ISA(rsqrtf)(floats x)
{
    ints subnormal = absolute(x) < FLT_MIN;
    floats y = ISA(rsqrt_ftz)(choose_floats(subnormal, x * 0x1p24F, x));
    return card_nans(choose_floats(subnormal, y * 0x1p12F, y));
}

floats ISA(fast_divide)(floats x, floats y)
{
    floats scale = put(absolute(y) < FLT_MIN, 0x1p24F, all_floats(1));
    return card_nans(ISA(rcp_ftz)(y * scale) * (x * scale));
}

/* The exponent and 36 bits of fraction, in two parts, negated by the ones' complement. */
floats ISA(lg2_ftz)(floats x)
{
    ints low;
    ints fraction = interpolate(lg2, (ints)x & FRACTION, square_for(lg2, (ints)x), &low);
    ints high = exponent_of(x) * (1 << 16) + (fraction >> 10);
    low = (fraction & 1023) << 10 | low >> 2;
    ints negative = high >> 31;
    floats y = truncate_sum(high ^ negative, (low ^ negative) & 0xFFFFF, 20, 0x1p-36F);
    y = put(x == INFINITY, INFINITY, put(x == 1, 0, choose_floats(negative, -y, y)));
    return card_nans(put(~(x > -FLT_MIN), NAN, put(absolute(x) < FLT_MIN, -INFINITY, y)));
}

/* sin(|x| + shift pi / 2), from 25 bits of a turn. */
static floats sine_of_magnitude(floats x, int shift)
{
    const float per_radian = 0x1.45f306p-3F;
    floats size = put(~(absolute(x) < 0x1p40F), 0, absolute(x));
    floats turns = size * per_radian;
    turns = (floats)((ints)turns + (add_multiple(size, per_radian, -turns) < 0));
    ints fixed = truncate_to_ints((turns - floor_floats(turns)) * 0x1p25F);
    ints quadrant = (fixed >> F32_FRACTION_BITS) + shift;
    ints low;
    ints argument = (fixed ^ -(quadrant & 1)) & FRACTION;
    ints high = interpolate(quarter_wave, argument, square_for(quarter_wave, argument), &low);
    floats y = truncate_sum(high >> 8, (high & 255) << 11 | low, 19, 0x1p-37F);
    return put(~(absolute(x) < INFINITY), NAN, choose_floats((quadrant & 2) != 0, -y, y));
}

floats ISA(sin_ftz)(floats x)
{
    return card_nans((floats)((words)sine_of_magnitude(x, 0) ^ ((words)x & F32_SIGN)));
}

floats ISA(cos_ftz)(floats x)
{
    return card_nans(sine_of_magnitude(x, 1));
}

/* Each binade from 2^-8 to 8 has rows of its own. */
floats ISA(tanh_approx)(floats x)
{
    static const int row_bits[] = {0, 0, 0, 1, 1, 2, 2, 2, 3, 4, 3};
    static const int first_row[] = {0, 1, 2, 3, 5, 7, 11, 15, 19, 27, 43};
    const uint32_t(*c)[51] = tcemu_tanh_coefficients;
    ints binades = exponent_of(x) + 8;
    floats y = put(binades > 0, 1, absolute(x));
    for (int i = 0; i < LANES; i++) {
        int binade = binades[i];
        if (binade < 0 || binade > 10)
            continue;
        int32_t argument = (((ints)x)[i] & FRACTION) >> (6 - row_bits[binade]);
        int row = first_row[binade] + (argument >> U_BITS);
        int32_t u = argument & ((1 << U_BITS) - 1);
        int64_t sum = ((int64_t)c[0][row] << 14) + (int64_t)c[1][row] * u -
                      (int64_t)c[2][row] * truncated_square(all_ints(u))[0];
        y[i] = truncate_sum(all_ints((int32_t)(sum >> 20)), all_ints((int32_t)(sum & 0xFFFFF)), 20,
                            0x1p-40F)[0];
    }
    return card_nans(choose_floats(is_nan(x), x, with_sign_of(y, x)));
}
