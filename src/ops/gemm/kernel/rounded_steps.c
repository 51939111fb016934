/* The path of IEEE units whose D, narrower than the accumulator, is the next step's C: one step of
 * the same unit without that rounding, and then the rounding. */
#include "ops/gemm/kernel/kernel.h"

/* The same product on a unit that does not round its D. */
typedef struct unrounded {
    tcemu_tile_product product;
    tcemu_unit unit;
} unrounded;

static void set_up(unrounded *plain, const tcemu_tile_product *product)
{
    *plain = (unrounded){*product, *product->unit};
    plain->unit.c_format = plain->unit.d_format = TCEMU_NO_FORMAT;
    plain->product.unit = &plain->unit;
    plain->product.path = tcemu_kernel_path(product->kernel, &plain->unit);
}

/* These summations read c by its value alone, so it does not matter that it is held as an f32. */
static bool accepts(const tcemu_unit *unit)
{
    return tcemu_narrows_each_step(unit) && unit->accumulator == TCEMU_F32 &&
           (unit->summation == TCEMU_SUM_FMA || unit->summation == TCEMU_SUM_PAIRWISE) &&
           tcemu_format_holds(TCEMU_F32, unit->d_format) && tcemu_step_size(unit) &&
           !unit->flush_inputs && unit->nan != TCEMU_NAN_PROPAGATE && !unit->sparsity &&
           !unit->scale_format;
}

static size_t workspace_bytes(const tcemu_tile_product *product)
{
    unrounded plain;
    set_up(&plain, product);
    return tcemu_larger(plain.product.path->workspace_bytes(&plain.product),
                        tcemu_scalar_path.workspace_bytes(product));
}

static bool chain(tcemu_worker *worker, const tcemu_chain_operands *operands,
                  const tcemu_tile *tile, tcemu_span span, void *values, bool from_c)
{
    if (span.run || span.count == 0)
        return tcemu_scalar_path.chain(worker, operands, tile, span, values, from_c);
    const tcemu_tile_product *product = worker->product;
    size_t step = tcemu_step_size(product->unit);
    unrounded plain;
    set_up(&plain, product);
    worker->product = &plain.product;
    bool going = true;
    for (size_t first = 0; going && first < span.count; first += step) {
        tcemu_span part = {.start = span.start + first,
                           .count = tcemu_smaller(step, span.count - first)};
        going = tcemu_tile_chain(worker, operands, tile, part, values, false);
        tcemu_tile_round(product, tile, product->unit->d_format, values);
    }
    worker->product = product;
    return going;
}

const tcemu_path tcemu_rounded_steps_path = {
    .accepts = accepts, .workspace_bytes = workspace_bytes, .chain = chain};
