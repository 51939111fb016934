/* CBLAS's arguments, as a request and its operands. */
#include "base/error.h"

#include <tcemu/blas.h>
#include <tcemu/card.h>

typedef struct blas_matrix {
    const char *name, *leading_name;
    const void *data;
    int rows, columns, leading, transpose;
} blas_matrix;

/* As CblasConjTrans, which is the same as a transpose for real numbers. */
enum {
    CONJUGATE_TRANSPOSE = 113
};

static tcemu_status as_tensor(blas_matrix matrix, int layout, tcemu_format format,
                              tcemu_tensor *tensor, tcemu_error *error)
{
    if (matrix.transpose < TCEMU_NO_TRANSPOSE || matrix.transpose > CONJUGATE_TRANSPOSE)
        return TCEMU_FAIL(error, TCEMU_INVALID,
                          "%s takes TCEMU_NO_TRANSPOSE or TCEMU_TRANSPOSE, not %d", matrix.name,
                          matrix.transpose);
    if (matrix.rows < 0 || matrix.columns < 0)
        return TCEMU_FAIL(error, TCEMU_INVALID, "m, n and k cannot be negative");
    bool by_rows = (layout == TCEMU_ROW_MAJOR) == (matrix.transpose == TCEMU_NO_TRANSPOSE);
    int least = by_rows ? matrix.columns : matrix.rows;
    if (matrix.leading < least || matrix.leading < 1)
        return TCEMU_FAIL(error, TCEMU_INVALID, "%s is %d, and must be at least %d",
                          matrix.leading_name, matrix.leading, least ? least : 1);
    *tensor =
        (tcemu_tensor){.data = (void *)matrix.data,
                       .format = format,
                       .rank = 2,
                       .shape = {(size_t)matrix.rows, (size_t)matrix.columns},
                       .strides = {by_rows ? matrix.leading : 1, by_rows ? 1 : matrix.leading},
                       .name = matrix.name};
    return TCEMU_OK;
}

static tcemu_status run(const char *gpu, const char *in_format, const char *plan,
                        const tcemu_matmul_args *args, tcemu_error *error)
{
    in_format = in_format && *in_format ? in_format : NULL;
    const tcemu_request request = {
        .size = sizeof request, .in_format = {in_format, in_format}, .plan_text = plan};
    tcemu_card *card = NULL;
    tcemu_choice *choice = NULL;
    TCEMU_TRY(tcemu_card_create(gpu, &card, error));
    tcemu_status status = tcemu_resolve(card, &request, args, &choice, error);
    if (status == TCEMU_OK)
        status = tcemu_choice_run(choice, args->d.data, NULL, error);
    tcemu_choice_free(choice);
    tcemu_card_free(card);
    return status;
}

static tcemu_status gemm(const char *gpu, const char *in_format, const char *plan,
                         tcemu_format format, int layout, double alpha, double beta,
                         const blas_matrix matrices[3], tcemu_error *error)
{
    if (layout != TCEMU_ROW_MAJOR && layout != TCEMU_COLUMN_MAJOR)
        return TCEMU_FAIL(error, TCEMU_INVALID,
                          "the layout must be TCEMU_ROW_MAJOR or TCEMU_COLUMN_MAJOR, not %d",
                          layout);
    tcemu_matmul_args args = {.size = sizeof args, .alpha = alpha, .beta = beta != 0 ? beta : 1};
    TCEMU_TRY(as_tensor(matrices[0], layout, format, &args.a, error));
    TCEMU_TRY(as_tensor(matrices[1], layout, format, &args.b, error));
    TCEMU_TRY(as_tensor(matrices[2], layout, format, &args.d, error));
    if (beta != 0)
        args.c = args.d;
    if (alpha == 0)
        args.a.shape[1] = args.b.shape[0] = 0;
    return run(gpu, in_format, plan, &args, error);
}

#define MATRICES                                                                                   \
    (const blas_matrix[])                                                                          \
    {                                                                                              \
        {"A", "lda", a, m, k, lda, transpose_a}, {"B", "ldb", b, k, n, ldb, transpose_b},          \
            {"C", "ldc", c, m, n, ldc, TCEMU_NO_TRANSPOSE},                                        \
    }

tcemu_status tcemu_sgemm(const char *gpu, const char *in_format, const char *plan, int layout,
                         int transpose_a, int transpose_b, int m, int n, int k, float alpha,
                         const float *a, int lda, const float *b, int ldb, float beta, float *c,
                         int ldc, tcemu_error *error)
{
    return gemm(gpu, in_format, plan, TCEMU_F32, layout, alpha, beta, MATRICES, error);
}

tcemu_status tcemu_dgemm(const char *gpu, const char *in_format, const char *plan, int layout,
                         int transpose_a, int transpose_b, int m, int n, int k, double alpha,
                         const double *a, int lda, const double *b, int ldb, double beta, double *c,
                         int ldc, tcemu_error *error)
{
    return gemm(gpu, in_format, plan, TCEMU_F64, layout, alpha, beta, MATRICES, error);
}

/* With a negative increment, BLAS starts from the far end. */
static tcemu_tensor as_vector(const char *name, const float *data, int n, int increment)
{
    ptrdiff_t start = increment < 0 && n > 0 && data ? (ptrdiff_t)(1 - n) * increment : 0;
    return (tcemu_tensor){.data = (void *)(start ? data + start : data),
                          .format = TCEMU_F32,
                          .rank = 1,
                          .shape = {n > 0 ? (size_t)n : 0},
                          .strides = {increment},
                          .zero_strides_repeat = true,
                          .name = name};
}

tcemu_status tcemu_sdot(const char *gpu, const char *in_format, int n, const float *x, int incx,
                        const float *y, int incy, float *result, tcemu_error *error)
{
    const tcemu_matmul_args args = {
        .size = sizeof args,
        .a = as_vector("x", x, n, incx),
        .b = as_vector("y", y, n, incy),
        .d = {.data = result, .format = TCEMU_F32, .name = "the result"},
        .alpha = 1,
        .beta = 1};
    return run(gpu, in_format, NULL, &args, error);
}
