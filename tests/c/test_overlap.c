/* An output may lie anywhere that no input's byte does. Marking every byte gives the answers. */
#include "base/random.h"
#include "ops/gemm/operands.h"
#include "ops/overlap.h"
#include "support/problem.h"

enum {
    MOST_AXES = 4,
    MEMORY_BYTES = 1 << 15
};

typedef struct array {
    size_t sizes[MOST_AXES];
    ptrdiff_t strides[MOST_AXES];
    tcemu_layout layout;
} array;

static size_t below(uint64_t *random, size_t limit)
{
    return tcemu_random_bits(random) % limit;
}

/* It starts at any byte near the middle of the memory, and cannot leave it. */
static void draw_array(uint64_t *random, const char *memory, size_t longest_stride, array *drawn)
{
    static const tcemu_format formats[] = {TCEMU_E4M3, TCEMU_F16, TCEMU_F32, TCEMU_F64};
    size_t axes = below(random, MOST_AXES + 1);
    for (size_t axis = 0; axis < axes; axis++) {
        drawn->sizes[axis] = 1 + below(random, 6);
        drawn->strides[axis] =
            (ptrdiff_t)below(random, 2 * longest_stride + 1) - (ptrdiff_t)longest_stride;
    }
    drawn->layout = (tcemu_layout){.name = "it",
                                   .data = memory + MEMORY_BYTES / 2 + below(random, 64),
                                   .format = formats[below(random, TCEMU_COUNT(formats))],
                                   .axes = axes,
                                   .sizes = drawn->sizes,
                                   .strides = drawn->strides};
    REQUIRE_OK(tcemu_layout_measure(&drawn->layout, &test_error));
}

/* Gives each of the array's bytes the value `mark`, and says whether one had the value `sought`. */
static bool mark_bytes(const tcemu_layout *layout, char mark, char sought)
{
    ptrdiff_t bytes = (ptrdiff_t)tcemu_format_bytes(layout->format);
    size_t count = 1;
    for (size_t axis = 0; axis < layout->axes; axis++)
        count *= layout->sizes[axis];
    bool found = false;
    for (size_t i = 0; i < count; i++) {
        char *element = (char *)layout->data;
        for (size_t axis = 0, rest = i; axis < layout->axes; rest /= layout->sizes[axis++])
            element += (ptrdiff_t)(rest % layout->sizes[axis]) * layout->strides[axis] * bytes;
        found = found || memchr(element, sought, (size_t)bytes);
        memset(element, mark, (size_t)bytes);
    }
    return found;
}

TEST_ROWS(any_strides_are_judged_as_marking_their_bytes_does, 3)
{
    static const size_t longest_strides[] = {4, 20, 90};
    char *memory = test_allocate(MEMORY_BYTES, 1);
    uint64_t random = (uint64_t)row;
    int interleaved = 0, overlapping = 0, repeating = 0;
    const int trials = 20000 * test_rounds();
    for (int trial = 0; trial < trials; trial++) {
        array output, input;
        draw_array(&random, memory, longest_strides[row], &output);
        draw_array(&random, memory, longest_strides[row], &input);
        const tcemu_layout *x = &output.layout, *y = &input.layout;
        bool repeats = mark_bytes(x, 1, 1);
        bool shares = mark_bytes(y, 0, 1);
        mark_bytes(x, 0, 0);
        REQUIRE(tcemu_check_distinct(x, NULL) == (repeats ? TCEMU_INVALID : TCEMU_OK),
                "the output's own elements in trial %d", trial);
        REQUIRE(tcemu_check_apart(x, y, false, NULL) == (shares ? TCEMU_INVALID : TCEMU_OK),
                "the two arrays in trial %d", trial);
        repeating += repeats;
        overlapping += shares;
        interleaved += !shares && x->low < y->high && y->low < x->high;
    }
    REQUIRE(interleaved > trials / 50 && overlapping > trials / 50 && repeating > trials / 50,
            "too few of a kind: %d, %d, %d", interleaved, overlapping, repeating);
    free(memory);
}

/* The checks read no data, so these arrays need no memory. */
static tcemu_layout vast_layout(ptrdiff_t offset, size_t axes, const size_t *sizes,
                                const ptrdiff_t *strides)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    const void *data = (const void *)((UINT64_C(1) << 62) + (uint64_t)offset * sizeof(float));
    tcemu_layout layout = {"it", data, TCEMU_F32, axes, sizes, strides, 0, 0};
    REQUIRE_OK(tcemu_layout_measure(&layout, &test_error));
    return layout;
}

