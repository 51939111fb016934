/* Operators that compute each element by itself, as PyTorch's CUDA kernels do: in f32, with the
 * multiply-adds that nvcc fuses, and for all but a few formulas with one rounding at the end. */
#ifndef TCEMU_POINTWISE_H
#define TCEMU_POINTWISE_H

#include <tcemu/operator.h>

TCEMU_BEGIN_DECLS

#define TCEMU_POINTWISE_INPUTS 5

/* y = formula(a, b, ...). Tensors are f32, f16 or bf16. Each input is repeated to y's shape by
 * NumPy's rule and rounded to y's format, and y may be one of them. */
typedef struct tcemu_pointwise_args {
    size_t size;
    const char *formula; /* Such as "gelu". */
    tcemu_tensor a, b, c, d;
    /* Input i is this number where it has no tensor. Only "pow" chooses its plan by one. */
    double numbers[TCEMU_POINTWISE_INPUTS];
    tcemu_tensor y;
} tcemu_pointwise_args;

/* The name of each formula, and NULL past the last. `inputs`, if not NULL, receives the names of
 * its inputs, such as "x, y, alpha". */
TCEMU_API const char *tcemu_pointwise_formula(size_t index, const char **inputs);

TCEMU_API const tcemu_op_kind *tcemu_pointwise_kind(void);
TCEMU_API tcemu_status tcemu_pointwise_choose(const tcemu_card *card, const tcemu_request *request,
                                              const tcemu_pointwise_args *args,
                                              tcemu_op_choice *choice, tcemu_error *error);
TCEMU_API tcemu_status tcemu_pointwise(const tcemu_op_choice *choice,
                                       const tcemu_pointwise_args *args,
                                       const tcemu_context *context, tcemu_error *error);

TCEMU_END_DECLS
#endif
