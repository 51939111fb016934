/* CUDA's logarithms, powers and inverse hyperbolic functions. The order of the steps and the
 * constants are those that nvcc 13.0 compiles for sm_90. */
#include "math/vector/steps.h"

#define SIGN_AND_EXPONENT (F32_SIGN | F32_EXPONENT)
#define TWO_THIRDS 0x3F2AAAABU
#define ROOT_OF_A_HALF 0x3F3504F3U

/* x = 2^exponent m, where m is at least the float whose bits are `lowest`, and below twice that. */
INLINE floats split_exponent(floats x, uint32_t lowest, floats *exponent)
{
    ints subnormal = x < FLT_MIN;
    words bits = (words)(x * put(subnormal, 0x1p23F, all_floats(1)));
    words binades = (bits - lowest) & SIGN_AND_EXPONENT;
    *exponent = to_floats(((ints)binades >> F32_FRACTION_BITS) - (subnormal & 23));
    return (floats)(bits - binades);
}

/* y, unless the logarithm of x is infinite or undefined. */
INLINE floats on_logarithms_domain(floats x, floats y)
{
    ints special = (words)x >= F32_EXPONENT;
    floats limit = fma_constant(x, all_floats(INFINITY), INFINITY);
    return card_nans(put(x == 0, -INFINITY, choose_floats(special, limit, y)));
}

floats ISA(logf)(floats x)
{
    floats exponent;
    floats f = split_exponent(x, TWO_THIRDS, &exponent) - 1;
    floats tail =
        f * POLYNOMIAL(f, -0x1.0aa04ep-3F, 0x1.2073ecp-3F, -0x1.f19b98p-4F, 0x1.1e52aap-3F,
                       -0x1.55b172p-3F, 0x1.99da16p-3F, -0x1.fffe44p-3F, 0x1.5554fp-2F, -0.5F);
    return on_logarithms_domain(x, add_multiple(exponent, LN_2, fma_floats(tail, f, f)));
}

floats ISA(log10f)(floats x)
{
    return card_nans(ISA(logf)(x) * 0x1.bcb7b2p-2F);
}

floats ISA(log2f)(floats x)
{
    floats exponent;
    floats f = split_exponent(x, ROOT_OF_A_HALF, &exponent) - 1;
    floats tail = f * POLYNOMIAL(f, 0x1.8d64fep-4F, -0x1.58fe6p-3F, 0x1.5f9e54p-3F, -0x1.6e9c86p-3F,
                                 0x1.a417e8p-3F, -0x1.ec7916p-3F, 0x1.277f32p-2F, -0x1.715492p-2F,
                                 0x1.ec7094p-2F, -0x1.715476p-1F);
    return on_logarithms_domain(x, exponent + add_multiple(f, LOG2_E, f * tail));
}

/* 1 + x = 2^exponent (1 + f), with f from -1/4 to 1/2 and formed without rounding 1 + x. */
floats ISA(log1pf)(floats x)
{
    floats sum = x + 1;
    ints rounded_up = choose_floats(x > 1, x - sum + 1, 1 - sum + x) < 0;
    words binades = ((words)sum + (words)rounded_up - (words)all_floats(0.75F)) & SIGN_AND_EXPONENT;
    floats scaled_four = (floats)((words)all_floats(4) - binades);
    floats f = add_multiple(scaled_four, 0.25F, all_floats(-1)) + (floats)((words)x - binades);
    floats tail =
        f * POLYNOMIAL(f, -0x1.737efp-5F, 0x1.b00024p-4F, -0x1.0ef1cp-3F, 0x1.28c8eap-3F,
                       -0x1.54d1bap-3F, 0x1.995f3cp-3F, -0x1.000084p-2F, 0x1.5555ccp-2F, -0.5F);
    floats exponent = to_floats((ints)binades >> F32_FRACTION_BITS);
    floats y = add_multiple(exponent, LN_2, fma_floats(tail, f, f));
    return on_logarithms_domain(sum, choose_floats(x == 0, x, y));
}

floats ISA(fast_log2f)(floats x)
{
    ints subnormal = absolute(x) < FLT_MIN;
    floats y = ISA(lg2_ftz)(choose_floats(subnormal, x * 0x1p24F, x));
    return card_nans(choose_floats(subnormal, y - 24, y));
}

floats ISA(fast_logf)(floats x)
{
    return card_nans(ISA(fast_log2f)(x) * LN_2);
}

