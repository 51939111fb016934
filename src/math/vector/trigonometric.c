/* CUDA's trigonometric functions. The order of the steps and the constants are those that nvcc 13.0
 * compiles for sm_90. */
#include "math/large_angle.h"
#include "math/vector/steps.h"

#define PI 0x1.921fb6p+1F

/* count pi / 2 + x. The product of the two constants is nearer to pi / 2 than any float. */
INLINE floats add_right_angles(float count, floats x)
{
    return add_multiple(all_floats(count * 0x1.ddcb02p-1F), 0x1.aee9d6p+0F, x);
}

static floats reduce_angle(floats x, ints *right_angles)
{
    ints large = ~(absolute(x) < 105615);
    *right_angles = truncate_to_ints(nearest_floats(put(large, 0, x) * 0x1.45f306p-1F));
    floats n = to_floats(*right_angles);
    floats rest = add_multiple(n, -0x1.4442dp-24F, add_multiple(n, -0x1.921fb4p+0F, x));
    rest = add_multiple(n, -0x1.84698ap-48F, rest);
    if (!any(large))
        return rest;
    for (int i = 0; i < LANES; i++) {
        if (!large[i])
            continue;
        int32_t count = 0;
        rest[i] = isfinite(x[i]) ? tcemu_reduce_large_angle(x[i], &count) : NAN;
        (*right_angles)[i] = count;
    }
    return rest;
}

static floats shifted_sine(floats x, int shift)
{
    ints quadrant;
    floats r = reduce_angle(x, &quadrant);
    quadrant += shift;
    floats square = r * r;
    floats sine = POLYNOMIAL(square, -0x1.9a82a6p-13F, 0x1.110bc8p-7F, -0x1.55555p-3F);
    floats cosine =
        POLYNOMIAL(square, 0x1.9758p-16F, -0x1.6c0fdap-10F, 0x1.555576p-5F, -0x1.fffffep-2F);
    floats y = choose_floats((quadrant & 1) != 0, fma_constant(cosine, square, 1),
                             fma_floats(sine, fma_constant(square, r, 0), r));
    return card_nans(choose_floats((quadrant & 2) != 0, 0 - y, y));
}

floats ISA(sinf)(floats x)
{
    return shifted_sine(x, 0);
}

floats ISA(cosf)(floats x)
{
    return shifted_sine(x, 1);
}

floats ISA(tanf)(floats x)
{
    ints quadrant;
    floats r = reduce_angle(x, &quadrant);
    floats square = r * r;
    floats tail = POLYNOMIAL(square, 0x1.32p-7F, 0x1.acp-9F, 0x1.8ep-6F, 0x1.b6p-5F, 0x1.11287p-3F,
                             0x1.55551p-2F);
    /* CUDA leaves the polynomial out at this one argument. */
    floats y = choose_floats(absolute(r) == 0x1.016878p-11F, r, fma_floats(tail, square * r, r));
    return card_nans(choose_floats((quadrant & 1) != 0, ISA(rcp_ftz)(-y), y));
}

/* Near 1, asin(x) = pi / 2 - 2 asin(t) with t = sqrt((1 - x) / 2). It gives t there, and else x. */
static floats arcsine_argument(floats size, ints *near_one)
{
    floats half = add_multiple(size, -0.5F, all_floats(0.5F));
    floats inverse_root = ISA(rsqrt_ftz)(half);
    floats root = half * inverse_root;
    root = fma_floats(root, fma_constant(-root, inverse_root * 0.5F, 0.5F), root);
    *near_one = size > 0.56F;
    return choose_floats(*near_one, put(size == 1, 0, root), size);
}

floats ISA(asinf)(floats x)
{
    ints near_one;
    floats t = arcsine_argument(absolute(x), &near_one);
    floats square = t * t;
    floats tail = square * POLYNOMIAL(square, 0x1.9ba5eep-5F, 0x1.33952ep-6F, 0x1.7f21dp-5F,
                                      0x1.32799ep-4F, 0x1.555808p-3F);
    floats y = fma_floats(tail, t, t);
    return card_nans(with_sign_of(choose_floats(near_one, add_right_angles(1, y * -2), y), x));
}

floats ISA(acosf)(floats x)
{
    ints near_one;
    floats t = with_sign_of(arcsine_argument(absolute(x), &near_one), x);
    floats square = t * t;
    floats tail = square * POLYNOMIAL(square, 0x1.21d9dep-5F, 0x1.163576p-6F, 0x1.f80518p-6F,
                                      0x1.6e4272p-5F, 0x1.3327b6p-4F, 0x1.55558cp-3F);
    floats y = fma_floats(tail, t, t);
    floats doubled = 2 * choose_floats(x > 0, y, add_right_angles(1, y));
    return card_nans(choose_floats(near_one, doubled, add_right_angles(1, -y)));
}

floats ISA(atanf)(floats x)
{
    floats size = absolute(x);
    floats t = choose_floats(size > 1, ISA(rcp_ftz)(size), size);
    floats square = t * t;
    floats tail = square * POLYNOMIAL(square, 0x1.412154p-9F, -0x1.d7c29ep-7F, 0x1.4672fcp-5F,
                                      -0x1.2914f4p-4F, 0x1.aed642p-4F, -0x1.223d1p-3F,
                                      0x1.995ecp-3F, -0x1.55544ep-2F);
    floats y = fma_floats(tail, t, t);
    return card_nans(with_sign_of(choose_floats(size > 1, add_right_angles(1, -y), y), x));
}

/* The angle of the point that is x up and y to the right, as the arguments come in that order. */
floats ISA(atan2f)(floats x, floats y)
{
    floats rise = absolute(x);
    floats run = absolute(y);
    ints steep = rise > run;
    ints left = (ints)y < 0;
    floats t = choose_floats(steep, run, rise) / choose_floats(steep, rise, run);
    floats square = t * t;
    floats tail =
        square * POLYNOMIAL(square, 0x1.66e216p-9F, -0x1.00ee9p-6F, 0x1.59b564p-5F, -0x1.325a2p-4F,
                            0x1.b3d4d8p-4F, -0x1.22f962p-3F, 0x1.9979cp-3F, -0x1.5554fap-2F);
    floats angle = fma_floats(tail, t, t);
    angle = choose_floats(steep, add_right_angles(1, choose_floats(left, angle, -angle)),
                          choose_floats(left, add_right_angles(2, -angle), angle));
    angle = choose_floats(rise == run, put(left, 0x1.2d97c8p+1F, all_floats(PI / 4)), angle);
    angle = choose_floats(rise + run == 0, put(left, PI, all_floats(0)), angle);
    return card_nans(with_sign_of(angle, x));
}

floats ISA(hypotf)(floats x, floats y)
{
    floats small = (floats)min_ints(magnitude_bits(x), magnitude_bits(y));
    floats large = (floats)max_ints(magnitude_bits(x), magnitude_bits(y));
    words binades = (words)large & 0xFE000000U;
    floats down = (floats)((words)all_floats(0x1p126F) - binades);
    floats up = (floats)(binades | (words)all_floats(FLT_MIN));
    floats root =
        sqrt_floats(fma_floats(large * down, large * down, (small * down) * (small * down)));
    return card_nans(put(small == INFINITY, INFINITY, choose_floats(small == 0, large, root * up)));
}
