/* Payne and Hanek's reduction: the significand times 2 / pi, in integers. */
#include "math/large_angle.h"

#include <math.h>

enum {
    WORDS = 6
};

/* 2^193 / pi, from the lowest word up. */
static const uint32_t two_over_pi[WORDS] = {0x3C439041, 0xDB629599, 0xF534DDC0,
                                            0xFC2757D1, 0x4E441529, 0xA2F9836E};

float tcemu_reduce_large_angle(float angle, int32_t *right_angles)
{
    int exponent;
    uint64_t significand = (uint64_t)(frexpf(fabsf(angle), &exponent) * 0x1p32F);
    uint32_t product[WORDS + 1];
    uint64_t carry = 0;
    for (int i = 0; i < WORDS; i++) {
        carry += significand * two_over_pi[i];
        product[i] = (uint32_t)carry;
        carry >>= 32;
    }
    product[WORDS] = (uint32_t)carry;

    /* The 64 bits that begin two places before the point. */
    const uint32_t *top = &product[WORDS - (exponent - 2) / 32];
    int places = (exponent - 2) % 32;
    uint64_t window =
        ((uint64_t)top[0] << 32 | top[-1]) << places | (uint64_t)top[-2] >> (32 - places);

    uint64_t fraction = window << 2;
    int32_t rounds_up = (int32_t)(fraction >> 63);
    int32_t count = (int32_t)(window >> 62) + rounds_up;
    float rest =
        (float)((double)(int64_t)(rounds_up ? ~fraction : fraction) * 0x1.921FB54442D19p-64);
    *right_angles = angle < 0 ? -count : count;
    return (angle < 0) == rounds_up ? rest : -rest;
}
