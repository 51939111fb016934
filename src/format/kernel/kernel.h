/* The quantisers' arithmetic, for each instruction set. The floating-point mode is the default. */
#ifndef TCEMU_FORMAT_KERNEL_KERNEL_H
#define TCEMU_FORMAT_KERNEL_KERNEL_H

#include "base/sizes.h"
#include "format/value.h"
#include "simd/isa.h"

#include <tcemu/quantize.h>

enum {
    /* Both are multiples of every vector's lanes. */
    TCEMU_BLOCK_GRAIN = 16,
    TCEMU_PIECE_ROWS = 16,
    TCEMU_PIECE_COLUMNS = 1024,
    /* The bits of the factor, and of the f32 scale, of a block that has no finite scale. */
    TCEMU_NAN_FACTOR = INT32_MAX
};

/* Up to TCEMU_PIECE_ROWS x TCEMU_PIECE_COLUMNS values. Strides are in elements. */
typedef struct tcemu_piece {
    const void *data;
    tcemu_format format;
    size_t rows, columns;
    ptrdiff_t row_stride, column_stride;
} tcemu_piece;

static inline const char *tcemu_piece_at(const tcemu_piece *piece, size_t row, size_t column)
{
    ptrdiff_t index = (ptrdiff_t)row * piece->row_stride + (ptrdiff_t)column * piece->column_stride;
    return (const char *)piece->data + index * (ptrdiff_t)tcemu_format_bytes(piece->format);
}

/* Whether vector code loads and stores it. */
static inline bool tcemu_is_vector_format(tcemu_format format)
{
    return format == TCEMU_F32 || format == TCEMU_BF16 || format == TCEMU_F16;
}

typedef struct tcemu_scale_rules {
    tcemu_format element, scale;
    tcemu_scale_rule rule;
    float tensor_scale;
    /* For f32 scales. The last two follow from the first. */
    float least_magnitude, largest_factor, factor_of_zeros;
} tcemu_scale_rules;

typedef struct tcemu_decoder {
    tcemu_format element, scale, to;
    float tensor_scale;
    float scales[256]; /* The value of each code, if a scale is one byte. */
} tcemu_decoder;

/* `raise_largest` and `encode` take a piece in a vector format, with a column stride of 1, whose
 * rows go on with zeros to a multiple of TCEMU_BLOCK_GRAIN. It is cut into blocks of `block`
 * columns. Their `largest` and `factors` hold f32 bits: TCEMU_PIECE_ROWS for each block, one for
 * each row. */
typedef struct tcemu_quantize_kernel {
    /* Rounds any piece to f32, in that form. There is room for TCEMU_PIECE_ROWS rows. */
    void (*widen)(const tcemu_piece *piece, float *values, size_t stride);
    /* A NaN counts as the largest magnitude. */
    void (*raise_largest)(const tcemu_piece *piece, size_t block, bool finite_only,
                          uint32_t *largest);
    /* Gives each block its scale, and what multiplies or divides its values. `count` is a multiple
     * of TCEMU_PIECE_ROWS. */
    void (*find_scales)(const tcemu_scale_rules *rules, const uint32_t *largest, size_t count,
                        uint32_t *codes, uint32_t *factors);
    void (*encode)(const tcemu_piece *piece, size_t block, const uint32_t *factors,
                   const tcemu_scale_rules *rules, uint8_t *elements, size_t stride);
    /* Writes the values of a row's elements. Each `block` of them has one of the scales. */
    void (*decode)(const tcemu_decoder *decoder, const uint8_t *elements, size_t count,
                   size_t block, const void *scales, void *values);
} tcemu_quantize_kernel;

extern const tcemu_quantize_kernel tcemu_scalar_quantize_kernel;

/* As tcemu_isa_find. */
tcemu_status tcemu_quantize_kernel_find(const char *name, const tcemu_quantize_kernel **kernel,
                                        tcemu_error *error);

#endif
