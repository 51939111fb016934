/* Batched matrix products. The bits depend on the unit and the plan alone: never on the kernel, the
 * threads or the caller's floating-point mode, which is left as it was. */
#ifndef TCEMU_GEMM_H
#define TCEMU_GEMM_H

#include <tcemu/context.h>
#include <tcemu/plan.h>

TCEMU_BEGIN_DECLS

#define TCEMU_MAX_K (UINT64_C(1) << 40)

/* Strides count elements, and may be zero or negative. These two structs are fixed for good. */
typedef struct tcemu_matrix {
    const void *data;
    tcemu_format format;
    ptrdiff_t row_stride, column_stride, batch_stride;
} tcemu_matrix;

typedef struct tcemu_output {
    void *data;
    tcemu_format format;
    ptrdiff_t row_stride, column_stride, batch_stride;
} tcemu_output;

/* How a product was run. Set `size` to the struct's. */
typedef struct tcemu_gemm_report {
    size_t size;
    const char *kernel;
    int threads;
    /* Pieces of work that took a vector path with 32-bit lanes, one with 64-bit lanes, and the
     * scalar engine. */
    uint64_t narrow_tiles, wide_tiles, scalar_tiles;
    /* Sums that were not emulated, since a fast sum and a bound on its error showed what they round
     * to in D's format. Their work counts among the narrow tiles. */
    uint64_t decided_sums;
} tcemu_gemm_report;

/* D = alpha (A B) + beta C + bias, in the plan's order. Start with tcemu_gemm_args_init. */
typedef struct tcemu_gemm_args {
    size_t size;
    size_t batch, m, n, k;
    /* m x k and k x n. Any format will do: the plan says how it is rounded to the unit's. */
    tcemu_matrix a, b;
    /* m x n each, and absent if `data` is NULL. A bias for each column has a row stride of 0. */
    tcemu_matrix c, bias;
    /* m x n, in any format. It may be C itself, and must otherwise share no byte with an input,
     * though it may be another block of the same array. After a failure it is unchanged, and after
     * a cancellation partly written. */
    tcemu_output d;
    double alpha, beta;

    /* Optional. Element (i, l) of A is scaled by scale_a(i / scale_rows, l / scale_depth), and
     * element (l, j) of B by scale_b(l / scale_depth, j / scale_columns). A depth of 0 means all of
     * k, and zero strides give one scale for a tensor. A block-scaled unit needs both, applies them
     * itself, and sets the depth. For any other unit the plan applies them, in f32. */
    tcemu_matrix scale_a, scale_b;
    size_t scale_rows, scale_columns, scale_depth;

    const tcemu_plan *plan; /* NULL for the bare instruction. */
    int threads;            /* At most. 0 for $TCEMU_THREADS, or else the CPU affinity mask. */
    const char *kernel;     /* NULL for $TCEMU_KERNEL, or else the fastest. */
    tcemu_progress progress;
    void *progress_context;
    tcemu_gemm_report *report; /* Optional. */
    tcemu_team *team;          /* Optional. */
} tcemu_gemm_args;

/* Sets the defaults: one product, alpha = beta = 1, a scale for each row and column, and the rest
 * zero. `size` is `sizeof *args`. */
TCEMU_API void tcemu_gemm_args_init(tcemu_gemm_args *args, size_t size);

TCEMU_API tcemu_status tcemu_gemm(const tcemu_unit *unit, const tcemu_gemm_args *args,
                                  tcemu_error *error);

TCEMU_END_DECLS
#endif
