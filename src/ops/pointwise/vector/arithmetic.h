/* The formulas of arithmetic, rounding, comparison and ranges. */
#include "ops/pointwise/vector/steps.h"

FORMULA(cast, floats x)
{
    return x;
}

FORMULA(add, floats x, floats y, floats alpha)
{
    return MULTIPLY_ADD(alpha, y, x);
}

FORMULA(mul, floats x, floats y)
{
    return x * y;
}

INLINE floats quotient_of(const tcemu_formula_rules *rules, floats x, floats y)
{
    if (rules->plan.divides_by_reciprocal)
        return x * rules->reciprocal;
    return x / y;
}

FORMULA(div, floats x, floats y)
{
    return quotient_of(rules, NARROW(x), y);
}

FORMULA(foreach_div, floats x, floats y)
{
    return x / y;
}

FORMULA(div_trunc, floats x, floats y)
{
    floats quotient = quotient_of(rules, NARROW(x), y);
    return truncate_floats(rules->plan.divides_by_reciprocal ? quotient : NARROW(quotient));
}

/* It is exact, so every library agrees. */
static floats modulo(floats x, floats y)
{
    for (int i = 0; i < LANES; i++)
        x[i] = fmodf(x[i], y[i]);
    return x;
}

INLINE ints has_wrong_sign(floats rest, floats y)
{
    return (rest != 0) & ((y < 0) ^ (rest < 0));
}

FORMULA(fmod, floats x, floats y)
{
    return modulo(NARROW(x), NARROW(y));
}

FORMULA(remainder, floats x, floats y)
{
    y = NARROW(y);
    floats rest = modulo(NARROW(x), y);
    return choose_floats(has_wrong_sign(rest, y), rest + y, rest);
}

/* Python's: the quotient of what the remainder leaves, which may just miss a whole number. */
FORMULA(div_floor, floats x, floats y)
{
    x = NARROW(x);
    floats rest = modulo(x, y);
    floats plain = quotient_of(rules, x, y);
    floats borrow = to_floats(has_wrong_sign(rest, y));
    floats quotient = quotient_of(rules, x - rest, y) + borrow;
    floats whole = NARROW(floor_floats(quotient));
    whole = choose_floats(quotient - whole > 0.5F, whole + 1, whole);
    return choose_floats(y == 0, plain,
                         choose_floats(quotient == 0, with_sign_of(ZERO, plain), whole));
}

FORMULA(addcmul, floats x, floats y, floats z, floats value)
{
    return choose_floats(value == 1, MULTIPLY_ADD(y, z, x), MULTIPLY_ADD(value, y * z, x));
}

FORMULA(addcdiv, floats x, floats y, floats z, floats value)
{
    return MULTIPLY_ADD(value, y / z, x);
}

FORMULA(lerp, floats start, floats end, floats weight)
{
    floats span = end - start;
    return choose_floats(absolute(weight) < 0.5F, MULTIPLY_ADD(weight, span, start),
                         MULTIPLY_ADD(-span, 1 - weight, end));
}

FORMULA(pow, floats x, floats exponent)
{
    switch (rules->plan.power) {
    case TCEMU_POWER_SQUARE:
        return x * x;
    case TCEMU_POWER_CUBE:
        return NARROW(x * x) * x;
    case TCEMU_POWER_INVERSE_SQUARE:
        return 1 / NARROW(x * x);
    case TCEMU_POWER_SQRT:
        return sqrt_floats(x);
    case TCEMU_POWER_RSQRT:
        return ISA(rsqrtf)(x);
    case TCEMU_POWER_RECIPROCAL:
        return 1 / x;
    default:
        return ISA(powf)(NARROW(x), NARROW(exponent));
    }
}

FORMULA(sqrt, floats x)
{
    return sqrt_floats(x);
}

FORMULA(reciprocal, floats x)
{
    return 1 / x;
}

FORMULA(neg, floats x)
{
    return -x;
}

FORMULA(abs, floats x)
{
    return absolute(x);
}

