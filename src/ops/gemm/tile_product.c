/* Which kernel and which of its paths run a tile product, and how much memory they need. */
#include "ops/gemm/filter/filter.h"
#include "ops/gemm/kernel/kernel.h"

enum {
    /* Rows that lie a multiple of this apart would compete for a few cache sets. */
    CROWDED_STRIDE = 256,
    /* Packing an element takes as long as this many products. */
    PACKING_WORK = 8
};

TCEMU_KERNEL_TABLE(kernels, tcemu_gemm_kernel, gemm_kernel);

const tcemu_path *tcemu_kernel_path(const tcemu_gemm_kernel *kernel, const tcemu_unit *unit)
{
    if (kernel != &tcemu_scalar_gemm_kernel && tcemu_sparse_path.accepts(unit))
        return &tcemu_sparse_path;
    if (kernel != &tcemu_scalar_gemm_kernel && tcemu_rounded_steps_path.accepts(unit))
        return &tcemu_rounded_steps_path;
    if (unit->sparsity || tcemu_narrows_each_step(unit))
        return &tcemu_scalar_path;
    for (const tcemu_path *const *path = kernel->paths; *path; path++) {
        if ((*path)->accepts(unit))
            return *path;
    }
    return &tcemu_scalar_path;
}

size_t tcemu_tile_lanes(tcemu_isa isa)
{
    return kernels[isa]->lanes;
}

tcemu_tile_product tcemu_tile_product_for(const tcemu_unit *unit, tcemu_input_rules inputs,
                                          tcemu_isa isa)
{
    return (tcemu_tile_product){.unit = unit,
                                .inputs = inputs,
                                .kernel = kernels[isa],
                                .path = tcemu_kernel_path(kernels[isa], unit),
                                .packs_many_columns = true};
}

void tcemu_tile_product_size(tcemu_tile_product *product, size_t rows, size_t columns, size_t depth)
{
    product->tile_rows = rows;
    product->tile_columns = columns;
    product->depth = depth;
    product->tile_stride = tcemu_round_up(columns, product->kernel->lanes);
    /* The filter may hand over to a path, which writes whole runs of lanes, in mid row. */
    if (product->filtered_depth)
        product->tile_stride += product->kernel->lanes;
    if (product->tile_stride % CROWDED_STRIDE == 0)
        product->tile_stride += product->kernel->lanes;
}

bool tcemu_is_scalar(const tcemu_tile_product *product)
{
    return product->path == &tcemu_scalar_path;
}

double tcemu_chain_work(const tcemu_tile_product *product, size_t rows, size_t columns,
                        size_t depth)
{
    double m = (double)rows;
    double n = (double)columns;
    double each_k =
        tcemu_is_scalar(product) ? m * n * TCEMU_SCALAR_WORK : m * n + (m + n) * PACKING_WORK;
    /* Loading and storing the outputs is about one more. */
    return each_k * ((double)depth + 1);
}

size_t tcemu_workspace_bytes(const tcemu_tile_product *product)
{
    size_t bytes = product->path->workspace_bytes(product);
    if (product->filtered_depth)
        bytes = tcemu_larger(bytes, product->kernel->filter->workspace_bytes(product));
    return tcemu_round_up(bytes, TCEMU_ALIGNMENT);
}

bool tcemu_tile_chain(tcemu_worker *worker, const tcemu_chain_operands *operands,
                      const tcemu_tile *tile, tcemu_span span, void *values, bool from_c)
{
    return worker->product->path->chain(worker, operands, tile, span, values, from_c);
}
