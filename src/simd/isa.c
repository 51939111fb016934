#include "simd/isa.h"

#include "base/error.h"
#include "base/fields.h"

#include <stdlib.h>

const char *tcemu_isa_name(tcemu_isa isa)
{
    static const char *const names[] = {"avx512", "avx2", "neon", "scalar"};
    return names[isa];
}

/* Those that this CPU runs, fastest first. Returns how many there are. */
static size_t list_usable(tcemu_isa usable[TCEMU_ISA_COUNT])
{
    size_t count = 0;
#if defined(TCEMU_HAS_AVX512)
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq"))
        usable[count++] = TCEMU_AVX512;
#endif
#if defined(TCEMU_HAS_AVX2)
    /* Every CPU with these two has F16C. */
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        usable[count++] = TCEMU_AVX2;
#endif
#if defined(TCEMU_HAS_NEON)
    usable[count++] = TCEMU_NEON;
#endif
    usable[count++] = TCEMU_SCALAR;
    return count;
}

const char *tcemu_kernel_name(size_t index)
{
    tcemu_isa usable[TCEMU_ISA_COUNT];
    return index < list_usable(usable) ? tcemu_isa_name(usable[index]) : NULL;
}

tcemu_isa tcemu_fastest_isa(void)
{
    tcemu_isa usable[TCEMU_ISA_COUNT];
    list_usable(usable);
    return usable[0];
}

tcemu_status tcemu_isa_find(const char *name, tcemu_isa *isa, tcemu_error *error)
{
    tcemu_isa usable[TCEMU_ISA_COUNT];
    const char *names[TCEMU_ISA_COUNT + 1] = {NULL};
    size_t count = list_usable(usable);
    for (size_t i = 0; i < count; i++)
        names[i] = tcemu_isa_name(usable[i]);

    const char *what = name ? "kernel" : "TCEMU_KERNEL";
    if (!name)
        name = getenv("TCEMU_KERNEL");
    int index = 0;
    if (name && *name && tcemu_choose(what, names, name, &index, error) != TCEMU_OK) {
        tcemu_error_append(error, " on this CPU");
        return TCEMU_UNSUPPORTED;
    }
    *isa = usable[index];
    return TCEMU_OK;
}
