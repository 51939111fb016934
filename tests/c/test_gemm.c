/* Shapes, strides and batches, against the oracle. */
#include "format/formats.h"
#include "record/draw.h"
#include "support/problem.h"

#include <tcemu/oracle.h>

static const tcemu_unit *hopper(void)
{
    return instruction_of("h100", TCEMU_F16, TCEMU_F32)->unit;
}

static void run_oracle(const problem *p)
{
    tcemu_gemm_args args = problem_reference_args(p);
    REQUIRE_OK(tcemu_oracle_gemm(p->unit, &args, &test_error));
}

static void expect_wanted_from_every_kernel(problem *p)
{
    for (size_t i = 0; (p->args.kernel = tcemu_kernel_name(i)); i++) {
        memset(p->d, 0xA5, p->args.m * p->args.n * tcemu_format_bytes(p->args.d.format));
        REQUIRE_OK(tcemu_gemm(p->unit, &p->args, &test_error));
        problem_compare(p, p->args.kernel);
    }
}

static const size_t shapes[][3] = {
    {0, 0, 0},  {0, 3, 5},   {3, 0, 5},   {3, 5, 0},    {1, 1, 1},    {2, 3, 15},   {2, 3, 16},
    {2, 3, 17}, {1, 700, 9}, {700, 1, 9}, {1, 1, 9001}, {3, 2, 4099}, {67, 131, 5}, {17, 33, 65}};

TEST_ROWS(any_shape_works_with_and_without_c, TCEMU_COUNT(shapes))
{
    problem p =
        problem_create(hopper(), shapes[row][0], shapes[row][1], shapes[row][2], CASE_WIDE_RANGE);
    for (int pass = 0; pass < 2; pass++, p.args.c.data = NULL) {
        run_oracle(&p);
        expect_wanted_from_every_kernel(&p);
    }
    problem_free(&p);
}

/* A batch of matrices in memory of its own, with axes in any order, direction and padding. */
typedef struct scattered {
    tcemu_matrix matrix;
    unsigned char *memory;
    size_t bytes, origin;
} scattered;

static scattered scatter(uint64_t *random, tcemu_format format, const size_t extents[3],
                         bool may_repeat)
{
    ptrdiff_t strides[3], span = 1, origin = 0;
    int first = random_between(random, 0, 2), turn = random_between(random, 1, 2);
    for (int i = 0; i < 3; i++) {
        int axis = (first + i * turn) % 3;
        ptrdiff_t stride = span + (random_between(random, 0, 1) ? 0 : random_between(random, 1, 3));
        if (may_repeat && random_between(random, 0, 7) == 0)
            stride = 0;
        ptrdiff_t reach = stride * ((ptrdiff_t)extents[axis] - 1);
        bool backward = random_between(random, 0, 3) == 0;
        strides[axis] = backward ? -stride : stride;
        origin += backward ? reach : 0;
        span += reach;
    }
    size_t misalignment = (size_t)random_between(random, 0, 1);
    scattered s = {.bytes = misalignment + (size_t)span * tcemu_format_bytes(format),
                   .origin = misalignment + (size_t)origin * tcemu_format_bytes(format)};
    s.memory = test_allocate(s.bytes, 1);
    struct float_layout layout = float_layout_of(format);
    const struct draw ordinary = {.low = -6, .high = 3, .fraction_bits = 64};
    for (ptrdiff_t i = 0; i < span; i++)
        tcemu_store_code(s.memory + misalignment, i, format,
                         draw_float(random, &layout, &ordinary));
    s.matrix = (tcemu_matrix){s.memory + s.origin, format, strides[1], strides[2], strides[0]};
    return s;
}

static tcemu_output output_in(unsigned char *memory, const scattered *s)
{
    return (tcemu_output){memory + s->origin, s->matrix.format, s->matrix.row_stride,
                          s->matrix.column_stride, s->matrix.batch_stride};
}

