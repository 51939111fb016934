/* Quantisers that make scaled operands. docs/block-scaling.md defines the rules. The results
 * do not depend on the caller's floating-point mode. */
#ifndef TCEMU_QUANTIZE_H
#define TCEMU_QUANTIZE_H

#include <tcemu/format.h>

TCEMU_BEGIN_DECLS

/* Each `block` neighbours in a row share a scale. */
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
    TCEMU_SCALE_RCEIL    /* the magnitude over M, rounded up to a power of two (NVIDIA). */
} tcemu_scale_rule;

/* A matrix in a block format. Its value at (i, j) is elements(i, j) * scales(i, j / block) *
 * tensor_scale. Set `size` to the struct's. */
typedef struct tcemu_blocks {
    size_t size;
    const tcemu_block_format *format; /* One of the library's. */
    size_t rows, columns;             /* A row's last block may be short. */
    void *elements;                   /* rows x columns bytes, row-major. */
    void *scales;                     /* rows x ceil(columns / block) bytes, row-major. */
    double tensor_scale;              /* NVFP4's second level, an f32. 1 for MX. */
} tcemu_blocks;

/* mxfp8-e4m3, mxfp8-e5m2, mxfp6-e2m3, mxfp6-e3m2, mxfp4 and nvfp4, then NULL. */
TCEMU_API const tcemu_block_format *tcemu_block_format_at(size_t index);

/* Names are matched in any case, and "mxfp8" is mxfp8-e4m3. A failure lists the valid ones. */
TCEMU_API tcemu_status tcemu_block_format_find(const char *name, const tcemu_block_format **format,
                                               tcemu_error *error);
TCEMU_API tcemu_status tcemu_scale_rule_parse(const char *name, tcemu_scale_rule *rule,
                                              tcemu_error *error);

/* Fills the elements and the scales from contiguous values, which are first rounded to f32. A
 * tensor scale of 0 is chosen from the values, and the one that was used is written back. No two of
 * the three arrays may overlap. */
TCEMU_API tcemu_status tcemu_quantize_blocks(const void *values, tcemu_format format,
                                             tcemu_scale_rule rule, tcemu_blocks *blocks,
                                             tcemu_error *error);

/* Writes each value, rounded once to nearest even. In f64 all are exact. */
TCEMU_API tcemu_status tcemu_dequantize_blocks(const tcemu_blocks *blocks, void *values,
                                               tcemu_format format, tcemu_error *error);

/* Writes `count` contiguous values as `element`s, a signed floating-point format of up to 8 bits,
 * under one scale that takes the largest magnitude to that format's largest. A value is its element
 * times `*scale`, an f32, which is NaN if any value is not finite. The arrays may not overlap. */
TCEMU_API tcemu_status tcemu_quantize_tensor(const void *values, tcemu_format format, size_t count,
                                             void *elements, tcemu_format element, double *scale,
                                             tcemu_error *error);

TCEMU_END_DECLS
#endif
