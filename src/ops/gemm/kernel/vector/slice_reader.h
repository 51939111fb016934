/* From a matrix, in any format and layout, to slices. */
#ifndef TCEMU_OPS_GEMM_KERNEL_VECTOR_SLICE_READER_H
#define TCEMU_OPS_GEMM_KERNEL_VECTOR_SLICE_READER_H

#include "format/kernel/vector/encode.h"
#include "ops/gemm/kernel/vector/pack.h"
#include "ops/gemm/kernel/vector/slices.h"

typedef struct slice_reader {
    pack_source source;
    /* Whether elements are stored in another format than the unit's. Reading them then needs the
     * default floating-point mode, and makes 0xFF of any whose magnitude is beyond `limit`. */
    bool converts;
    encoder encoder;
    ints limit;
} slice_reader;

void ISA(open_slices)(slice_reader *reader, const tcemu_tile_product *product,
                      const tcemu_chain_operands *operands, size_t batch, bool is_a);

/* One slice of A, or VECTORS of B: `lanes` lanes from `lane` on, and `depth` values of k from `k`
 * on. */
void ISA(read_slices)(const slice_reader *reader, size_t lane, size_t lanes, size_t k, size_t depth,
                      slice *codes);

/* Only the `scales` of one slice. A scale that covers no element has the code 0. */
void ISA(read_scales)(const pack_source *source, size_t lane, size_t lanes, size_t k, size_t depth,
                      words *codes);

#endif
