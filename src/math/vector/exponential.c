/* CUDA's exponential, hyperbolic and error functions. The order of the steps and the constants are
 * those that nvcc 13.0 compiles for sm_90. */
#include "math/vector/steps.h"

floats ISA(exp2f)(floats x)
{
    ints subnormal = x < -126;
    floats y = ISA(ex2_ftz)(choose_floats(subnormal, x * 0.5F, x));
    floats squared = choose_floats(subnormal, y, all_floats(1));
    return choose_floats(subnormal, squared * squared, y);
}

/* It differs from the instruction only where the result may be subnormal, which is rare. */
void ISA(exp2f_each)(floats *x, size_t vectors)
{
    ints subnormal = {0};
    for (size_t i = 0; i < vectors; i++)
        subnormal |= (x[i] < -126) & (x[i] > -160);
    if (!any(subnormal)) {
        ISA(ex2_ftz_each)(x, vectors);
        return;
    }
    for (size_t i = 0; i < vectors; i++)
        x[i] = ISA(exp2f)(x[i]);
}

floats ISA(fast_expf)(floats x)
{
    return ISA(exp2f)(x * LOG2_E);
}

/* e^x = 2^n 2^(x log2(e) - n), with n from -126 to 126. */
INLINE floats expf_exponent(floats x)
{
    floats share = add_multiple(x, 0x1.77313ap-8F, all_floats(0.5F));
    share = put(share > 1, 1, choose_floats(share > 0, share, all_floats(0)));
    /* The card rounds this product down, in one step. */
    floats steps = nearest_floats(share * 252);
    return steps + to_floats(add_multiple(share, 252, -steps) < 0) - 126;
}

INLINE floats expf_rest(floats x, floats n)
{
    return add_multiple(x, 0x1.4ae0cp-26F, add_multiple(x, LOG2_E, -n));
}

INLINE floats expf_result(floats of_rest, floats n)
{
    return card_nans(of_rest * powers_of_two(truncate_to_ints(n)));
}

floats ISA(expf)(floats x)
{
    floats n = expf_exponent(x);
    return expf_result(ISA(ex2_ftz)(expf_rest(x, n)), n);
}

void ISA(expf_each)(floats *x, size_t vectors)
{
    for (const floats *end = x + vectors; x < end; x += vectors) {
        floats n[VECTORS_A_STAGE];
        vectors = tcemu_smaller((size_t)(end - x), VECTORS_A_STAGE);
        for (size_t i = 0; i < vectors; i++) {
            n[i] = expf_exponent(x[i]);
            x[i] = expf_rest(x[i], n[i]);
        }
        ISA(ex2_ftz_each)(x, vectors);
        for (size_t i = 0; i < vectors; i++)
            x[i] = expf_result(x[i], n[i]);
    }
}

/* e^x - 1 = 2^n (e^r - 1) + (2^n - 1), with r = x - n ln(2). */
floats ISA(expm1f)(floats x)
{
    floats n = put(absolute(x) < 0x1.a3d70ap-2F, 0, nearest_floats(x * LOG2_E));
    floats r = add_multiple(-n, 0x1.7f7d1cp-20F, add_multiple(-n, 0x1.62e4p-1F, x));
    floats tail = r * POLYNOMIAL(r, 0x1.6bd7ccp-10F, 0x1.12acc6p-7F, 0x1.5557c6p-5F, 0x1.5553ecp-3F,
                                 0x1.fffffcp-2F);
    ints halved = n == 128;
    floats power = ISA(ex2_ftz)(put(halved, 127, n));
    floats y = fma_floats(fma_floats(tail, r, r), power, power - 1);
    y = put(n < -25, -1, put(n > 128, INFINITY, choose_floats(halved, y + y, y)));
    return card_nans(choose_floats(x == 0, x, y));
}

/* e^x 2^offset, as the hyperbolic and error functions reduce it. */
static floats scaled_exponential(floats x, int offset)
{
    floats n = truncate_floats(x * LOG2_E);
    n = choose_floats(absolute(n) > 126, with_sign_of(all_floats(126), n), n);
    floats r = add_multiple(n, 0x1.05c61p-29F, add_multiple(n, -LN_2, x));
    floats power = (floats)((words)(n + (float)(0xC0007F + offset)) << F32_FRACTION_BITS);
    return ISA(ex2_ftz)(r * LOG2_E) * power;
}

/* (e^|x| + sign e^-|x|) / 2. */
static floats half_sum_of_exponentials(floats x, float sign)
{
    floats quarter = scaled_exponential(absolute(x), -2);
    return add_multiple(quarter, 2, ISA(rcp_ftz)(quarter) * (sign / 8));
}

