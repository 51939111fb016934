/* Lanes run across D's columns, so a product with very few is better run as its transpose. */
#ifndef TCEMU_OPS_GEMM_TRANSPOSE_H
#define TCEMU_OPS_GEMM_TRANSPOSE_H

#include "ops/gemm/tile_product.h"

/* Turns A B into B' A' if that fills vectors of `lanes` better and gives the same bits. */
void tcemu_transpose_if_thin(tcemu_unit *unit, tcemu_gemm_args *args, size_t lanes);

/* The same for any shape, if the vectors are then at least `ratio` times as full. True if it did.
 */
bool tcemu_transpose_if_fuller(tcemu_unit *unit, tcemu_gemm_args *args, size_t lanes, double ratio);

#endif
