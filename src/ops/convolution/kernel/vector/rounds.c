#include "ops/convolution/kernel/kernel.h"
#include "simd/simd.h"

#include <string.h>

static void add_rounds(const float *a, const float *b, size_t rounds, float *sums)
{
    floats held[TCEMU_WARP / LANES];
    memcpy(held, sums, sizeof held);
    for (size_t i = 0; i < rounds * TCEMU_WARP; i += TCEMU_WARP) {
        for (size_t v = 0; v < TCEMU_WARP / LANES; v++)
            held[v] =
                fma_floats(load_floats(a + i + v * LANES), load_floats(b + i + v * LANES), held[v]);
    }
    memcpy(sums, held, sizeof held);
}

const tcemu_convolution_kernel ISA(convolution_kernel) = {add_rounds};