TEST(slices_of_a_vast_array_are_decided)
{
    const ptrdiff_t width = 1000003, page = width * width, half = width / 2;
    const size_t sizes[] = {300, 300000, 200000};
    const ptrdiff_t every[] = {page, width, 1};
    const ptrdiff_t even_columns[] = {page, width, 2};
    const ptrdiff_t thirds[] = {3 * page, 3 * width, 1};
    const ptrdiff_t halves_upward[] = {2 * page, -2 * width, 1};
    const ptrdiff_t transposed[] = {page, 1, width};
    const struct {
        const ptrdiff_t *output, *input;
        ptrdiff_t offset;
        bool overlaps;
    } cases[] = {{every, every, 200000, false},
                 {every, every, 199999, true},
                 {even_columns, even_columns, 1, false},
                 {even_columns, even_columns, 2, true},
                 {every, transposed, half, false},
                 {every, transposed, 299999 * width + 199999, true},
                 {thirds, thirds, page + width, false},
                 {thirds, halves_upward, 700000 * width + half, false},
                 {thirds, halves_upward, 700000 * width + 7, true}};
    for (size_t i = 0; i < TCEMU_COUNT(cases); i++) {
        const tcemu_layout output = vast_layout(0, 3, sizes, cases[i].output);
        const tcemu_layout input = vast_layout(cases[i].offset, 3, sizes, cases[i].input);
        REQUIRE_OK(tcemu_check_distinct(&input, &test_error));
        tcemu_status status = tcemu_check_apart(&output, &input, false, NULL);
        REQUIRE(status == (cases[i].overlaps ? TCEMU_INVALID : TCEMU_OK), "case %zu gave %d", i,
                status);
    }
}

/* Strides of one size but no pattern make a subset sum, with 2^40 subsets. */
TEST(a_search_that_would_not_end_is_refused)
{
    size_t sizes[40];
    ptrdiff_t strides[TCEMU_COUNT(sizes)];
    uint64_t random = 1;
    ptrdiff_t reach = 0;
    for (size_t axis = 0; axis < TCEMU_COUNT(sizes); axis++) {
        sizes[axis] = 2;
        strides[axis] = (ptrdiff_t)(UINT64_C(1) << 52 | tcemu_random_bits(&random) >> 12);
        reach += strides[axis];
    }
    const tcemu_layout output = vast_layout(reach / 2, 0, sizes, strides);
    const tcemu_layout input = vast_layout(0, TCEMU_COUNT(sizes), sizes, strides);
    REQUIRE_FAILS(tcemu_check_apart(&output, &input, false, &test_error), TCEMU_UNSUPPORTED,
                  "irregular");
}

enum {
    M = 150,
    N = 37,
    K = 24,
    SIDE = 2 * M + 3
};

typedef struct placement {
    ptrdiff_t first, row_stride, column_stride;
} placement;

/* Of A, B and D in one square array. */
static const placement placements[][3] = {
    /* The trailing update of LU, by rows and by columns. */
    {{(ptrdiff_t)K * SIDE, SIDE, 1}, {K, SIDE, 1}, {(ptrdiff_t)K * SIDE + K, SIDE, 1}},
    {{K, 1, SIDE}, {(ptrdiff_t)K * SIDE, 1, SIDE}, {(ptrdiff_t)K * SIDE + K, 1, SIDE}},
    /* Columns in turn, rows in turn, and rows in turn from the last element back. */
    {{0, SIDE, 3}, {1, SIDE, 3}, {2, SIDE, 3}},
    {{0, 2L * SIDE, 1}, {K, 2L * SIDE, 1}, {SIDE, 2L * SIDE, 1}},
    {{0, 2L * SIDE, 1}, {K, 2L * SIDE, 1}, {(2L * M - 1) * SIDE + N, -2L * SIDE, -1}},
    /* D's own rows interleave. */
    {{200L * SIDE, 1, SIDE}, {250L * SIDE, SIDE, 1}, {0, N, M + 1}}};

static tcemu_matrix place(void *memory, tcemu_format format, placement where)
{
    return (tcemu_matrix){(char *)memory + where.first * (ptrdiff_t)tcemu_format_bytes(format),
                          format, where.row_stride, where.column_stride, 0};
}

