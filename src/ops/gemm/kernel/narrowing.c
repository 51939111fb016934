/* The path of IEEE units whose D, narrower than the accumulator, is the next step's C: one step of
 * the plain unit, then a rounding. */
#include "ops/gemm/kernel/kernel.h"

typedef struct plain_twin {
    tcemu_product product;
    tcemu_unit unit;
} plain_twin;

static void set_up(plain_twin *twin, const tcemu_product *product)
{
    *twin = (plain_twin){*product, *product->unit};
    twin->unit.c_format = twin->unit.d_format = TCEMU_NO_FORMAT;
    twin->product.unit = &twin->unit;
    twin->product.path = tcemu_kernel_path(product->kernel, &twin->unit);
}

/* These read c by its value alone, whatever its format. */
static bool accepts(const tcemu_unit *unit)
{
    return tcemu_narrows_each_step(unit) && unit->accumulator == TCEMU_F32 &&
           (unit->summation == TCEMU_SUM_FMA || unit->summation == TCEMU_SUM_PAIRWISE) &&
           tcemu_format_holds(TCEMU_F32, unit->d_format) && tcemu_step_size(unit) &&
           !unit->flush_inputs && unit->nan != TCEMU_NAN_PROPAGATE && !unit->sparsity &&
           !unit->scale_format;
}

static size_t workspace_bytes(const tcemu_product *product)
{
    plain_twin twin;
    set_up(&twin, product);
    return tcemu_larger(twin.product.path->workspace_bytes(&twin.product),
                        tcemu_scalar_path.workspace_bytes(product));
}

static bool chain(tcemu_worker *worker, const tcemu_tile *tile, tcemu_span span, void *values,
                  bool from_c)
{
    if (span.run || span.count == 0)
        return tcemu_scalar_path.chain(worker, tile, span, values, from_c);
    const tcemu_product *product = worker->product;
    size_t step = tcemu_step_size(product->unit);
    plain_twin twin;
    set_up(&twin, product);
    worker->product = &twin.product;
    bool going = true;
    for (size_t first = 0; going && first < span.count; first += step) {
        tcemu_span part = {.start = span.start + first,
                           .count = tcemu_smaller(step, span.count - first)};
        going = tcemu_chain(worker, tile, part, values, false);
        tcemu_tile_round(product, tile, product->unit->d_format, values);
    }
    worker->product = product;
    return going;
}

const tcemu_path tcemu_narrowing_path = {
    .accepts = accepts, .workspace_bytes = workspace_bytes, .chain = chain};
