/* Plain C, on vectors of one 32-bit lane. Included by simd.h. isa_avx2.h gives the contracts. */
#include <math.h>

#define ISA(name) tcemu_scalar_##name
#define VECTOR_REGISTER "m"

INLINE floats all_floats(float value)
{
    return (floats){value};
}
INLINE bool any(ints mask)
{
    return mask[0] != 0;
}
INLINE ints max_ints(ints x, ints y)
{
    return x[0] > y[0] ? x : y;
}
INLINE ints min_ints(ints x, ints y)
{
    return x[0] < y[0] ? x : y;
}
INLINE words max_words(words x, words y)
{
    return x[0] > y[0] ? x : y;
}
INLINE words min_words(words x, words y)
{
    return x[0] < y[0] ? x : y;
}
INLINE ints shift_down(ints x, ints places)
{
    return (ints){x[0] >> (places[0] < 31 ? places[0] : 31)};
}
INLINE floats fma_floats(floats x, floats y, floats z)
{
    return (floats){fmaf(x[0], y[0], z[0])};
}
INLINE floats sqrt_floats(floats x)
{
    return (floats){sqrtf(x[0])};
}
INLINE floats gather_floats(const float *values, ints indices)
{
    return (floats){values[indices[0]]};
}
INLINE ints truncate_to_ints(floats x)
{
    return (ints){fabsf(x[0]) < 0x1p31F ? (int32_t)x[0] : INT32_MIN};
}
INLINE floats nearest_floats(floats x)
{
    return (floats){nearbyintf(x[0])};
}
INLINE floats truncate_floats(floats x)
{
    return (floats){truncf(x[0])};
}
INLINE floats floor_floats(floats x)
{
    return (floats){floorf(x[0])};
}
INLINE floats ceil_floats(floats x)
{
    return (floats){ceilf(x[0])};
}
INLINE words look_up(const uint32_t *table, int count, ints indices)
{
    (void)count;
    return (words){table[indices[0]]};
}