/* An f16 NaN loses its sign when the card widens it. */
FORMULA(copysign, floats x, floats sign)
{
    return with_sign_of(x, rules->format == TCEMU_F16 ? card_nans(sign) : sign);
}

FORMULA(floor, floats x)
{
    return floor_floats(x);
}

FORMULA(ceil, floats x)
{
    return ceil_floats(x);
}

FORMULA(trunc, floats x)
{
    return truncate_floats(x);
}

FORMULA(round, floats x)
{
    return nearest_floats(x);
}

FORMULA(round_decimals, floats x, floats power_of_ten, floats decimals)
{
    floats scale = NARROW(power_of_ten);
    return choose_floats(decimals < 0, nearest_floats(NARROW(x / scale)) * scale,
                         nearest_floats(NARROW(x * scale)) / scale);
}

FORMULA(frac, floats x)
{
    return x - truncate_floats(x);
}

FORMULA(sinc, floats x)
{
    floats angle = x * (float)M_PI;
    return put(x == 0, 1, ISA(sinf)(angle) / angle);
}

FORMULA(entr, floats x)
{
    return choose_floats(is_nan(x), x, put(x < 0, -INFINITY, put(x == 0, 0, -x * ISA(logf)(x))));
}

INLINE floats times_logarithm(floats x, floats y, floats logarithm)
{
    return put(is_nan(y), NAN, put(x == 0, 0, card_nans(x * logarithm)));
}

FORMULA(xlogy, floats x, floats y)
{
    return times_logarithm(NARROW(x), y, ISA(logf)(NARROW(y)));
}

FORMULA(xlog1py, floats x, floats y)
{
    return times_logarithm(NARROW(x), y, ISA(log1pf)(NARROW(y)));
}

FORMULA(logaddexp, floats x, floats y)
{
    floats sum = larger(x, y) + ISA(log1pf)(ISA(expf)(-absolute(x - y)));
    return choose_floats((x == y) & (absolute(x) == INFINITY), x, sum);
}

FORMULA(logaddexp2, floats x, floats y)
{
    floats excess = ISA(log1pf)(ISA(exp2f)(-absolute(x - y)));
    return choose_floats((x == y) & (absolute(x) == INFINITY), x,
                         MULTIPLY_ADD(excess, all_floats(LOG2_E), larger(x, y)));
}

FORMULA(maximum, floats x, floats y)
{
    return choose_floats(is_nan(x), x, choose_floats(is_nan(y), y, larger(x, y)));
}

FORMULA(minimum, floats x, floats y)
{
    return choose_floats(is_nan(x), x, choose_floats(is_nan(y), y, smaller(x, y)));
}

FORMULA(clamp, floats x, floats min, floats max)
{
    return minimum_formula(rules, maximum_formula(rules, x, min), max);
}

FORMULA(fmax, floats x, floats y)
{
    return larger(x, y);
}

FORMULA(fmin, floats x, floats y)
{
    return smaller(x, y);
}

FORMULA(foreach_maximum, floats x, floats y)
{
    return choose_floats(is_nan(x) | (x > y), x, card_nans(y));
}

FORMULA(foreach_minimum, floats x, floats y)
{
    return choose_floats(is_nan(x) | (x < y), x, card_nans(y));
}

FORMULA(product_real, floats x_real, floats x_imaginary, floats y_real, floats y_imaginary)
{
    return MULTIPLY_ADD(x_real, y_real, -(x_imaginary * y_imaginary));
}

FORMULA(product_imaginary, floats x_real, floats x_imaginary, floats y_real, floats y_imaginary)
{
    return MULTIPLY_ADD(x_real, y_imaginary, x_imaginary * y_real);
}

/* The second half counts back from the end, to an index of -0. */
FORMULA(linspace, floats signed_index, floats start, floats end, floats intervals)
{
    start = NARROW(start);
    end = NARROW(end);
    floats step = NARROW(NARROW(end - start) / NARROW(intervals));
    return narrow_multiply_add(rules, step, signed_index,
                               choose_floats((ints)signed_index < 0, end, start));
}