floats ISA(sinhf)(floats x)
{
    floats square = x * x;
    floats tail = square * POLYNOMIAL(square, 0x1.7a15b4p-19F, 0x1.9ffe92p-13F, 0x1.111134p-7F,
                                      0x1.555556p-3F);
    floats large = with_sign_of(half_sum_of_exponentials(x, -1), x);
    return card_nans(choose_floats(absolute(x) >= 1, large, fma_floats(tail, x, x)));
}

floats ISA(coshf)(floats x)
{
    return card_nans(half_sum_of_exponentials(x, 1));
}

floats ISA(tanhf)(floats x)
{
    floats size = absolute(x);
    floats square = x * x;
    floats tail =
        POLYNOMIAL(square, 0x1.01e104p-6F, -0x1.ac795cp-5F, 0x1.10b282p-3F, -0x1.5553dap-2F, 0);
    floats inverse = ISA(rcp_ftz)(ISA(ex2_ftz)(size * (2 * LOG2_E)) + 1);
    floats large = put(size >= 0x1.205968p+3F, 1, add_multiple(inverse, -2, all_floats(1)));
    return card_nans(choose_floats(size >= 0.6F, with_sign_of(large, x), fma_floats(tail, x, x)));
}

floats ISA(erff)(floats x)
{
    floats size = absolute(x);
    floats tail = POLYNOMIAL(x * x, 0x1.63d2d4p-14F, -0x1.ae9a4p-11F, 0x1.55abd4p-8F,
                             -0x1.b837cep-6F, 0x1.ce315ep-4F, -0x1.812758p-2F, 0x1.06eba6p-3F);
    floats exponent = POLYNOMIAL(size, 0x1.d69874p-14F, -0x1.5c00b6p-10F, 0x1.13233ep-7F,
                                 -0x1.49b334p-5F, 0x1.46aa32p-3F, 0x1.d369f2p-1F, 0x1.421428p-1F);
    floats large = with_sign_of(1 - ISA(ex2_ftz)(fma_floats(exponent, -size, -size)), x);
    return card_nans(choose_floats(size >= 0x1.00c1fcp+0F, large, fma_floats(tail, x, x)));
}

/* erfc(a) = e^(-a^2) p(q) / (1 + 2a), with q = (a - 4) / (a + 4). Each quotient is refined once. */
floats ISA(erfcf)(floats x)
{
    floats a = absolute(x);
    floats inverse = ISA(rcp_ftz)(a + 4);
    floats q = (a - 4) * inverse;
    q = fma_floats(inverse, fma_floats(-q, a, add_multiple(q + 1, -4, a)), q);
    floats p = POLYNOMIAL(q, 0x1.d34122p-11F, 0x1.cdc0b6p-8F, -0x1.03f696p-6F, 0x1.2a6e76p-5F,
                          -0x1.10f8b4p-4F, 0x1.8043aap-4F, -0x1.9da848p-4F, 0x1.16e9bcp-4F,
                          0x1.f7e2ep-7F, -0x1.1df1a8p-3F, 0x1.3ba592p+0F);
    inverse = ISA(rcp_ftz)(add_multiple(a, 2, all_floats(1)));
    floats ratio = p * inverse;
    ratio = fma_floats(fma_floats(a, ratio * -2, p) - ratio, inverse, ratio);
    floats square = a * a;
    floats decay = scaled_exponential(-square, 0);
    decay = fma_floats(decay, fma_floats(-a, a, square), decay);
    floats y = put(a > 0x1.41c29p+3F, 0, ratio * decay);
    return card_nans(choose_floats(x < 0, 2 - y, y));
}

floats ISA(erfinvf)(floats x)
{
    floats w = -ISA(lg2_ftz)(fma_constant(x, -x, 1));
    floats central =
        x * POLYNOMIAL(w, -0x1.14c6ep-32F, 0x1.43ec8ap-27F, -0x1.02dfb4p-23F, 0x1.d1f08cp-23F,
                       0x1.0e8554p-17F, -0x1.09b69ap-15F, -0x1.95fd42p-11F, 0x1.6b804ep-8F,
                       0x1.495c1ep-3F, 0x1.c5bf88p-1F);
    floats t = ISA(rsqrt_ftz)(w);
    floats outer = t * w *
                   POLYNOMIAL(t, -0x1.2e0942p-1F, -0x1.53754ap-1F, 0x1.98d5b8p+0F, -0x1.59b5dap-1F,
                              -0x1.860a6ep-4F, 0x1.abb372p-1F);
    outer = with_sign_of(put(w == INFINITY, INFINITY, outer), x);
    return card_nans(choose_floats(w > 0x1.066666p+3F, outer, central));
}