static void copy_matrix(const tcemu_matrix *from, const tcemu_matrix *to, size_t rows,
                        size_t columns)
{
    for (size_t i = 0; i < rows * columns; i++)
        memcpy((void *)tcemu_element(to, 0, i / columns, i % columns),
               tcemu_element(from, 0, i / columns, i % columns), tcemu_format_bytes(to->format));
}

/* The whole array is compared, so a kernel that writes beside D's elements fails too. */
static void update_in_one_array(tcemu_format format, size_t n, const placement where[3])
{
    const tcemu_unit *unit =
        instruction_of(format == TCEMU_F32 ? "fma" : "h100", format, format)->unit;
    problem p = problem_create(unit, M, n, K, CASE_NORMAL);
    p.args.alpha = -1;
    problem_run_scalar(&p);
    size_t bytes = (size_t)SIDE * SIDE * tcemu_format_bytes(format);
    void *memory = test_allocate(bytes, 1);
    void *wanted = test_allocate(bytes, 1);
    tcemu_gemm_args args = p.args;
    args.a = place(memory, format, where[0]);
    args.b = place(memory, format, where[1]);
    args.c = place(memory, format, where[2]);
    args.d =
        (tcemu_output){(void *)args.c.data, format, args.c.row_stride, args.c.column_stride, 0};
    args.threads = 3;
    for (size_t i = 0; (args.kernel = tcemu_kernel_name(i)); i++) {
        memset(memory, 0xA5, bytes);
        copy_matrix(&p.args.a, &args.a, M, K);
        copy_matrix(&p.args.b, &args.b, K, n);
        copy_matrix(&p.args.c, &args.c, M, n);
        memcpy(wanted, memory, bytes);
        const tcemu_matrix result = {p.wanted, format, (ptrdiff_t)n, 1, 0};
        const tcemu_matrix its_place = place(wanted, format, where[2]);
        copy_matrix(&result, &its_place, M, n);
        REQUIRE_OK(tcemu_gemm(unit, &args, &test_error));
        REQUIRE(memcmp(memory, wanted, bytes) == 0, "%s, %s, n = %zu", args.kernel,
                tcemu_format_names[format], n);
    }
    free(memory);
    free(wanted);
    problem_free(&p);
}

TEST_ROWS(a_product_within_one_array_writes_d_alone, TCEMU_COUNT(placements))
{
    static const tcemu_format formats[] = {TCEMU_F16, TCEMU_F32, TCEMU_F64};
    for (size_t i = 0; i < TCEMU_COUNT(formats); i++) {
        update_in_one_array(formats[i], N, placements[row]);
        /* So thin that it is run as its transpose. */
        update_in_one_array(formats[i], 3, placements[row]);
    }
}

/* Records of an f16 from A, an f16 from B and an f32 of D, for two products. */
TEST(fields_of_different_sizes_may_share_records)
{
    struct {
        uint16_t a, b;
        float d;
    } records[2][2][2];
    for (size_t i = 0; i < 8; i++) {
        records[i / 4][i / 2 % 2][i % 2].a = (uint16_t)tcemu_code_from_double(TCEMU_F16, (double)i);
        records[i / 4][i / 2 % 2][i % 2].b = (uint16_t)tcemu_code_from_double(TCEMU_F16, 2);
    }
    tcemu_gemm_args args;
    tcemu_gemm_args_init(&args, sizeof args);
    args.batch = args.m = args.n = args.k = 2;
    args.a = (tcemu_matrix){&records[0][0][0].a, TCEMU_F16, 8, 4, 16};
    args.b = (tcemu_matrix){&records[0][0][0].b, TCEMU_F16, 8, 4, 16};
    args.d = (tcemu_output){&records[0][0][0].d, TCEMU_F32, 4, 2, 8};
    const tcemu_unit *unit = instruction_of("h100", TCEMU_F16, TCEMU_F32)->unit;
    REQUIRE_OK(tcemu_gemm(unit, &args, &test_error));
    static const float wanted[] = {2, 2, 10, 10, 18, 18, 26, 26};
    for (size_t i = 0; i < 8; i++)
        REQUIRE(records[i / 4][i / 2 % 2][i % 2].d == wanted[i], "output %zu", i);
    /* The upper half of each element of D. */
    args.b.data = (const char *)&records[0][0][0].d + 2;
    REQUIRE_FAILS(tcemu_gemm(unit, &args, &test_error), TCEMU_INVALID, "D overlaps B");
}
