/* Filter, then emulate, against the scalar engine on every kernel. Output bits would seldom show a
 * bound that is a little too small, so the first tests look at the intervals themselves. */
#include "format/formats.h"
#include "ops/gemm/filter/bound.h"
#include "ops/gemm/filter/filter.h"
#include "ops/gemm/plan.h"
#include "record/draw.h"
#include "support/any_plan.h"

#include <math.h>

/* Each block size and fraction width, as pairs of bf16 and as single elements. */
static const struct {
    const char *gpu;
    tcemu_format input;
    const char *settings;
} units[] = {{"h100", TCEMU_BF16, ""},
             {"a100", TCEMU_BF16, ""},
             {"h100", TCEMU_BF16, "block_size=32 exponent_floor=-100 flush_outputs=true"},
             {"h100", TCEMU_BF16, "block_size=4 fraction_bits=23 exponent_floor=none"},
             {"h100", TCEMU_F16, ""},
             {"v100", TCEMU_F16, ""},
             {"h100", TCEMU_TF32, ""},
             {"h100", TCEMU_BF16, "b_format=f16 block_size=32"}};

static tcemu_unit *unit_at(int index)
{
    return unit_with(instruction_of(units[index].gpu, units[index].input, TCEMU_F32)->unit,
                     units[index].settings);
}

static void put(tcemu_matrix matrix, size_t row, size_t column, double value)
{
    tcemu_store_code((void *)tcemu_element(&matrix, 0, row, column), 0, matrix.format,
                     tcemu_code_from_double(matrix.format, value));
}

