#include "tables.h"

extern const tcemu_model_table tcemu_volta, tcemu_turing, tcemu_ampere, tcemu_ada, tcemu_hopper,
    tcemu_blackwell, tcemu_rtx_blackwell, tcemu_cdna1, tcemu_cdna2, tcemu_cdna3, tcemu_rdna3,
    tcemu_rdna4, tcemu_xavier, tcemu_orin, tcemu_blackwell_ultra, tcemu_thor, tcemu_spark,
    tcemu_rdna3_apu, tcemu_fma_reference, tcemu_exact_reference;

/* An assumed NVIDIA model borrows from a relative for which ptxas (CUDA 13.0, and 12.9 for sm_72)
 * compiles every mma and wmma form to the same arithmetic operations. ptxas also accepts every
 * floating-point kind of tcgen05 for sm_103 and sm_110. That is no proof of the bits: an A100 and
 * an H100 share operations too, and differ. */
const tcemu_model_table *const tcemu_model_tables[] = {
    &tcemu_volta,  &tcemu_turing,    &tcemu_ampere,          &tcemu_ada,
    &tcemu_hopper, &tcemu_blackwell, &tcemu_rtx_blackwell,   &tcemu_cdna1,
    &tcemu_cdna2,  &tcemu_cdna3,     &tcemu_rdna3,           &tcemu_rdna4,
    &tcemu_xavier, &tcemu_orin,      &tcemu_blackwell_ultra, &tcemu_thor,
    &tcemu_spark,  &tcemu_rdna3_apu, &tcemu_fma_reference,   &tcemu_exact_reference,
    NULL,
};
