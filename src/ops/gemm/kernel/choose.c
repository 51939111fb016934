/* Which kernel runs, and by which path. */
#include "base/error.h"
#include "base/fields.h"
#include "ops/gemm/kernel/kernel.h"

#include <stdlib.h>

enum {
    MOST_KERNELS = 3
};

/* Fastest first. Returns how many there are. */
static size_t list_kernels(const tcemu_kernel *kernels[MOST_KERNELS])
{
    size_t count = 0;
#if defined(TCEMU_HAS_AVX512)
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq"))
        kernels[count++] = &tcemu_avx512_kernel;
#endif
#if defined(TCEMU_HAS_AVX2)
    /* Every CPU with these two has F16C. */
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        kernels[count++] = &tcemu_avx2_kernel;
#endif
#if defined(TCEMU_HAS_NEON)
    kernels[count++] = &tcemu_neon_kernel;
#endif
    kernels[count++] = &tcemu_scalar_kernel;
    return count;
}

const char *tcemu_kernel_name(size_t index)
{
    const tcemu_kernel *kernels[MOST_KERNELS];
    return index < list_kernels(kernels) ? kernels[index]->name : NULL;
}

tcemu_status tcemu_kernel_find(const char *name, const tcemu_kernel **kernel, tcemu_error *error)
{
    const tcemu_kernel *kernels[MOST_KERNELS];
    const char *names[MOST_KERNELS + 1] = {NULL};
    size_t count = list_kernels(kernels);
    for (size_t i = 0; i < count; i++)
        names[i] = kernels[i]->name;

    const char *what = name ? "kernel" : "TCEMU_KERNEL";
    if (!name)
        name = getenv("TCEMU_KERNEL");
    int index = 0;
    if (name && *name && tcemu_choose(what, names, name, &index, error) != TCEMU_OK) {
        tcemu_error_append(error, " on this CPU");
        return TCEMU_UNSUPPORTED;
    }
    *kernel = kernels[index];
    return TCEMU_OK;
}

const tcemu_path *tcemu_kernel_path(const tcemu_kernel *kernel, const tcemu_unit *unit)
{
    if (kernel != &tcemu_scalar_kernel && tcemu_sparse_path.accepts(unit))
        return &tcemu_sparse_path;
    if (kernel != &tcemu_scalar_kernel && tcemu_narrowing_path.accepts(unit))
        return &tcemu_narrowing_path;
    if (unit->sparsity || tcemu_narrows_each_step(unit))
        return &tcemu_scalar_path;
    for (const tcemu_path *const *path = kernel->paths; *path; path++) {
        if ((*path)->accepts(unit))
            return *path;
    }
    return &tcemu_scalar_path;
}
