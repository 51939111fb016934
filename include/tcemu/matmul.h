/* The matrix product of tensors, with NumPy's rules for shapes. */
#ifndef TCEMU_MATMUL_H
#define TCEMU_MATMUL_H

#include <tcemu/gemm.h>
#include <tcemu/tensor.h>

TCEMU_BEGIN_DECLS

/* D = alpha (A B) + beta C + bias. Start with tcemu_matmul_args_init. */
typedef struct tcemu_matmul_args {
    size_t size;
    /* As for numpy.matmul: leading axes are a batch and broadcast, and one axis alone is a vector.
     */
    tcemu_tensor a, b;
    tcemu_tensor c, bias; /* Optional. They broadcast to D. */
    tcemu_tensor d;
    double alpha, beta;
    /* Optional, and applied as in tcemu_gemm_args: [m / rows, k / depth] and [k / depth, n /
     * columns], or one for each row of A or column of B, or one for all. A block-scaled unit reads
     * TCEMU_U8 as the codes of its scales. */
    tcemu_tensor scale_a, scale_b;
    /* The elements under one scale. With 0 the shapes tell, and a power of two wins if one fits. */
    size_t scale_rows, scale_columns, scale_depth;
} tcemu_matmul_args;

/* Sets alpha = beta = 1, and the rest to zero. `size` is `sizeof *args`. */
TCEMU_API void tcemu_matmul_args_init(tcemu_matmul_args *args, size_t size);

/* `plan` is NULL for the bare instruction. No operand is copied. Where no one stride steps through
 * a batch, it is run in parts, and a failure may leave the earlier parts written. */
TCEMU_API tcemu_status tcemu_matmul(const tcemu_unit *unit, const tcemu_plan *plan,
                                    const tcemu_matmul_args *args, const tcemu_context *context,
                                    tcemu_error *error);

TCEMU_END_DECLS
#endif
