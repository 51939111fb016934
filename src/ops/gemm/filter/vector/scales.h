/* Block scales, which the filter takes into the elements. */
#ifndef TCEMU_OPS_GEMM_FILTER_VECTOR_SCALES_H
#define TCEMU_OPS_GEMM_FILTER_VECTOR_SCALES_H

#include "ops/gemm/filter/vector/lines.h"

/* Multiplies a panel of `count` lines from `first` on by their scales, by adding to each element's
 * exponent and tag. A scale that is a NaN, or is too far from 1 for that, leaves a tag that is out
 * of the bound's range. */
void ISA(apply_scales)(const pack_source *source, tcemu_span span, size_t first, size_t count,
                       words *packed);

#endif
