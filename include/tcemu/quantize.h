/* Quantisers that make scaled operands. docs/reference/block-scaling.md defines the rules. The
 * results do not depend on the caller's floating-point mode. */
#ifndef TCEMU_QUANTIZE_H
#define TCEMU_QUANTIZE_H

#include <tcemu/context.h>
#include <tcemu/format.h>

TCEMU_BEGIN_DECLS

/* Each `block` neighbours in a row share a scale. Beside the library's formats, a caller may make
 * one, such as {"fp8", TCEMU_E4M3, TCEMU_F32, 128}: the element is a signed floating-point format
 * of up to 8 bits, the scale is ue8m0, ue4m3 or f32, and `block` is a multiple of 16, or 0 for a
 * whole row. */
typedef struct tcemu_block_format {
    const char *name;
    tcemu_format element, scale;
    int block;
} tcemu_block_format;

/* How a power-of-two scale follows from the largest magnitude in its block. With M the element
 * format's largest value and P the largest power of two up to M, the scale is: */
typedef enum tcemu_scale_rule {
    TCEMU_SCALE_DEFAULT, /* Floor for MX. NVFP4 has one rule, and takes only this value. */
    TCEMU_SCALE_FLOOR,   /* the magnitude rounded down to a power of two, over P (OCP); */
    TCEMU_SCALE_CEIL,    /* the same, rounded up; */
    TCEMU_SCALE_EVEN,    /* as floor, after rounding the magnitude to the element's precision; */
    TCEMU_SCALE_RCEIL,   /* the magnitude over M, rounded up to a power of two (NVIDIA). */
    /* Under an f32 scale, values are by default multiplied by M over the magnitude, and the scale
     * is that factor's reciprocal. These two are its other rules: */
    TCEMU_SCALE_POWER_OF_TWO, /* the factor is rounded down to a power of two; */
    TCEMU_SCALE_DIVIDE        /* the scale is the magnitude times 1 / M, and divides the values. */
} tcemu_scale_rule;

/* A matrix in a block format. Its value at (i, j) is elements(i, j) * scales(i / block_rows,
 * j / block) * tensor_scale. Set `size` to the struct's. */
typedef struct tcemu_blocks {
    size_t size;
    const tcemu_block_format *format;
    size_t rows, columns; /* The last blocks may be short. */
    void *elements;       /* rows x columns bytes, row-major. */
    void *scales;         /* One for each block, row-major. */
    double tensor_scale;  /* NVFP4's second level, an f32. 1 for other scales than ue4m3. */
    size_t block_rows;    /* How many rows share their scales. 0 counts as 1. */
    /* Of the values that are quantised, in elements. Leave both out for row-major order. */
    ptrdiff_t row_stride, column_stride;
    /* For f32 scales: a block's largest magnitude counts as at least this, which is from 0 to 1. */
    double least_magnitude;
    const tcemu_context *context; /* Or NULL. */
} tcemu_blocks;

/* mxfp8-e4m3, mxfp8-e5m2, mxfp6-e2m3, mxfp6-e3m2, mxfp4 and nvfp4, then NULL. */
TCEMU_API const tcemu_block_format *tcemu_block_format_at(size_t index);

/* Names are matched in any case, and "mxfp8" is mxfp8-e4m3. A failure lists the valid ones. */
TCEMU_API tcemu_status tcemu_block_format_find(const char *name, const tcemu_block_format **format,
                                               tcemu_error *error);
TCEMU_API tcemu_status tcemu_scale_rule_parse(const char *name, tcemu_scale_rule *rule,
                                              tcemu_error *error);

/* Fills the elements and the scales from the values, which are first rounded to f32. A
 * tensor scale of 0 is chosen from the values, and the one that was used is written back. No two of
 * the three arrays may overlap. */
TCEMU_API tcemu_status tcemu_quantize_blocks(const void *values, tcemu_format format,
                                             tcemu_scale_rule rule, tcemu_blocks *blocks,
                                             tcemu_error *error);

/* Writes each value, in row-major order, rounded once to nearest even. In f64 all are exact. Under
 * f32 scales, a value bound for a narrower format is rounded to f32 first. */
TCEMU_API tcemu_status tcemu_dequantize_blocks(const tcemu_blocks *blocks, void *values,
                                               tcemu_format format, tcemu_error *error);

TCEMU_END_DECLS
#endif
