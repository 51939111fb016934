/* Seeded random bit patterns of a floating-point type, with control over exponent and fraction. */
#ifndef TCEMU_RECORD_DRAW_H
#define TCEMU_RECORD_DRAW_H

#include "base/random.h"
#include "record/instruction.h"

#include <stdint.h>

/* From `low` to `high`, both included. */
static inline int random_between(uint64_t *state, int low, int high)
{
    return low + (int)((tcemu_random_bits(state) >> 32) * (uint64_t)(high - low + 1) >> 32);
}

struct float_layout {
    tcemu_format format;
    int fraction_bits;
    int ignored_bits; /* below the fraction: 13 in TF32 */
    int min_exponent; /* of normal numbers */
    int max_exponent;
    uint64_t sign;
    uint64_t largest; /* magnitudes above this one are infinite or NaN */
};

enum draw_sign {
    DRAW_EITHER,
    DRAW_PLUS,
    DRAW_MINUS
};

/* A distribution. All zeros draws +1 and -1. Chances are out of 256. */
struct draw {
    int low, high;     /* exponents, clamped to the type's; subnormals count by their value */
    int fraction_bits; /* how many leading bits of the fraction are random; the rest are 0 */
    bool ones;         /* the fraction is all ones instead */
    enum draw_sign sign;
    int zeros;    /* chance of a zero */
    int specials; /* chance of an infinity or a NaN */
    bool raw;     /* any bit pattern at all */
};

struct float_layout float_layout_of(tcemu_format format);

static inline int float_tiniest_exponent(const struct float_layout *type)
{
    return type->min_exponent - type->fraction_bits;
}

uint64_t draw_float(uint64_t *random, const struct float_layout *type, const struct draw *draw);

#endif
