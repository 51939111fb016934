/* What lies behind the tile product: a kernel for each instruction set, and in each kernel a path
 * for each kind of unit. */
#ifndef TCEMU_OPS_GEMM_KERNEL_KERNEL_H
#define TCEMU_OPS_GEMM_KERNEL_KERNEL_H

#include "ops/gemm/tile_product.h"

#include <math.h>

enum {
    /* A product takes so many times longer on the scalar path than on a vector one. */
    TCEMU_SCALAR_WORK = 128
};

/* One way to run the chains of some units. */
struct tcemu_path {
    bool (*accepts)(const tcemu_unit *unit);
    size_t (*workspace_bytes)(const tcemu_tile_product *product);
    /* As tcemu_tile_chain. */
    bool (*chain)(tcemu_worker *worker, const tcemu_chain_operands *operands,
                  const tcemu_tile *tile, tcemu_span span, void *values, bool from_c);
    const void *details; /* Whatever else the functions above need. */
};

struct tcemu_gemm_kernel {
    size_t lanes;                   /* A tile's stride is a multiple of this. */
    const tcemu_path *const *paths; /* Ends with NULL. */
    /* Rows of f32 values. Each returns false, having done nothing, if it has no quick way. */
    bool (*load_row)(const void *source, tcemu_format from, ptrdiff_t stride, size_t count,
                     tcemu_format round_to, float *values);
    bool (*round_row)(float *values, size_t count, tcemu_format format);
    bool (*store_row)(const float *values, size_t count, void *destination, tcemu_format format,
                      ptrdiff_t stride);
    /* Adds each term times its factor to its total, and rounds once. */
    void (*fma_row)(float *totals, const float *terms, const float *factors, size_t count);
    const struct tcemu_filter *filter; /* NULL in the scalar kernel. */
};

/* Each kernel's `fma_row`. Without a vector set's flags, fmaf is a call into libm. */
static inline void tcemu_fma_row(float *restrict totals, const float *terms, const float *factors,
                                 size_t count)
{
    for (size_t i = 0; i < count; i++)
        totals[i] = fmaf(terms[i], factors[i], totals[i]);
}

extern const tcemu_gemm_kernel tcemu_scalar_gemm_kernel;
extern const tcemu_path tcemu_scalar_path, tcemu_sparse_path, tcemu_rounded_steps_path;

/* The kernel's first path that accepts the unit, or else the scalar one. */
const tcemu_path *tcemu_kernel_path(const tcemu_gemm_kernel *kernel, const tcemu_unit *unit);

/* For a path to call every so often, with the products since the last call and the work of each.
 * False if the chain is to stop. */
static inline bool tcemu_worker_advance(const tcemu_worker *worker, uint64_t products,
                                        int work_a_product)
{
    if (!worker->thread)
        return true;
    return worker->is_rerun ? tcemu_thread_poll(worker->thread, (double)products * work_a_product)
                            : tcemu_thread_advance(worker->thread, products);
}

#endif
