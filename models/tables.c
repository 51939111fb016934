#include "tables.h"

extern const tcemu_model_table tcemu_volta, tcemu_turing, tcemu_ampere, tcemu_ada, tcemu_hopper,
    tcemu_blackwell, tcemu_rtx_blackwell, tcemu_cdna1, tcemu_cdna2, tcemu_cdna3, tcemu_rdna3,
    tcemu_rdna4, tcemu_xavier, tcemu_orin, tcemu_blackwell_ultra, tcemu_thor, tcemu_spark,
    tcemu_rdna3_apu, tcemu_fma_reference, tcemu_exact_reference;

const tcemu_model_table *const tcemu_model_tables[] = {
    &tcemu_volta,  &tcemu_turing,    &tcemu_ampere,          &tcemu_ada,
    &tcemu_hopper, &tcemu_blackwell, &tcemu_rtx_blackwell,   &tcemu_cdna1,
    &tcemu_cdna2,  &tcemu_cdna3,     &tcemu_rdna3,           &tcemu_rdna4,
    &tcemu_xavier, &tcemu_orin,      &tcemu_blackwell_ultra, &tcemu_thor,
    &tcemu_spark,  &tcemu_rdna3_apu, &tcemu_fma_reference,   &tcemu_exact_reference,
    NULL,
};