/* All of D's memory is compared, so the gaps between its elements must survive. */
static void check_strides(uint64_t *random, const tcemu_unit *unit, bool in_place)
{
    tcemu_gemm_args args;
    tcemu_gemm_args_init(&args, sizeof args);
    size_t batch = args.batch = (size_t)random_between(random, 1, 3);
    size_t m = args.m = (size_t)random_between(random, 1, 9);
    size_t n = args.n = (size_t)random_between(random, 1, 35);
    size_t k = args.k = (size_t)random_between(random, 1, 40);
    tcemu_format input = tcemu_unit_format(unit, TCEMU_OPERAND_A);
    tcemu_format output = tcemu_unit_format(unit, TCEMU_OPERAND_D);
    scattered a = scatter(random, input, (size_t[]){batch, m, k}, true);
    scattered b = scatter(random, input, (size_t[]){batch, k, n}, true);
    scattered c = scatter(random, output, (size_t[]){batch, m, n}, true);
    scattered d = scatter(random, output, (size_t[]){batch, m, n}, false);
    unsigned char *before = memcpy(test_allocate(d.bytes, 1), d.memory, d.bytes);
    unsigned char *wanted = memcpy(test_allocate(d.bytes, 1), d.memory, d.bytes);
    args.a = a.matrix;
    args.b = b.matrix;
    args.c = in_place ? d.matrix : c.matrix;
    args.d = output_in(wanted, &d);
    REQUIRE_OK(tcemu_oracle_gemm(unit, &args, &test_error));
    args.d = output_in(d.memory, &d);
    for (size_t i = 0; (args.kernel = tcemu_kernel_name(i)); i++) {
        memcpy(d.memory, before, d.bytes);
        REQUIRE_OK(tcemu_gemm(unit, &args, &test_error));
        REQUIRE(memcmp(d.memory, wanted, d.bytes) == 0, "%s, %zu of %zu x %zu x %zu", args.kernel,
                batch, m, n, k);
    }
    void *memory[] = {a.memory, b.memory, c.memory, d.memory, before, wanted};
    for (size_t i = 0; i < TCEMU_COUNT(memory); i++)
        free(memory[i]);
}

static const tcemu_format formats[][2] = {{TCEMU_F16, TCEMU_F32},  {TCEMU_F16, TCEMU_F16},
                                          {TCEMU_BF16, TCEMU_F32}, {TCEMU_TF32, TCEMU_F32},
                                          {TCEMU_E4M3, TCEMU_F32}, {TCEMU_F64, TCEMU_F64}};

TEST_ROWS(any_strides_work_and_d_may_be_c, TCEMU_COUNT(formats))
{
    uint64_t random = (uint64_t)row;
    for (int i = 0; i < 24; i++)
        check_strides(&random, instruction_of("h100", formats[row][0], formats[row][1])->unit,
                      i % 3 == 0);
}

static void *converted(const void *data, tcemu_format from, tcemu_format to, size_t count)
{
    void *result = test_allocate(count, tcemu_format_bytes(to));
    REQUIRE_OK(tcemu_oracle_convert(data, from, result, to, count, TCEMU_NEAREST_EVEN,
                                    TCEMU_OVERFLOW_IEEE, NULL, &test_error));
    return result;
}

TEST(other_formats_are_rounded_on_the_way_in_and_out)
{
    enum {
        M = 5,
        N = 19,
        K = 37
    };
    problem wide = problem_create(instruction_of("h100", TCEMU_F64, TCEMU_F64)->unit, M, N, K, 0);
    problem p = problem_create(hopper(), M, N, K, 0);
    void *rounded[] = {converted(wide.a, TCEMU_F64, TCEMU_F16, (size_t)M * K),
                       converted(wide.b, TCEMU_F64, TCEMU_F16, (size_t)K * N),
                       converted(wide.c, TCEMU_F64, TCEMU_F32, (size_t)M * N)};
    p.args.a.data = rounded[0];
    p.args.b.data = rounded[1];
    p.args.c.data = rounded[2];
    run_oracle(&p);
    free(wide.wanted);
    wide.wanted = converted(p.wanted, TCEMU_F32, TCEMU_BF16, (size_t)M * N);
    wide.unit = hopper();
    wide.args.d.format = TCEMU_BF16;
    expect_wanted_from_every_kernel(&wide);
    for (size_t i = 0; i < TCEMU_COUNT(rounded); i++)
        free(rounded[i]);
    problem_free(&p);
    problem_free(&wide);
}

TEST(an_empty_product_needs_no_data)
{
    uint32_t d[2] = {7, 7};
    tcemu_gemm_args args;
    tcemu_gemm_args_init(&args, sizeof args);
    args.a.format = args.b.format = TCEMU_F16;
    args.d.format = TCEMU_F32;
    REQUIRE_OK(tcemu_gemm(hopper(), &args, &test_error));
    args.m = 1;
    args.n = 2;
    args.d = (tcemu_output){d, TCEMU_F32, 2, 1, 0};
    args.batch = 0;
    REQUIRE_OK(tcemu_gemm(hopper(), &args, &test_error));
    ck_assert(d[0] == 7);
    args.batch = 1;
    REQUIRE_OK(tcemu_gemm(hopper(), &args, &test_error));
    ck_assert(d[0] == 0 && d[1] == 0);
}