static double get(tcemu_matrix matrix, size_t row, size_t column)
{
    uint64_t code = tcemu_load_code(tcemu_element(&matrix, 0, row, column), 0, matrix.format);
    uint64_t bits =
        tcemu_recode(code, matrix.format, TCEMU_F64, TCEMU_NEAREST_EVEN, TCEMU_OVERFLOW_IEEE);
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static void fill(tcemu_matrix matrix, size_t rows, size_t columns, int exponent, uint64_t *random)
{
    for (size_t i = 0; i < rows * columns; i++)
        put(matrix, i / columns, i % columns,
            ldexp(random_between(random, -4096, 4096) * random_between(random, 1, 64),
                  exponent - 17));
}

/* Of values near 1, with either layout for A and for B. */
static problem ordinary_problem(const tcemu_unit *unit, size_t m, size_t n, size_t k,
                                uint64_t *random)
{
    problem p = problem_create(unit, m, n, k, CASE_NORMAL);
    if (random_between(random, 0, 1))
        p.args.a = (tcemu_matrix){p.a, p.args.a.format, 1, (ptrdiff_t)m, 0};
    if (random_between(random, 0, 1))
        p.args.b = (tcemu_matrix){p.b, p.args.b.format, 1, (ptrdiff_t)k, 0};
    fill(p.args.a, m, k, 0, random);
    fill(p.args.b, k, n, 0, random);
    fill(p.args.c, m, n, 0, random);
    return p;
}

/* An ending that checks each interval, and then leaves every seventh output undecided. */
typedef struct spy {
    const problem *p;
    float *first_ends; /* NaN until an output's first end is seen. */
    size_t seen;
    double tightest; /* The largest share of a bound that the true error took. */
} spy;

static bool is_left_undecided(size_t index)
{
    return index % 7 == 0;
}

static void see_ends(void *context, const tcemu_tile_product *layout, const tcemu_tile *part,
                     void *values)
{
    spy *self = context;
    for (size_t i = 0; i < part->rows * part->columns; i++) {
        size_t row = i / part->columns, column = i % part->columns;
        size_t index = (part->row + row) * self->p->args.n + part->column + column;
        float *end = (float *)values + row * layout->tile_stride + column;
        double low = self->first_ends[index], high = *end;
        double wanted = ((const float *)self->p->wanted)[index];
        self->first_ends[index] = *end;
        *end = is_left_undecided(index) ? NAN : 0;
        if (isnan(low))
            continue;
        REQUIRE(low <= wanted && wanted <= high, "%a is outside [%a, %a] (case %" PRIu64 "): %s",
                wanted, low, high, self->p->number, unit_text(self->p->unit));
        self->seen++;
        if (high > low)
            self->tightest = fmax(self->tightest, fabs(2 * wanted - low - high) / (high - low));
    }
}

static spy spy_on_kernel(const problem *p, tcemu_isa isa)
{
    const tcemu_gemm_args *args = &p->args;
    const tcemu_chain_operands operands = tcemu_operands_of(args);
    const tcemu_tile tile = {.rows = args->m, .columns = args->n};
    tcemu_tile_product product = tcemu_tile_product_for(p->unit, tcemu_bare_plan.inputs, isa);
    tcemu_tile_product_filter(&product, TCEMU_BF16);
    product.filtered_depth = TCEMU_MOST_BOUNDED_DEPTH;
    tcemu_tile_product_size(&product, args->m, args->n, args->k);
    float *values = aligned_alloc(TCEMU_ALIGNMENT, tcemu_tile_bytes(&product));
    tcemu_worker worker = {
        &product, .workspace = aligned_alloc(TCEMU_ALIGNMENT, tcemu_workspace_bytes(&product))};
    spy self = {p, .first_ends = test_allocate(args->m * args->n, sizeof(float))};
    memset(self.first_ends, 0xFF, args->m * args->n * sizeof(float));
    memset(values, 0xFF, tcemu_tile_bytes(&product));
    memset(worker.workspace, 0xFF, tcemu_workspace_bytes(&product));
    if (args->c.data)
        tcemu_tile_load(&product, &tile, &args->c, TCEMU_F32, values);
    tcemu_tile_chain_to_output(&worker, &operands, &tile, (tcemu_span){.count = args->k}, values,
                               !args->c.data, &(tcemu_ending){see_ends, &self});
    for (size_t i = 0; i < args->m * args->n; i++) {
        bool emulated = is_left_undecided(i) || isnan(self.first_ends[i]);
        memcpy((float *)p->d + i,
               emulated ? &values[i / args->n * product.tile_stride + i % args->n]
                        : (float *)p->wanted + i,
               sizeof(float));
    }
    problem_compare(p, tcemu_isa_name(isa));
    free(self.first_ends);
    free(worker.workspace);
    free(values);
    return self;
}

/* Checks the intervals, and all 32 bits of what is emulated. Returns the least of the kernels'
 * findings. */
static spy spy_on_kernels(const problem *p)
{
    spy found = {.seen = SIZE_MAX, .tightest = INFINITY};
    problem_run_scalar(p);
    for (size_t i = 0; strcmp(tcemu_kernel_name(i), "scalar") != 0; i++) {
        tcemu_isa isa;
        REQUIRE_OK(tcemu_isa_find(tcemu_kernel_name(i), &isa, &test_error));
        const spy next = spy_on_kernel(p, isa);
        found.seen = tcemu_smaller(found.seen, next.seen);
        found.tightest = fmin(found.tightest, next.tightest);
    }
    return found;
}

/* Moves each value's exponent into a range, and makes the values that are not finite zero. */
static void confine(tcemu_matrix matrix, size_t rows, size_t columns, int least, int most)
{
    for (size_t i = 0; i < rows * columns; i++) {
        int exponent;
        double value = get(matrix, i / columns, i % columns);
        double fraction = isfinite(value) ? frexp(value, &exponent) : (exponent = 0);
        put(matrix, i / columns, i % columns,
            ldexp(fraction, tcemu_clamp(exponent, least + 1, most + 1)));
    }
}

TEST_ROWS(intervals_hold_on_every_kind_of_hard_input, TCEMU_COUNT(units))
{
    tcemu_unit *unit = unit_at(row);
    for (uint64_t number = 0; number < (uint64_t)test_rounds() * 2 * CASE_KINDS; number++) {
        size_t m = 6 + number % 8, n = 13 + number % 5, k = 17 + number % 7 * 13;
        problem p = problem_create(unit, m, n, k, number);
        spy_on_kernels(&p);
        int least = -50 - 10 * (int)(number % 8);
        confine(p.args.a, m, k, least, TCEMU_MOST_EXPONENT);
        confine(p.args.b, k, n, tcemu_min(TCEMU_LEAST_EXPONENT - least, 0), TCEMU_MOST_EXPONENT);
        confine(p.args.c, m, n, TCEMU_LEAST_EXPONENT, TCEMU_MOST_C_EXPONENT - 1);
        if (number / CASE_KINDS % 2)
            p.args.c.data = NULL;
        REQUIRE(spy_on_kernels(&p).seen == m * n || least < TCEMU_LEAST_EXPONENT,
                "case %" PRIu64 " was not filtered", number);
        problem_free(&p);
    }
    tcemu_unit_free(unit);
}

/* Chunks of products that are built against one term of the bound each, for a c or a largest
 * product of 1. `quantum` is the last bit that the unit then keeps. */
static double losing_to_c(size_t i, size_t block_size, double quantum)
{
    /* Every term is cut to nothing but one, which the rounding then drops. */
    return i % block_size ? 0.996 * quantum : 0.996 * 0x1p-23;
}

static double losing_to_a_product(size_t i, size_t block_size, double quantum)
{
    size_t size = tcemu_smaller(block_size, TCEMU_CHUNK);
    return i % size < size - 2 ? 0.996 * quantum : i % 2 ? -1 : 1;
}

static double misleading_the_fast_sum(size_t i, size_t block_size, double quantum)
{
    /* The fast sum rounds each of these up to 2^-23. */
    (void)block_size, (void)quantum;
    return i % TCEMU_CHUNK == 0 ? 1 : i % TCEMU_CHUNK == TCEMU_CHUNK - 1 ? -1 : 1.49 * 0x1p-24;
}

static double large_within_a_chunk(size_t i, size_t block_size, double quantum)
{
    /* Four products of 1/4 raise c to 1 at the first block's end, and the last four undo that. */
    i %= TCEMU_CHUNK;
    if (i < block_size - 4 || i >= TCEMU_CHUNK - 4)
        return i < TCEMU_CHUNK - 4 ? 0 : -0.25;
    return i < block_size ? 0.25 : losing_to_c(i, block_size, quantum);
}

TEST_ROWS(the_bound_holds_and_is_nearly_met_by_the_worst_data, TCEMU_COUNT(units))
{
    static const struct {
        double (*product)(size_t i, size_t block_size, double quantum);
        double c;
        double least_share; /* Of the bound, for blocks of one chunk. */
    } patterns[] = {{losing_to_c, 1, 0.75},
                    {losing_to_a_product, 0, 0.4},
                    {misleading_the_fast_sum, 0, 0.5},
                    {large_within_a_chunk, 0, 0}};
    const size_t size = 12, k = 256;
    tcemu_unit *unit = unit_at(row);
    problem p = problem_create(unit, size, size, k, CASE_NORMAL);
    for (size_t which = 0; which < TCEMU_COUNT(patterns); which++) {
        for (size_t i = 0; i < size * k; i++) {
            /* Factors of equal size leave the Cauchy-Schwarz inequality nothing to spare. */
            size_t line = i / k, l = i % k;
            double product = patterns[which].product(l, (size_t)unit->block_size,
                                                     ldexp(1, -unit->fraction_bits));
            double root = product ? ldexp(1, ilogb(product) / 2) : 1;
            put(p.args.a, line, l, ldexp(line % 2 ? -root : root, (int)line));
            put(p.args.b, l, line, ldexp(product / root, (int)line));
        }
        for (size_t i = 0; i < size * size; i++)
            put(p.args.c, i / size, i % size,
                ldexp(i / size % 2 ? -1 : 1, (int)(i / size + i % size)) * patterns[which].c);
        spy found = spy_on_kernels(&p);
        ck_assert_uint_eq(found.seen, size * size);
        REQUIRE(unit->block_size != TCEMU_CHUNK || found.tightest >= patterns[which].least_share,
                "pattern %zu took only %.2f of the bound", which, found.tightest);
    }
    problem_free(&p);
    tcemu_unit_free(unit);
}

/* Chunks whose elements are all alike have the largest sums for their norm, and the largest
 * elements for it if there are few. So their integers are the nearest to overflowing. */
TEST(chunks_of_equal_elements)
{
    const size_t size = 64, k = TCEMU_CHUNK;
    tcemu_unit *unit = unit_at(0);
    problem p = problem_create(unit, size, size, k, CASE_NORMAL);
    p.args.c.data = NULL;
    for (size_t count = 1; count <= k; count++) {
        for (size_t i = 0; i < size * k; i++) {
            size_t line = i / k, l = i % k;
            double value = l < count ? (double)(255 - 2 * line) : 0;
            put(p.args.a, line, l, count % 2 ? value : -value);
            put(p.args.b, l, line, value);
        }
        ck_assert_uint_eq(spy_on_kernels(&p).seen, size * size);
    }
    problem_free(&p);
    tcemu_unit_free(unit);
}

/* One large element in each chunk, of A or of B, meets a zero. So the whole sum comes from elements
 * that are small beside it, which a sum of integers holds mostly as remainders. */
TEST_ROWS(sums_of_elements_that_are_small_for_their_chunk, 2)
{
    const size_t m = 53, n = 57, k = 83;
    uint64_t random = (uint64_t)row;
    tcemu_unit *unit = unit_at(row);
    for (int gap = 7; gap < 14; gap += 2) {
        problem p = ordinary_problem(unit, m, n, k, &random);
        for (size_t l = 0; l < k; l += TCEMU_CHUNK) {
            bool is_in_a = l / TCEMU_CHUNK % 2;
            for (size_t i = 0; i < m; i++)
                put(p.args.a, i, l, is_in_a ? ldexp(1, gap) : 0);
            for (size_t j = 0; j < n; j++)
                put(p.args.b, l, j, is_in_a ? 0 : ldexp(1, gap));
        }
        for (size_t i = 0; i < m * n; i++)
            put(p.args.c, i / n, i % n, 0);
        ck_assert(spy_on_kernels(&p).seen > m * n / 2);
        problem_free(&p);
    }
    tcemu_unit_free(unit);
}

TEST_ROWS(the_longest_chains, 2)
{
    const size_t m = 6, n = 12, k = TCEMU_MOST_BOUNDED_DEPTH;
    uint64_t random = (uint64_t)row;
    tcemu_unit *unit = unit_at(row ? 3 : 0);
    problem p = ordinary_problem(unit, m, n, k, &random);
    ck_assert_uint_eq(spy_on_kernels(&p).seen, m * n);
    problem_free(&p);
    tcemu_unit_free(unit);
}

/* Compares whole products. Returns the least share of the outputs that a kernel decided. */
static double compare_kernels(problem *p)
{
    double least = INFINITY;
    tcemu_gemm_report report = {.size = sizeof report};
    problem_run_scalar(p);
    p->args.report = &report;
    for (size_t i = 0; strcmp(p->args.kernel = tcemu_kernel_name(i), "scalar") != 0; i++) {
        memset(p->d, 0xA5, p->args.m * p->args.n * tcemu_format_bytes(p->args.d.format));
        REQUIRE_OK(tcemu_gemm(p->unit, &p->args, &test_error));
        problem_compare(p, p->args.kernel);
        least = fmin(least, (double)report.decided_sums / (double)(p->args.m * p->args.n));
    }
    p->args.report = NULL;
    return least;
}

/* C is chosen to bring some outputs within a few bits of where D's rounding changes: a tie, zero,
 * and for f16 the subnormals and the largest value. */
TEST_ROWS(outputs_at_rounding_boundaries, TCEMU_COUNT(units))
{
    static const char *const plans[] = {"bare", "chain", "chain,c_join=separate"};
    const size_t m = 13, n = 50, k = 48;
    uint64_t random = (uint64_t)row;
    tcemu_unit *unit = unit_at(row);
    for (size_t round = 0; round < 6 * (size_t)test_rounds(); round++) {
        tcemu_format output = round % 2 ? TCEMU_F16 : TCEMU_BF16;
        problem p = ordinary_problem(unit, m, n, k, &random);
        const tcemu_matrix c = p.args.c;
        p.args.c.data = NULL;
        problem_run_scalar(&p);
        for (size_t i = 0; i < m * n; i += 11) {
            double sum = ((float *)p.wanted)[i];
            double place = ldexp(1, ilogb(fabs(sum) + 1e-9) - tcemu_formats[output].fraction_bits);
            double tie = (floor(sum / place) + 0.5) * place;
            const double targets[] = {tie, tie, tie, tie, tie, 0, 0x1p-25, 65520};
            double target = targets[random_between(&random, 0, 7)];
            put(c, i / n, i % n, target * (1 + random_between(&random, -3, 3) * 0x1p-23) - sum);
        }
        tcemu_plan *plan = NULL;
        REQUIRE_OK(tcemu_plan_create(NULL, &plan, &test_error));
        REQUIRE_OK(tcemu_plan_apply(plan, plans[round / 2 % 3], &test_error));
        p.args.c = c;
        p.args.plan = plan;
        p.args.d.format = output;
        double decided = compare_kernels(&p);
        REQUIRE(decided < 0.95 && (decided > 0.8 || output == TCEMU_F16), "%g decided", decided);
        tcemu_plan_free(plan);
        problem_free(&p);
    }
    tcemu_unit_free(unit);
}

TEST_ROWS(any_plan_and_epilogue, TCEMU_COUNT(units))
{
    uint64_t random = (uint64_t)row;
    tcemu_unit *unit = unit_at(row);
    int filtered = 0;
    for (int round = 0; round < 25 * test_rounds(); round++) {
        problem p =
            ordinary_problem(unit, (size_t)random_between(&random, 6, 14) + (round % 8 ? 0 : 40),
                             (size_t)random_between(&random, 12, 52),
                             (size_t)random_between(&random, 16, 100), &random);
        tcemu_plan *plan = problem_draw_plan(&p, &random);
        p.args.d.format = round % 4 ? TCEMU_BF16 : TCEMU_F16;
        if (random_between(&random, 0, 1))
            p.args.c.data = NULL;
        filtered += compare_kernels(&p) > 0.5;
        tcemu_plan_free(plan);
        problem_free(&p);
    }
    REQUIRE(filtered >= 5, "only %d products were filtered", filtered);
    tcemu_unit_free(unit);
}

static const char *const fp8_units[] = {
    "", "a_format=e5m2", "scale_format=ue8m0 scale_block=32",
    "a_format=e3m2 b_format=e5m2 scale_format=ue8m0 scale_block=32"};

/* With scales from 2^-6 to 2^6, which lie in the order that their elements do. */
static problem fp8_problem(const tcemu_unit *unit, size_t n, size_t k, uint64_t *random)
{
    const size_t m = 25, blocks = tcemu_divide_up(k, 32);
    problem p = ordinary_problem(unit, m, n, k, random);
    for (size_t i = 0; p.scale_a && i < (m + n) * blocks; i++)
        *(i < m * blocks ? (uint8_t *)p.scale_a + i : (uint8_t *)p.scale_b + i - m * blocks) =
            (uint8_t)random_between(random, 127 - 6, 127 + 6);
    if (p.args.b.row_stride == 1)
        p.args.scale_b = (tcemu_matrix){p.scale_b, TCEMU_UE8M0, 1, (ptrdiff_t)blocks, 0};
    return p;
}

/* A subnormal counts with a higher exponent than its own, so that others are cut more. */
TEST_ROWS(intervals_hold_for_fp8_with_and_without_scales, TCEMU_COUNT(fp8_units))
{
    uint64_t random = (uint64_t)row;
    tcemu_unit *unit =
        unit_with(instruction_of("b200", TCEMU_E4M3, TCEMU_F32)->unit, fp8_units[row]);
    int filtered = 0;
    for (int round = 0; round < 8 * test_rounds(); round++) {
        const size_t n = round % 8 ? 12 : 51, k = (size_t)random_between(&random, 16, 140);
        problem p = fp8_problem(unit, n, k, &random);
        for (size_t i = 0; round % 2 && i < p.args.m * k; i++)
            ((uint8_t *)p.a)[i] &= 0x83;
        if (round % 4 == 3)
            p.args.c.data = NULL;
        ck_assert_uint_eq(spy_on_kernels(&p).seen, p.args.m * n);
        p.args.c.data = p.c;
        tcemu_plan *plan = problem_draw_plan(&p, &random);
        p.args.d.format = TCEMU_BF16;
        filtered += compare_kernels(&p) > 0.5;
        tcemu_plan_free(plan);
        problem_free(&p);
    }
    REQUIRE(filtered > 0, "no whole product was filtered");
    tcemu_unit_free(unit);
}

/* One scale is far from 1, or is a NaN. It covers ordinary elements, zeros, or a NaN. */
TEST(scales_out_of_range)
{
    static const uint8_t codes[] = {0, 26, 27, 40, 160, 227, 228, 254, 255};
    const size_t n = 12, k = 40;
    uint64_t random = 0;
    tcemu_unit *unit = unit_with(instruction_of("b200", TCEMU_E4M3, TCEMU_F32)->unit, fp8_units[2]);
    for (size_t round = 0; round < 3 * TCEMU_COUNT(codes); round++) {
        problem p = fp8_problem(unit, n, k, &random);
        const uint8_t code = ((uint8_t *)p.scale_a)[2 * p.args.m - 1] = codes[round / 3];
        for (size_t l = 0; l < k; l++) {
            if (l < 32 || round % 3)
                put(p.args.a, p.args.m - 1, l, l == k - 1 && round % 3 == 2 ? NAN : 0);
        }
        p.args.c.data = NULL;
        size_t seen = spy_on_kernels(&p).seen;
        REQUIRE(seen || round % 3 != 1 || code == UINT8_MAX, "the scale of zeros mattered");
        problem_free(&p);
    }
    tcemu_unit_free(unit);
}

/* The filter hands the rest of a tile to the plain chain, from wherever it meets such a value. */
TEST_ROWS(values_out_of_range_anywhere_in_a_tile, 2)
{
    static const double values[] = {NAN, INFINITY, -3e38, 0x1p27, 0x1p-110, 0x1p-130};
    const size_t m = 55, n = 101, k = 20;
    uint64_t random = (uint64_t)row;
    tcemu_unit *unit = unit_at(row ? 6 : 0);
    for (size_t round = 0; round < 3 * TCEMU_COUNT(values); round++) {
        problem p = ordinary_problem(unit, m, n, k, &random);
        const tcemu_matrix matrices[] = {p.args.a, p.args.b, p.args.c};
        put(matrices[round % 3], round % 3 == 1 ? k - 1 : m - 1,
            round % 3 ? (size_t)random_between(&random, 48, (int)n - 1) : 0, values[round / 3]);
        if (round % 3 == 1 && round % 2)
            p.args.c.data = NULL;
        p.args.d.format = TCEMU_BF16;
        double decided = compare_kernels(&p);
        REQUIRE(round % 3 ? decided > 0.4 : decided == 0, "%g decided", decided);
        problem_free(&p);
    }
    tcemu_unit_free(unit);
}

TEST(cancellation_defeats_the_filter_and_zeros_do_not)
{
    const size_t m = 100, n = 60, k = 32;
    uint64_t random = 0;
    tcemu_unit *unit = unit_at(0);
    problem p = ordinary_problem(unit, m, n, k, &random);
    p.args.c.data = NULL;
    p.args.d.format = TCEMU_BF16;
    for (size_t l = 0; l < k; l += 2) {
        for (size_t i = 48; i < m; i++)
            put(p.args.a, i, l + 1, get(p.args.a, i, l));
        for (size_t j = 0; j < n; j++)
            put(p.args.b, l + 1, j, -get(p.args.b, l, j));
    }
    double decided = compare_kernels(&p);
    REQUIRE(decided > 0 && decided < 0.5, "%g decided", decided);
    for (size_t i = 48 * k; i < m * k; i++)
        put(p.args.a, i / k, i % k, i % 3 ? -0.0 : 0.0);
    ck_assert(compare_kernels(&p) > 0.95);
    problem_free(&p);
    tcemu_unit_free(unit);
}

TEST(operands_stored_in_other_formats_and_long_chains)
{
    uint64_t random = 0;
    tcemu_unit *stored = unit_with(instruction_of("h100", TCEMU_TF32, TCEMU_F32)->unit, "");
    for (int round = 0; round < 8; round++) {
        tcemu_unit *unit = unit_at(round % 2 ? 4 : 0);
        problem p =
            ordinary_problem(stored, round < 6 ? 17 : 530, 13, round < 6 ? 531 : 16, &random);
        p.unit = unit;
        p.args.a.format = p.args.b.format = TCEMU_F32;
        p.args.d.format = TCEMU_BF16;
        p.args.threads = 1 + round / 7;
        ck_assert(compare_kernels(&p) > 0.8);
        problem_free(&p);
        tcemu_unit_free(unit);
    }
    tcemu_unit_free(stored);
}

TEST(only_units_that_the_proof_covers_are_filtered)
{
    static const char *const refused[] = {"summation=exact",
                                          "accumulator=bf16",
                                          "a_format=f32",
                                          "c_format=bf16",
                                          "d_format=f16",
                                          "widen_to=f32",
                                          "block_size=12",
                                          "blocks_per_step=2",
                                          "c_join=after-step",
                                          "fraction_bits=22",
                                          "fraction_bits=26",
                                          "term_rounding=up",
                                          "normalize_products=true",
                                          "exponent_floor=-99",
                                          "carry_bits=2",
                                          "rounding=nearest-even",
                                          "result_bits=22",
                                          "flush_inputs=true",
                                          "sparsity=2:4"};
    tcemu_unit *base = unit_at(0);
    ck_assert(tcemu_has_bound(base));
    for (size_t i = 0; i < TCEMU_COUNT(refused); i++) {
        tcemu_unit *unit = unit_with(base, refused[i]);
        REQUIRE(!tcemu_has_bound(unit), "%s has a bound", refused[i]);
        tcemu_unit_free(unit);
    }
    tcemu_unit_free(base);
}
