/* The strided matrices that a product reads, and how their elements reach a unit. */
#ifndef TCEMU_OPS_GEMM_OPERANDS_H
#define TCEMU_OPS_GEMM_OPERANDS_H

#include "unit/engine.h"

#include <tcemu/gemm.h>

/* How A and B are rounded to the unit's formats. Data bound for tf32 is rounded to f32 first, and
 * toward zero then means that the low bits are ignored, as the instruction ignores them. */
typedef struct tcemu_input_rules {
    tcemu_rounding rounding, tf32_rounding;
    tcemu_overflow overflow;
} tcemu_input_rules;

/* What a chain multiplies, as in tcemu_gemm_args. Only a block-scaled unit reads the scales. */
typedef struct tcemu_chain_operands {
    tcemu_matrix a, b;
    tcemu_matrix scale_a, scale_b;
    size_t scale_rows, scale_columns;
} tcemu_chain_operands;

static inline tcemu_chain_operands tcemu_operands_of(const tcemu_gemm_args *args)
{
    return (tcemu_chain_operands){args->a,       args->b,          args->scale_a,
                                  args->scale_b, args->scale_rows, args->scale_columns};
}

/* As in BLAS, a beta of 0 means that C is not read. */
static inline bool tcemu_reads_c(const tcemu_gemm_args *args)
{
    return args->c.data && args->beta != 0;
}

static inline tcemu_matrix tcemu_as_matrix(const tcemu_output *d)
{
    return (tcemu_matrix){d->data, d->format, d->row_stride, d->column_stride, d->batch_stride};
}

static inline tcemu_matrix tcemu_transposed(tcemu_matrix matrix)
{
    return (tcemu_matrix){matrix.data, matrix.format, matrix.column_stride, matrix.row_stride,
                          matrix.batch_stride};
}

static inline const void *tcemu_element(const tcemu_matrix *matrix, size_t batch, size_t row,
                                        size_t column)
{
    ptrdiff_t index = (ptrdiff_t)batch * matrix->batch_stride +
                      (ptrdiff_t)row * matrix->row_stride +
                      (ptrdiff_t)column * matrix->column_stride;
    return (const char *)matrix->data + index * (ptrdiff_t)tcemu_format_bytes(matrix->format);
}

/* One stored element of A or B as a code of the unit's format. */
uint64_t tcemu_input_code(const tcemu_input_rules *rules, uint64_t code, tcemu_format from,
                          tcemu_format to);

/* The code of the block scale over element `k` of a row of A or a column of B. */
uint8_t tcemu_scale_code(const tcemu_unit *unit, const tcemu_chain_operands *operands, bool of_a,
                         size_t batch, size_t index, size_t k);

#endif
