/* NumPy's rules for the shapes of a product, and how its scales cover the operands. */
#ifndef TCEMU_OPS_GEMM_SHAPES_H
#define TCEMU_OPS_GEMM_SHAPES_H

#include "ops/tensor.h"

#include <tcemu/matmul.h>

enum {
    TCEMU_MATMUL_INPUTS = 6,
    TCEMU_MATMUL_TENSORS
};

/* A, B, C, the bias, the two scales, and last D; and their places in tcemu_gemm_args, but for D. */
tcemu_tensor *tcemu_matmul_tensor(tcemu_matmul_args *args, int index);
tcemu_matrix *tcemu_gemm_input(tcemu_gemm_args *args, int index);

/* Copies and checks a caller's arguments. Every tensor then has two axes or more, the elements
 * under one scale are known, and an absent D has its shape and row-major strides. `result`, if not
 * NULL, receives D as the caller sees it. */
tcemu_status tcemu_matmul_read(const tcemu_matmul_args *given, tcemu_matmul_args *args,
                               tcemu_tensor *result, tcemu_error *error);

/* After that, checks the scales against the unit, which may be NULL, and gives them the format of a
 * block-scaled one. */
tcemu_status tcemu_matmul_fit_scales(tcemu_matmul_args *args, const tcemu_unit *unit,
                                     tcemu_error *error);

/* One of the tensors, repeated to D's batch. */
tcemu_tensor tcemu_matmul_in_batch(tcemu_matmul_args *args, int index);

/* The sizes, the factors and the first matrix of each tensor. The batch is 1. */
tcemu_gemm_args tcemu_matmul_first(tcemu_matmul_args *args);

#endif
