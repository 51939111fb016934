/* Products in one call, with the arguments of CBLAS. They take only numbers and pointers, so
 * Fortran and Julia can call them as they are.
 *
 * `gpu` is any name that tcemu_model_find takes. `in_format` names the format in which A and B are
 * multiplied, and `plan` is a request's plan_text (see card.h). Either may be NULL or empty, for
 * what `tcemu gemm` would choose. */
#ifndef TCEMU_BLAS_H
#define TCEMU_BLAS_H

#include <tcemu/status.h>

TCEMU_BEGIN_DECLS

/* The values of CblasRowMajor, CblasColMajor, CblasNoTrans and CblasTrans, which serve as well. */
#define TCEMU_ROW_MAJOR 101
#define TCEMU_COLUMN_MAJOR 102
#define TCEMU_NO_TRANSPOSE 111
#define TCEMU_TRANSPOSE 112

/* C = alpha op(A) op(B) + beta C. With beta = 0, C is not read, and with alpha = 0, A and B are
 * not.
 */
TCEMU_API tcemu_status tcemu_sgemm(const char *gpu, const char *in_format, const char *plan,
                                   int layout, int transpose_a, int transpose_b, int m, int n,
                                   int k, float alpha, const float *a, int lda, const float *b,
                                   int ldb, float beta, float *c, int ldc, tcemu_error *error);
TCEMU_API tcemu_status tcemu_dgemm(const char *gpu, const char *in_format, const char *plan,
                                   int layout, int transpose_a, int transpose_b, int m, int n,
                                   int k, double alpha, const double *a, int lda, const double *b,
                                   int ldb, double beta, double *c, int ldc, tcemu_error *error);

/* *result = x[0] y[0] + x[incx] y[incy] + ..., from the bare instruction. */
TCEMU_API tcemu_status tcemu_sdot(const char *gpu, const char *in_format, int n, const float *x,
                                  int incx, const float *y, int incy, float *result,
                                  tcemu_error *error);

TCEMU_END_DECLS
#endif
