/* Whether both ends of an interval round to the same output. */
#ifndef TCEMU_OPS_GEMM_FILTER_VECTOR_DECIDE_H
#define TCEMU_OPS_GEMM_FILTER_VECTOR_DECIDE_H

#include "simd/simd.h"

#include <tcemu/format.h>

/* A mask of the lanes in which two values, in either order, are finite and give the same bits in
 * bf16 or f16, to nearest even. It may leave out a lane in which one of them is a tie. */
INLINE ints round_alike(floats one, floats other, tcemu_format output)
{
    ints least = min_ints((ints)one, (ints)other);
    ints most = max_ints((ints)one, (ints)other);
    /* If the signs agree, `most` has the larger magnitude. */
    ints finite = exponent_bits((floats)most) != (int32_t)F32_EXPONENT;
    if (output == TCEMU_BF16)
        return finite & ((((words)least + 0x7FFF) ^ ((words)most + 0x8000)) < 0x10000) &
               ((least ^ most) >= 0);
    uint16_t codes[2][LANES];
    store_f16(codes[0], one);
    store_f16(codes[1], other);
    return finite & (load_halves(codes[0]) == load_halves(codes[1]));
}

#endif
