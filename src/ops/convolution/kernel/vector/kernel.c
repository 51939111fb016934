#include "ops/convolution/kernel/kernel.h"
#include "simd/simd.h"

#include <string.h>

static void add_rounds(const float *a, const float *b, size_t rounds, float *sums)
{
    floats held[TCEMU_WARP / LANES];
    memcpy(held, sums, sizeof held);
    for (size_t i = 0; i < rounds * TCEMU_WARP; i += TCEMU_WARP) {
        for (size_t v = 0; v < TCEMU_WARP / LANES; v++)
            held[v] =
                fma_floats(load_floats(a + i + v * LANES), load_floats(b + i + v * LANES), held[v]);
    }
    memcpy(sums, held, sizeof held);
}

/* In pieces of `piece` bytes, of which the last may overlap the one before. */
INLINE void copy_rows(ptrdiff_t bytes, tcemu_block_copy block, ptrdiff_t piece)
{
    const ptrdiff_t last = block.columns * bytes - piece;
    for (ptrdiff_t row = 0; row < block.rows; row++) {
        char *to = block.to + row * block.to_row * bytes;
        const char *from = block.from + row * block.from_row * bytes;
        for (ptrdiff_t i = 0; i < last; i += piece)
            memcpy(to + i, from + i, (size_t)piece);
        memcpy(to + last, from + last, (size_t)piece);
    }
}

INLINE void copy_elements(ptrdiff_t bytes, tcemu_block_copy block)
{
    for (ptrdiff_t row = 0; row < block.rows; row++) {
        char *to = block.to + row * block.to_row * bytes;
        const char *from = block.from + row * block.from_row * bytes;
#pragma GCC unroll 4
        for (ptrdiff_t i = 0; i < block.columns; i++)
            memcpy(to + i * block.to_column * bytes, from + i * block.from_column * bytes,
                   (size_t)bytes);
    }
}

#if VECTOR_BYTES > 4
INLINE void transpose_square(ptrdiff_t bytes, tcemu_block_copy block, ptrdiff_t row,
                             ptrdiff_t column)
{
    floats square[LANES];
    UNROLLED_FOR (ptrdiff_t i = 0; i < LANES; i++) {
        const char *from = block.from + ((column + i) * block.from_column + row) * bytes;
        square[i] = bytes == 2 ? (floats)load_halves(from) : load_floats(from);
    }
    transpose(square);
    UNROLLED_FOR (ptrdiff_t i = 0; i < LANES; i++) {
        char *to = block.to + ((row + i) * block.to_row + column) * bytes;
        if (bytes == 2)
            store_halves(to, (words)square[i]);
        else
            memcpy(to, &square[i], sizeof square[i]);
    }
}

/* Every second element of two bytes. A vector reads one past its last, so none ends a row. */
INLINE void copy_alternate_halves(tcemu_block_copy block)
{
    const ptrdiff_t last = block.columns - 1;
    for (ptrdiff_t row = 0; row < block.rows; row++) {
        char *to = block.to + row * block.to_row * 2;
        const char *from = block.from + row * block.from_row * 2;
        for (ptrdiff_t i = 0; i < last; i += LANES) {
            ptrdiff_t at = i + LANES < last ? i : last - LANES;
            store_halves(to + 2 * at, (words)load_floats(from + 4 * at) & 0xFFFF);
        }
        memcpy(to + 2 * last, from + 4 * last, 2);
    }
}

/* The last squares overlap those before. */
INLINE void copy_squares(ptrdiff_t bytes, tcemu_block_copy block)
{
    for (ptrdiff_t row = 0; row < block.rows; row += LANES) {
        for (ptrdiff_t column = 0; column < block.columns; column += LANES)
            transpose_square(bytes, block, row + LANES < block.rows ? row : block.rows - LANES,
                             column + LANES < block.columns ? column : block.columns - LANES);
    }
}
#endif

INLINE void copy_as(ptrdiff_t bytes, tcemu_block_copy block)
{
#if VECTOR_BYTES > 4
    if (bytes < 8 && block.to_column == 1 && block.from_row == 1 && block.from_column != 1 &&
        block.rows >= LANES && block.columns >= LANES) {
        copy_squares(bytes, block);
        return;
    }
    if (bytes == 2 && block.to_column == 1 && block.from_column == 2 && block.columns > LANES) {
        copy_alternate_halves(block);
        return;
    }
#endif
    ptrdiff_t run = block.to_column == 1 && block.from_column == 1 ? block.columns * bytes : 0;
    if (run >= 32)
        copy_rows(bytes, block, 32);
    else if (run >= 16)
        copy_rows(bytes, block, 16);
    else if (run >= 8)
        copy_rows(bytes, block, 8);
    else
        copy_elements(bytes, block);
}

static void copy(size_t bytes, const tcemu_block_copy *given)
{
    tcemu_block_copy block = *given;
    /* The inner loop is to run along the destination. */
    if (block.columns == 1 || (block.to_row == 1 && block.rows > 1))
        block = (tcemu_block_copy){block.to,          block.to_column, block.to_row,  block.from,
                                   block.from_column, block.from_row,  block.columns, block.rows};
    if (bytes == 2)
        copy_as(2, block);
    else if (bytes == 4)
        copy_as(4, block);
    else
        copy_as(8, block);
}

const tcemu_convolution_kernel ISA(convolution_kernel) = {add_rounds, copy};
