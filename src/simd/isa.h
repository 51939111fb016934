/* Which instruction set runs, chosen once for every operator. Each operator has a table of kernels,
 * one for each set, and indexes it with that choice. */
#ifndef TCEMU_SIMD_ISA_H
#define TCEMU_SIMD_ISA_H

#include <tcemu/context.h>

/* Fastest first. */
typedef enum tcemu_isa {
    TCEMU_AVX512,
    TCEMU_AVX2,
    TCEMU_NEON,
    TCEMU_SCALAR,
    TCEMU_ISA_COUNT
} tcemu_isa;

/* Users know these as the names of kernels. */
const char *tcemu_isa_name(tcemu_isa isa);

/* The fastest that this CPU runs. */
tcemu_isa tcemu_fastest_isa(void);

/* For a NULL name, $TCEMU_KERNEL or else the fastest. It refuses one that this CPU cannot run. */
tcemu_status tcemu_isa_find(const char *name, tcemu_isa *isa, tcemu_error *error);

/* The build defines TCEMU_HAS_ for each set that it compiles the vector folders for. */
#if defined(TCEMU_HAS_AVX512)
#define TCEMU_VECTOR_KERNELS(name)                                                                 \
    [TCEMU_AVX512] = &tcemu_avx512_##name, [TCEMU_AVX2] = &tcemu_avx2_##name
#elif defined(TCEMU_HAS_AVX2)
#define TCEMU_VECTOR_KERNELS(name) [TCEMU_AVX2] = &tcemu_avx2_##name
#elif defined(TCEMU_HAS_NEON)
#define TCEMU_VECTOR_KERNELS(name) [TCEMU_NEON] = &tcemu_neon_##name
#else
#define TCEMU_VECTOR_KERNELS(name)
#endif

/* Defines `table`, which has a kernel for each set that tcemu_isa_find can give. The operator
 * defines tcemu_scalar_`name` in plain C, and ISA(name) in its folder kernel/vector. */
#define TCEMU_KERNEL_TABLE(table, type, name)                                                      \
    extern const type tcemu_avx512_##name, tcemu_avx2_##name, tcemu_neon_##name;                   \
    static const type *const table[TCEMU_ISA_COUNT] = {[TCEMU_SCALAR] = &tcemu_scalar_##name,      \
                                                       TCEMU_VECTOR_KERNELS(name)}

#endif
