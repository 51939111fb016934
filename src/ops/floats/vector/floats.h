/* ops/floats.h for vector kernels. */
#ifndef TCEMU_OPS_FLOATS_VECTOR_FLOATS_H
#define TCEMU_OPS_FLOATS_VECTOR_FLOATS_H

#include "ops/floats.h"
#include "simd/simd.h"

extern const tcemu_floats_kernel ISA(floats_kernel);

/* LANES adjacent elements. */
INLINE floats load_as_floats(const void *source, tcemu_format format)
{
    if (format == TCEMU_F16)
        return load_f16(source);
    return format == TCEMU_BF16 ? (floats)(load_halves(source) << 16) : load_floats(source);
}

INLINE void store_as_cuda(void *destination, floats values, tcemu_format format)
{
    words bits = format == TCEMU_BF16 ? round_fraction((words)values, 16, false) : (words)values;
    bits = choose(is_nan(values), all_words(TCEMU_CUDA_NAN), bits);
    if (format == TCEMU_F16)
        store_f16(destination, (floats)bits);
    else if (format == TCEMU_BF16)
        store_halves(destination, bits >> 16);
    else
        memcpy(destination, &bits, sizeof bits);
}

INLINE floats round_as_cuda(floats values, tcemu_format format)
{
    floats stored;
    store_as_cuda(&stored, values, format);
    return load_as_floats(&stored, format);
}

#endif
