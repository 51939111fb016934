#include "ops/gemm/filter/vector/scales.h"

#include "ops/gemm/kernel/vector/slice_reader.h"

void ISA(apply_scales)(const pack_source *source, tcemu_span span, size_t first, size_t count,
                       words *packed)
{
    const int32_t farthest = 100;
    words codes = {0};
    for (size_t l = 0; l < span.count; l += TCEMU_BOUNDED_SCALE_BLOCK) {
        if (l % SLICE_DEPTH == 0)
            ISA(read_scales)
        (source, first, count, span.start + l, tcemu_smaller(SLICE_DEPTH, span.count - l), &codes);
        const ints code = byte_at(codes, l % SLICE_DEPTH / TCEMU_BOUNDED_SCALE_BLOCK);
        const ints exponent = code - F32_BIAS;
        const words taken = choose((exponent < -farthest) | (exponent > farthest),
                                   (words)all_ints(farthest), (words)exponent);
        const words step = (taken << F32_FRACTION_BITS) + taken;
        UNROLLED_FOR (size_t i = l; i < l + TCEMU_BOUNDED_SCALE_BLOCK; i++) {
            /* Not zeros, infinities or NaNs, whose tags are 0 and 255. */
            ints is_scaled = ((packed[i] + 1) & 0xFE) != 0;
            packed[i] += step & (words)is_scaled;
        }
        packed[l] |= (words)(code == UINT8_MAX) & UINT8_MAX;
    }
}
