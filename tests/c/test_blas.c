/* The one-line calls. Small whole numbers make every product exact on any unit. */
#include "support/harness.h"

#include <math.h>

enum {
    M = 3,
    N = 4,
    K = 5,
    LEADING = 7,
    SIZE = LEADING * LEADING
};

static const float small_terms[] = {1, 0x1p-12f, 0x1p-12f};

static int place(int layout, int transpose, int row, int column)
{
    bool by_rows = (layout == TCEMU_ROW_MAJOR) == (transpose == TCEMU_NO_TRANSPOSE);
    return by_rows ? row * LEADING + column : column * LEADING + row;
}

TEST_ROWS(every_layout_is_that_of_cblas, 16)
{
    int layout = TCEMU_ROW_MAJOR + (row & 1);
    int transpose_a = TCEMU_NO_TRANSPOSE + (row >> 1 & 1);
    int transpose_b = TCEMU_NO_TRANSPOSE + (row >> 2 & 1);
    const char *plan = row >> 3 ? "cublas" : NULL;
    float a[SIZE], b[SIZE], c[SIZE];
    double wide_a[SIZE], wide_b[SIZE], wide_c[SIZE], expected[SIZE];
    for (int i = 0; i < SIZE; i++) {
        wide_a[i] = a[i] = (float)(i % 5 - 2);
        wide_b[i] = b[i] = (float)(i % 11 - 4);
        expected[i] = wide_c[i] = c[i] = (float)(i + 1);
    }
    for (int i = 0; i < M * N; i++) {
        double *result = &expected[place(layout, TCEMU_NO_TRANSPOSE, i / N, i % N)];
        *result *= -3;
        for (int l = 0; l < K; l++)
            *result += 2 * wide_a[place(layout, transpose_a, i / N, l)] *
                       wide_b[place(layout, transpose_b, l, i % N)];
    }
    REQUIRE_OK(tcemu_sgemm("t4", "f16", plan, layout, transpose_a, transpose_b, M, N, K, 2, a,
                           LEADING, b, LEADING, -3, c, LEADING, &test_error));
    REQUIRE_OK(tcemu_dgemm("a100", "", plan, layout, transpose_a, transpose_b, M, N, K, 2, wide_a,
                           LEADING, wide_b, LEADING, -3, wide_c, LEADING, &test_error));
    for (int i = 0; i < SIZE; i++)
        REQUIRE(c[i] == expected[i] && wide_c[i] == expected[i], "element %d", i);
}

/* Fasi, Higham, Mikaitis and Pranesh (PeerJ CS, 2021): a V100 loses these terms, and a T4 does not.
 */
TEST(a_dot_product_has_the_cards_bits)
{
    float d = 0;
    REQUIRE_OK(tcemu_sdot("v100", NULL, 3, small_terms, 1, small_terms, 1, &d, &test_error));
    REQUIRE(d == 1, "%a", d);
    REQUIRE_OK(tcemu_sdot("t4", "f16", 3, small_terms, 1, small_terms, 1, &d, &test_error));
    REQUIRE(d == 0x1.000002p0f, "%a", d);
}

TEST(increments_are_those_of_blas)
{
    const float x[] = {1, 0, 2, 0, 3};
    const float y[] = {1, 10, 100};
    float d = 0;
    REQUIRE_OK(tcemu_sdot("h100", NULL, 3, x, -2, y, 1, &d, &test_error));
    REQUIRE(d == 123, "%g", d);
    REQUIRE_OK(tcemu_sdot("h100", NULL, 3, x, 0, y, 1, &d, &test_error));
    REQUIRE(d == 111, "%g", d);
    REQUIRE_OK(tcemu_sdot("h100", NULL, 0, NULL, 1, NULL, 1, &d, &test_error));
    REQUIRE(d == 0, "%g", d);
}

static tcemu_status scalar_gemm(const char *in_format, float alpha, float a, float beta, float *c)
{
    return tcemu_sgemm("v100", in_format, NULL, TCEMU_ROW_MAJOR, TCEMU_NO_TRANSPOSE,
                       TCEMU_NO_TRANSPOSE, 1, 1, 1, alpha, &a, 1, &(float){2}, 1, beta, c, 1,
                       &test_error);
}

TEST(a_factor_of_zero_hides_its_operands)
{
    float c = NAN;
    REQUIRE_OK(scalar_gemm(NULL, 1, 3, 0, &c));
    REQUIRE(c == 6, "%g", c);
    REQUIRE_OK(scalar_gemm(NULL, 0, NAN, 2, &c));
    REQUIRE(c == 12, "%g", c);
}

TEST(only_a_format_that_was_asked_for_overflows)
{
    float c = 7;
    REQUIRE_FAILS(scalar_gemm(NULL, 1, 1e5f, 0, &c), TCEMU_INVALID, "does not fit f16");
    REQUIRE(c == 7, "%g", c);
    REQUIRE_OK(scalar_gemm("f16", 1, 1e5f, 0, &c));
    REQUIRE(c == INFINITY, "%g", c);
}

static tcemu_status square(int layout, int transpose, int m, int lda, const float *a)
{
    float c[4];
    return tcemu_sgemm("v100", NULL, NULL, layout, transpose, TCEMU_NO_TRANSPOSE, m, 2, 2, 1, a,
                       lda, a, 2, 0, c, 2, &test_error);
}

TEST(bad_arguments_are_named)
{
    const float a[4] = {0};
    REQUIRE_FAILS(square(TCEMU_ROW_MAJOR, TCEMU_TRANSPOSE, 2, 0, a), TCEMU_INVALID, "lda is 0");
    REQUIRE_FAILS(square(0, TCEMU_TRANSPOSE, 2, 2, a), TCEMU_INVALID, "layout");
    REQUIRE_FAILS(square(TCEMU_ROW_MAJOR, 'T', 2, 2, a), TCEMU_INVALID, "TCEMU_TRANSPOSE");
    REQUIRE_FAILS(square(TCEMU_ROW_MAJOR, TCEMU_TRANSPOSE, -1, 2, a), TCEMU_INVALID, "negative");
    REQUIRE_FAILS(square(TCEMU_ROW_MAJOR, TCEMU_TRANSPOSE, 2, 2, NULL), TCEMU_INVALID, "NULL");
}

/* A22 -= A21 A12, on blocks of one array. */
TEST(the_trailing_update_of_lu)
{
    float a[3][3] = {{9, 1, 2}, {3, 10, 20}, {4, 30, 40}};
    REQUIRE_OK(tcemu_sgemm("a100", NULL, NULL, TCEMU_ROW_MAJOR, TCEMU_NO_TRANSPOSE,
                           TCEMU_NO_TRANSPOSE, 2, 2, 1, -1, &a[1][0], 3, &a[0][1], 3, 1, &a[1][1],
                           3, &test_error));
    const float expected[3][3] = {{9, 1, 2}, {3, 7, 14}, {4, 26, 32}};
    for (int i = 0; i < 9; i++)
        REQUIRE(a[i / 3][i % 3] == expected[i / 3][i % 3], "element %d", i);
}
