/* Runs of stored elements, read as f32 values and rounded to a format that f32 holds. */
#ifndef TCEMU_OPS_GEMM_KERNEL_VECTOR_ROWS_H
#define TCEMU_OPS_GEMM_KERNEL_VECTOR_ROWS_H

#include "ops/gemm/kernel/kernel.h"
#include "simd/simd.h"

typedef struct row_reader {
    tcemu_format from, to;
    tcemu_input_rules rules;
    bool rounds;     /* Whether `to` lacks some values of `from`. */
    bool by_element; /* Whether there is no vector code for this conversion. */
} row_reader;

row_reader ISA(reader)(tcemu_format from, tcemu_format to, const tcemu_input_rules *rules);

/* Fills whole vectors, the last one up with zeros. */
void ISA(read_row)(const row_reader *reader, const void *source, ptrdiff_t stride, size_t count,
                   floats *values);

/* As in tcemu_gemm_kernel. */
bool ISA(load_row)(const void *source, tcemu_format from, ptrdiff_t stride, size_t count,
                   tcemu_format round_to, float *values);
bool ISA(round_row)(float *values, size_t count, tcemu_format format);
bool ISA(store_row)(const float *values, size_t count, void *destination, tcemu_format format,
                    ptrdiff_t stride);

#endif
