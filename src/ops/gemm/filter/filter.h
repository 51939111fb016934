/* Filter, then emulate: a quicker tile product for results that are about to be rounded to 16 bits.
 * It computes a fast sum, with a bound on its distance from the unit's result (bound.h). Where both
 * ends of that interval give the same output, the fast sum stands in for the result. Only the other
 * outputs, a few in a hundred, are emulated.
 *
 *     Once:          tcemu_tile_product_filter, between tcemu_tile_product_for and _size.
 *     A last chain:  tcemu_tile_chain_to_output, in place of tcemu_tile_chain. */
#ifndef TCEMU_OPS_GEMM_FILTER_FILTER_H
#define TCEMU_OPS_GEMM_FILTER_FILTER_H

#include "ops/gemm/tile_product.h"

/* What the caller does to a chain's results before it rounds them, to nearest even, to the output's
 * format. It may add and multiply by numbers that do not depend on them, and round. Each such step
 * keeps order or reverses it, and gives no finite result from an operand that is not. So if the two
 * ends of an interval give the same finite output, all that lies between them does. */
typedef struct tcemu_ending {
    /* Changes the values of a part of the tile, whose size and stride are those of `layout`. A
     * second tile of that size follows them, for any use. */
    void (*apply)(void *context, const tcemu_tile_product *layout, const tcemu_tile *part,
                  void *values);
    void *context;
} tcemu_ending;

/* Prepares the product for results that are rounded to `output`, if the filter can help. */
void tcemu_tile_product_filter(tcemu_tile_product *product, tcemu_format output);

/* As tcemu_tile_chain, but a value may be left as any that gives the same output. With `from_zero`
 * the values start as +0, whatever the tile holds. `ending` is NULL if they are only rounded. It
 * takes any product, span and data, and runs the plain chain where the filter would not pay. */
bool tcemu_tile_chain_to_output(tcemu_worker *worker, const tcemu_chain_operands *operands,
                                const tcemu_tile *tile, tcemu_span span, void *values,
                                bool from_zero, const tcemu_ending *ending);

/* The rest is between the files of the filter. */

typedef struct tcemu_filter_task {
    tcemu_worker *worker;
    const tcemu_chain_operands *operands;
    tcemu_tile tile;
    tcemu_span span;
    float *values;
    bool from_zero;
    const tcemu_ending *ending;
} tcemu_filter_task;

/* An instruction set's filter. */
typedef struct tcemu_filter {
    /* The most products for which the filter pays on ordinary data, or 0. */
    size_t (*longest_chain)(const tcemu_unit *unit, tcemu_format output);
    size_t (*workspace_bytes)(const tcemu_tile_product *product);
    bool (*run)(const tcemu_filter_task *task);
} tcemu_filter;

/* Runs the plain chain on a part of the task's tile, given by its place within that. */
bool tcemu_filter_give_up(const tcemu_filter_task *task, size_t row, size_t column, size_t rows,
                          size_t columns);

#endif
