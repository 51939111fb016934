/* Volta's instructions. */
#ifndef TCEMU_MODELS_VOLTA_H
#define TCEMU_MODELS_VOLTA_H

#include "nvidia.h"

/* clang-format off */
#define VOLTA_INSTRUCTIONS                                                                         \
    WMMA(f16, f32, 16, 16, 16, VOLTA, KHATTAK("a V100", 4)),                                       \
    WMMA(f16, f16, 16, 16, 16, VOLTA, KHATTAK("a V100", 4)),                                       \
    MMA(f16, f16, f32, 8, 8, 4, VOLTA, MIRROR_DIGESTS("1,054,784", "a V100")),                     \
    MMA(f16, f16, f16, 8, 8, 4, VOLTA, MIRROR_DIGESTS("1,054,720", "a V100")),                     \
    MIXED(mma, f32, f16, .widen_c = false, 8, 8, 4, VOLTA, MIRROR_DIGESTS("1,055,680", "a V100")), \
    WMMA_OBLONG(f16, f32, VOLTA, SAME_DATAPATH),                                                   \
    WMMA_OBLONG(f16, f16, VOLTA, SAME_DATAPATH),                                                   \
    WMMA_MIXED(.widen_c = false, VOLTA, SAME_DATAPATH)
/* clang-format on */

#endif