/* log2(x) as a sum of two floats, by the series in q = 2 (m - 1) / (m + 1). */
INLINE floats extended_log2(floats x, floats *low)
{
    floats exponent;
    floats m = split_exponent(x, ROOT_OF_A_HALF, &exponent);
    floats f = m - 1;
    floats inverse = ISA(rcp_ftz)(m + 1);
    floats q = (f + f) * inverse;
    floats q_low = inverse * fma_floats(-q, f, 2 * (f - q));
    floats square = q * q;
    floats series = square * POLYNOMIAL(square, 0x1.5865c8p-11F, 0x1.a5cfb6p-9F, 0x1.2776e6p-6F,
                                        0x1.ec709ep-4F);
    floats head = add_multiple(q, LOG2_E, exponent);
    floats tail = add_multiple(q_low, LOG2_E, add_multiple(q, LOG2_E, exponent - head));
    tail = fma_floats(series * 3, q_low, add_multiple(q, 0x1.4abc68p-26F, tail));
    tail = fma_floats(series, q, tail);
    floats high = head + tail;
    *low = tail - (high - head);
    return high;
}

INLINE floats positive_power(floats x, floats y)
{
    floats low;
    floats high = extended_log2(x, &low);
    floats product = high * y;
    floats n = nearest_floats(product);
    floats rest = fma_floats(low, y, fma_floats(high, y, -product)) + (product - n);
    floats power = POLYNOMIAL(rest, 0x1.3f971cp-13F, 0x1.5f0bdap-10F, 0x1.3b30acp-7F,
                              0x1.c6af76p-5F, 0x1.ebfbd8p-3F, LN_2, 1);
    /* 2^n may not be a float, so it is applied in two factors, of which the first is exact. */
    ints out_of_range = ~(absolute(product) <= 152);
    ints whole = truncate_to_ints(put(out_of_range, 0, n));
    power = power * powers_of_two(whole >> 1) * powers_of_two(whole - (whole >> 1));
    return choose_floats(out_of_range, put(product < 0, 0, all_floats(INFINITY)), power);
}

floats ISA(powf)(floats x, floats y)
{
    floats size = absolute(x);
    ints odd = absolute(y - 2 * truncate_floats(y * 0.5F)) == 1;
    ints extreme = (x == 0) | (size == INFINITY);
    floats limit = (floats)((words)size ^ ((words)(y < 0) & F32_EXPONENT));
    floats power = choose_floats(extreme, limit, positive_power(size, y));
    power = choose_floats(odd, with_sign_of(power, x), power);
    ints undefined = is_nan(x) | is_nan(y) | ((x < 0) & ~extreme & (floor_floats(y) != y));
    ints one = (x == 1) | (y == 0) | ((x == -1) & (absolute(y) == INFINITY));
    return card_nans(put(one, 1, put(undefined, NAN, power)));
}

floats ISA(asinhf)(floats x)
{
    floats size = absolute(x);
    floats sum = fma_constant(x, x, 1);
    floats inverse = ISA(rcp_ftz)(fma_constant(sum, ISA(rsqrt_ftz)(sum), 1));
    ints large = size > 0x1p23F;
    floats y = ISA(log1pf)(choose_floats(large, size, fma_floats(size, size * inverse, size)));
    return card_nans(with_sign_of(choose_floats(large, y + LN_2, y), x));
}

floats ISA(acoshf)(floats x)
{
    floats excess = x - 1;
    floats difference = fma_constant(x, x, -1);
    floats inverse_root = ISA(rsqrt_ftz)(difference);
    floats root = difference * inverse_root;
    root = fma_floats(fma_floats(-root, root, difference), inverse_root * 0.5F, root);
    /* Unsigned, so this also takes every x below 1, to an argument that gives NaN. */
    ints large = (words)excess > (words)all_floats(0x1p23F);
    floats y = ISA(log1pf)(excess + put(large, -0x1.000002p+0F, put(difference == 0, 0, root)));
    return card_nans(choose_floats(large, y + LN_2, y));
}

floats ISA(atanhf)(floats x)
{
    floats size = absolute(x);
    floats ratio = put(size > 0x1p126F, -2, size * (2 * ISA(rcp_ftz)(1 - size)));
    return card_nans(with_sign_of(all_floats(0.5F), x) * ISA(log1pf)(ratio));
}
