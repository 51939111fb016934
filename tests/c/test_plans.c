/* Plans, against a second reading of docs/reference/plans.md: one result at a time, on lists of k,
 * with the oracle for every chain and every conversion. */
#include "format/formats.h"
#include "record/draw.h"
#include "support/problem.h"

#include <math.h>
#include <stdio.h>
#include <tcemu/oracle.h>

enum {
    M = 2,
    N = 5,
    MOST_K = 320,
    MOST_TERMS = 320
};

typedef struct indices {
    size_t count, k[MOST_K];
} indices;

/* One result of a problem. */
typedef struct element {
    const problem *p;
    size_t row, column;
    bool c_is_unused; /* C is still to start a chain. */
} element;

static bool is(const element *e, const char *name, const char *wanted)
{
    char value[TCEMU_VALUE_SIZE];
    REQUIRE_OK(tcemu_plan_get(e->p->args.plan, name, value, &test_error));
    return strcmp(value, wanted) == 0;
}

/* 0 for a word such as "none". */
static size_t number(const element *e, const char *name)
{
    char value[TCEMU_VALUE_SIZE];
    REQUIRE_OK(tcemu_plan_get(e->p->args.plan, name, value, &test_error));
    return strtoul(value, NULL, 10);
}

static size_t divide_up(size_t x, size_t y)
{
    return (x + y - 1) / y;
}

static uint64_t recode(uint64_t code, tcemu_format from, tcemu_format to)
{
    uint64_t result = 0;
    REQUIRE_OK(tcemu_oracle_convert(&code, from, &result, to, 1, TCEMU_NEAREST_EVEN,
                                    TCEMU_OVERFLOW_IEEE, NULL, &test_error));
    return result;
}

static float decode(uint64_t code, tcemu_format format)
{
    uint32_t bits = (uint32_t)recode(code, format, TCEMU_F32);
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static uint64_t encode(float value, tcemu_format format)
{
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return recode(bits, TCEMU_F32, format);
}

static uint64_t code_at(const tcemu_matrix *matrix, size_t row, size_t column)
{
    ptrdiff_t at = (ptrdiff_t)row * matrix->row_stride + (ptrdiff_t)column * matrix->column_stride;
    return tcemu_load_code(matrix->data, at, matrix->format);
}

static float value_at(const tcemu_matrix *matrix, size_t row, size_t column)
{
    return decode(code_at(matrix, row, column), matrix->format);
}

static float as_output(const element *e, float value)
{
    return decode(encode(value, e->p->args.d.format), e->p->args.d.format);
}

static uint64_t dot(const element *e, const size_t *k, size_t count, uint64_t c)
{
    const tcemu_gemm_args *args = &e->p->args;
    uint32_t a[MOST_K], b[MOST_K];
    for (size_t i = 0; i < count; i++) {
        tcemu_store_code(a, (ptrdiff_t)i, args->a.format, code_at(&args->a, e->row, k[i]));
        tcemu_store_code(b, (ptrdiff_t)i, args->b.format, code_at(&args->b, k[i], e->column));
    }
    uint64_t d = c;
    if (count)
        REQUIRE_OK(tcemu_oracle_dot(e->p->unit, count, a, b, &c, &d, &test_error));
    return d;
}

static float chain(element *e, const size_t *k, size_t count)
{
    const tcemu_matrix *c = &e->p->args.c;
    float zero = is(e, "start", "minus-zero") ? -0.0F : 0;
    uint64_t sum = e->c_is_unused ? code_at(c, e->row, e->column)
                                  : encode(zero, tcemu_unit_format(e->p->unit, TCEMU_OPERAND_C));
    e->c_is_unused = false;
    size_t first = is(e, "leftover", "first") ? count % number(e, "tile") : 0;
    sum = dot(e, k + first, count - first, dot(e, k, first, sum));
    return decode(sum, tcemu_unit_format(e->p->unit, TCEMU_OPERAND_D));
}

/* `value` times `constant` and any scales of a block, less the last multiplication. */
typedef struct pending {
    float value, factor;
} pending;

static pending scaled(const element *e, float value, float constant, size_t block)
{
    const tcemu_gemm_args *args = &e->p->args;
    float a = value_at(&args->scale_a, e->row / args->scale_rows, block);
    float b = value_at(&args->scale_b, block, e->column / args->scale_columns);
    if (is(e, "scale_order", "a-first"))
        return (pending){value * a, constant * b};
    if (is(e, "scale_order", "b-first"))
        return (pending){value * b, constant * a};
    return (pending){value, constant * (a * b)};
}

static size_t block_depth(const element *e)
{
    return e->p->args.scale_depth < e->p->args.k ? e->p->args.scale_depth : 0;
}

static float lane_sum(element *e, const indices *lane)
{
    size_t promotion = number(e, "promotion"), depth = block_depth(e);
    float total = lane->count ? 0 : chain(e, lane->k, 0);
    for (size_t start = 0, end = 1; end <= lane->count; end++) {
        if (end < lane->count && !(promotion && end % promotion == 0) &&
            !(depth && lane->k[end] % depth == 0))
            continue;
        float sum = chain(e, lane->k + start, end - start);
        if (depth) {
            pending term = scaled(e, sum, 1, lane->k[start] / depth);
            total = fmaf(term.value, term.factor, total);
        } else {
            total = start ? total + sum : sum;
        }
        start = end;
    }
    return total;
}

/* Terms `first`, `first + step` and so on, from left to right. */
static float in_order(const float *terms, size_t count, size_t first, size_t step)
{
    float sum = terms[first];
    for (size_t i = first + step; i < count; i += step)
        sum += terms[i];
    return sum;
}

/* The adder that thread `first` is the root of, when threads `step` apart are still to be added. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as the tree
static float butterfly(const float *terms, size_t count, size_t first, size_t step)
{
    if (first + step >= count)
        return terms[first];
    return butterfly(terms, count, first, 2 * step) +
           butterfly(terms, count, first + step, 2 * step);
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the tree
static float pairwise(const float *terms, size_t count)
{
    size_t left = 1;
    while (2 * left < count)
        left *= 2;
    return count == 1 ? terms[0] : pairwise(terms, left) + pairwise(terms + left, count - left);
}

static size_t deal_and_add(float *terms, size_t count, size_t hands)
{
    for (size_t i = 0; i < hands && i < count; i++)
        terms[i] = in_order(terms, count, i, hands);
    return hands < count ? hands : count;
}

static float reduce(const element *e, const char *name, float *terms, size_t count)
{
    if (is(e, name, "pairwise"))
        return pairwise(terms, count);
    if (is(e, name, "butterfly"))
        return butterfly(terms, count, 0, 1);
    if (is(e, name, "paired-butterfly")) {
        for (size_t i = 0; 2 * i < count; i++)
            terms[i] = pairwise(terms + 2 * i, 2 * i + 1 < count ? 2 : 1);
        return butterfly(terms, divide_up(count, 2), 0, 1);
    }
    if (is(e, name, "buffered") && count > 1) {
        float last = terms[count - 1];
        size_t buffers = number(e, "buffers");
        count = deal_and_add(terms, count - 1, buffers ? buffers : divide_up(count, 2));
        terms[0] += last;
    } else if (is(e, name, "block")) {
        const size_t threads[] = {128, 64, 32, 4};
        for (size_t i = 0; i < TCEMU_COUNT(threads); i++)
            count = deal_and_add(terms, count, threads[i]);
    }
    return in_order(terms, count, 0, 1);
}

/* Which split takes each k, and how many k a split takes at a stretch. */
typedef struct division {
    size_t stretch, splits;
    size_t even_grain; /* Or 0. */
} division;

/* Even splits are counted off from the end: each takes its share of the grains left, rounded up. */
static size_t split_of(division cut, size_t k, size_t length)
{
    if (!cut.even_grain)
        return k / cut.stretch % cut.splits;
    size_t split = cut.splits;
    for (size_t left = divide_up(length, cut.even_grain); k / cut.even_grain < left; split--)
        left -= divide_up(left, split);
    return cut.splits - 1 - split;
}

static division divide(const element *e)
{
    size_t k = e->p->args.k, splits = number(e, "splits"), stretch = number(e, "split_chunk");
    size_t grain = number(e, "aligned_grain");
    if (!grain || k % grain)
        grain = number(e, "split_grain");
    if (!grain)
        grain = (size_t)unit_number(e->p->unit, "block_size") *
                (size_t)unit_number(e->p->unit, "blocks_per_step");
    if (splits > 1 && is(e, "split_layout", "interleaved"))
        return (division){grain, splits, 0};
    size_t share = is(e, "split_share", "down") && k > splits ? k / splits : divide_up(k, splits);
    if (!stretch)
        stretch = splits == 1 ? k : divide_up(share, grain) * grain;
    if (splits > 1 && is(e, "split_share", "even"))
        return (division){stretch, splits * grain < k ? splits : divide_up(k, grain), grain};
    return (division){stretch, divide_up(k, stretch), 0};
}

static float split_sum(element *e, division cut, size_t split)
{
    size_t lanes = number(e, "lanes"), run = number(e, "lane_run");
    size_t limit = number(e, "lane_run_limit");
    if (!run)
        run =
            limit && limit < divide_up(cut.stretch, lanes) ? limit : divide_up(cut.stretch, lanes);
    float sums[MOST_TERMS] = {0};
    for (size_t lane = 0; lane < lanes; lane++) {
        indices own = {0};
        for (size_t k = 0, taken = 0; k < e->p->args.k; k++) {
            if (split_of(cut, k, e->p->args.k) == split && taken++ / run % lanes == lane)
                own.k[own.count++] = k;
        }
        sums[lane] = lane_sum(e, &own);
    }
    float sum = reduce(e, "lane_reduction", sums, lanes);
    bool is_split = number(e, "splits") > 1 || number(e, "split_chunk");
    return is_split && is(e, "partials", "output") ? as_output(e, sum) : sum;
}

static pending times_alpha(const element *e, float sum)
{
    const tcemu_gemm_args *args = &e->p->args;
    float alpha = (float)args->alpha;
    return args->scale_a.data && !block_depth(e) ? scaled(e, sum, alpha, 0) : (pending){sum, alpha};
}

static float join(const element *e, const char *name, pending sum, float addend, float beta)
{
    if (is(e, name, "sum-fused"))
        return fmaf(sum.value, sum.factor, beta * addend);
    float product = sum.value * sum.factor;
    if (is(e, name, "separate"))
        return product + beta * addend;
    return fmaf(beta, addend, is(e, name, "rounded") ? as_output(e, product) : product);
}

static float epilogue(const element *e, float sum, bool adds_c)
{
    const tcemu_gemm_args *args = &e->p->args;
    pending result = times_alpha(e, sum);
    if (adds_c) {
        float c = value_at(&args->c, e->row, e->column);
        result = (pending){join(e, "c_join", result, c, (float)args->beta), 1};
    }
    if (args->bias.data)
        return join(e, "bias_join", result, value_at(&args->bias, e->row, e->column), 1);
    return result.value * result.factor;
}

static uint64_t expected(const problem *p, size_t row, size_t column)
{
    const tcemu_gemm_args *args = &p->args;
    element e = {p, row, column, false};
    e.c_is_unused = args->c.data && is(&e, "start", "c") && args->alpha == 1 && args->beta == 1 &&
                    !args->scale_a.data;
    bool adds_c = args->c.data && args->beta != 0 && !e.c_is_unused;
    division cut = divide(&e);
    float sums[MOST_TERMS] = {0};
    for (size_t split = 0; split < cut.splits; split++)
        sums[split] = split_sum(&e, cut, split);
    if (!is(&e, "reduction", "serial"))
        return encode(epilogue(&e, reduce(&e, "reduction", sums, cut.splits), adds_c),
                      args->d.format);
    float total = epilogue(&e, sums[0], adds_c);
    for (size_t split = 1; split < cut.splits; split++)
        total = join(&e, "c_join", times_alpha(&e, sums[split]), as_output(&e, total), 1);
    return encode(total, args->d.format);
}

static size_t pick(uint64_t *random, size_t count)
{
    return (size_t)random_between(random, 0, (int)count - 1);
}

#define ONE_OF(random, type, ...)                                                                  \
    ((type[]){__VA_ARGS__})[pick(random, TCEMU_COUNT(((type[]){__VA_ARGS__})))]

/* Any value of each parameter that has a list of them. */
static void choose_words(uint64_t *random, tcemu_plan *plan)
{
    const tcemu_parameter *parameter = NULL;
    for (size_t i = 0; (parameter = tcemu_plan_parameter(i)); i++) {
        size_t count = 0;
        while (parameter->choices && parameter->choices[count])
            count++;
        if (count && !strstr(parameter->name, "overflow"))
            REQUIRE_OK(tcemu_plan_set(plan, parameter->name,
                                      parameter->choices[pick(random, count)], &test_error));
    }
}

/* Each is a family of plans that the engine runs. The last two take scales that change along k. */
static const char *const families[][4] = {
    {"lanes=5 lane_run=3", "lanes=32", "lanes=4 lane_run=even promotion=16", "lanes=150"},
    {"splits=3 lanes=7 lane_run=even", "splits=2 lanes=4 lane_run=even lane_run_limit=8",
     "split_chunk=50 lanes=3 lane_run=2 promotion=6", "lanes=16 promotion=4"},
    {"split_layout=interleaved splits=3", "split_layout=interleaved splits=140 split_grain=2",
     "split_layout=interleaved splits=5 split_grain=8 lanes=4 lane_run=2",
     "split_layout=interleaved splits=2 split_grain=16 promotion=32"},
    {"", "tile=16", "promotion=128", "promotion=40 tile=24"},
    {"splits=4", "splits=7 split_grain=8 aligned_grain=32", "split_chunk=24 promotion=16",
     "splits=140 split_grain=1 buffers=9"}};

static tcemu_plan *random_plan(uint64_t *random, size_t family)
{
    tcemu_plan *plan = NULL;
    REQUIRE_OK(tcemu_plan_create(NULL, &plan, &test_error));
    choose_words(random, plan);
    REQUIRE_OK(tcemu_plan_set(plan, "split_layout", "contiguous", &test_error));
    if (family < 3)
        REQUIRE_OK(tcemu_plan_set(plan, "leftover", "last", &test_error));
    REQUIRE_OK(tcemu_plan_apply(plan, families[family][pick(random, 4)], &test_error));
    return plan;
}

static void fill(uint64_t *random, void *data, tcemu_format format, size_t count)
{
    struct float_layout layout = float_layout_of(format);
    const struct draw ordinary = {.low = -4, .high = 1, .fraction_bits = 64};
    for (size_t i = 0; i < count; i++)
        tcemu_store_code(data, (ptrdiff_t)i, format, draw_float(random, &layout, &ordinary));
}

static void add_scales(uint64_t *random, problem *p, bool by_blocks)
{
    p->scale_a = test_allocate((size_t)M * MOST_K, sizeof(float));
    p->scale_b = test_allocate((size_t)N * MOST_K, sizeof(float));
    fill(random, p->scale_a, TCEMU_F32, (size_t)M * MOST_K);
    fill(random, p->scale_b, TCEMU_F32, (size_t)N * MOST_K);
    p->args.scale_a = (tcemu_matrix){p->scale_a, TCEMU_F32, MOST_K, 1, 0};
    p->args.scale_b = (tcemu_matrix){p->scale_b, TCEMU_F32, N, 1, 0};
    p->args.scale_rows = ONE_OF(random, size_t, 1, 2, 128);
    p->args.scale_columns = ONE_OF(random, size_t, 1, 8, 128);
    p->args.scale_depth = by_blocks ? ONE_OF(random, size_t, 0, 20, 128) : 0;
}

static const struct {
    const char *gpu;
    tcemu_format input, accumulator;
} units[] = {{"h100", TCEMU_BF16, TCEMU_F32}, {"h100", TCEMU_E4M3, TCEMU_F32},
             {"a100", TCEMU_TF32, TCEMU_F32}, {"v100", TCEMU_F16, TCEMU_F16},
             {"fma", TCEMU_F32, TCEMU_F32},   {"mi300x", TCEMU_F16, TCEMU_F32}};

static void check_random_product(uint64_t *random, size_t family, size_t which)
{
    const tcemu_unit *unit =
        instruction_of(units[which].gpu, units[which].input, units[which].accumulator)->unit;
    size_t k = ONE_OF(random, size_t, 1 + pick(random, 40), 1 + pick(random, MOST_K), 256);
    problem p = problem_create(unit, M, N, k, 0);
    tcemu_gemm_args *args = &p.args;
    fill(random, p.a, args->a.format, M * k);
    fill(random, p.b, args->b.format, k * N);
    fill(random, p.c, args->c.format, (size_t)M * N);
    uint16_t bias[N];
    fill(random, bias, TCEMU_BF16, N);
    args->bias = (tcemu_matrix){pick(random, 2) ? bias : NULL, TCEMU_BF16, 0, 1, 0};
    args->c.data = pick(random, 3) ? args->c.data : NULL;
    args->alpha = ONE_OF(random, double, 1, 1, 0.3);
    args->beta = ONE_OF(random, double, 1, 1, 1, 0, -1.7);
    args->d.format = pick(random, 3) ? args->d.format : TCEMU_BF16;
    if (pick(random, 3) == 0)
        add_scales(random, &p, family >= 3);
    tcemu_plan *plan = random_plan(random, family);
    args->plan = plan;

    for (size_t i = 0; i < (size_t)M * N; i++)
        tcemu_store_code(p.wanted, (ptrdiff_t)i, args->d.format, expected(&p, i / N, i % N));
    char text[TCEMU_PLAN_TEXT_SIZE];
    tcemu_plan_describe(plan, text);
    for (size_t i = 0; (args->kernel = tcemu_kernel_name(i)); i++) {
        REQUIRE_OK(tcemu_gemm(unit, args, &test_error));
        problem_compare(&p, text);
    }
    tcemu_plan_free(plan);
    problem_free(&p);
}

TEST_ROWS(random_plans_add_as_the_manual_says, TCEMU_COUNT(families))
{
    uint64_t random = (uint64_t)row;
    for (size_t i = 0; i < 48 * (size_t)test_rounds(); i++)
        check_random_product(&random, (size_t)row, i % TCEMU_COUNT(units));
}

TEST(a_description_gives_the_plan_back)
{
    uint64_t random = 1;
    for (size_t i = 0; i < 200; i++) {
        tcemu_plan *plan = random_plan(&random, i % TCEMU_COUNT(families));
        tcemu_plan *again = random_plan(&random, 0);
        char text[TCEMU_PLAN_TEXT_SIZE];
        tcemu_plan_describe(plan, text);
        REQUIRE_OK(tcemu_plan_apply(again, text, &test_error));
        const tcemu_parameter *parameter = NULL;
        for (size_t j = 0; (parameter = tcemu_plan_parameter(j)); j++) {
            char value[TCEMU_VALUE_SIZE], value_again[TCEMU_VALUE_SIZE];
            REQUIRE_OK(tcemu_plan_get(plan, parameter->name, value, &test_error));
            REQUIRE_OK(tcemu_plan_get(again, parameter->name, value_again, &test_error));
            REQUIRE(strcmp(value, value_again) == 0, "%s in %s", parameter->name, text);
        }
        tcemu_plan_free(plan);
        tcemu_plan_free(again);
    }
}

TEST(each_named_plan_has_a_source)
{
    for (size_t i = 0; tcemu_plan_name(i) || tcemu_plan_source(i); i++)
        ck_assert(tcemu_plan_name(i) && tcemu_plan_source(i));
}

/* One product of f32 data, in the plan's words. */
static uint32_t multiply(tcemu_format input, tcemu_format output, const char *words, float a)
{
    const float one = 1;
    uint32_t d = 0;
    tcemu_plan *plan = NULL;
    REQUIRE_OK(tcemu_plan_create(NULL, &plan, &test_error));
    REQUIRE_OK(tcemu_plan_apply(plan, words, &test_error));
    tcemu_gemm_args args;
    tcemu_gemm_args_init(&args, sizeof args);
    args.m = args.n = args.k = 1;
    args.a = (tcemu_matrix){&a, TCEMU_F32, 1, 1, 0};
    args.b = (tcemu_matrix){&one, TCEMU_F32, 1, 1, 0};
    args.d = (tcemu_output){&d, output, 1, 1, 0};
    args.plan = plan;
    REQUIRE_OK(tcemu_gemm(instruction_of("h100", input, TCEMU_F32)->unit, &args, &test_error));
    tcemu_plan_free(plan);
    return d;
}

static const struct {
    tcemu_format input, output;
    const char *words;
    float given, wanted;
} roundings[] = {{TCEMU_TF32, TCEMU_F32, "bare", 1025.5F, 1025},
                 {TCEMU_TF32, TCEMU_F32, "triton", -1025.75F, -1025},
                 {TCEMU_TF32, TCEMU_F32, "chain", 1024.5F, 1024},
                 {TCEMU_TF32, TCEMU_F32, "chain", 1025.5F, 1026},
                 {TCEMU_TF32, TCEMU_F32, "tf32_rounding=nearest-away", 1024.5F, 1025},
                 {TCEMU_BF16, TCEMU_F32, "bare", 259, 260},
                 {TCEMU_BF16, TCEMU_F32, "input_rounding=toward-zero", 259, 258},
                 {TCEMU_F16, TCEMU_F32, "bare", 1e5F, INFINITY},
                 {TCEMU_F16, TCEMU_F32, "input_overflow=saturate", 1e5F, 65504},
                 {TCEMU_BF16, TCEMU_F16, "bare", 1e5F, INFINITY},
                 {TCEMU_BF16, TCEMU_E4M3, "output_overflow=saturate", -512, -448}};

TEST_ROWS(inputs_and_outputs_are_rounded_as_the_plan_says, TCEMU_COUNT(roundings))
{
    tcemu_format output = roundings[row].output;
    ck_assert_uint_eq(
        multiply(roundings[row].input, output, roundings[row].words, roundings[row].given),
        encode(roundings[row].wanted, output));
}

static const struct {
    const char *words;
    tcemu_status status;
    const char *message;
} refusals[] = {{"split_chunk=8 splits=2", TCEMU_INVALID, "split_chunk"},
                {"split_chunk=1 reduction=pairwise", TCEMU_UNSUPPORTED, "limit"},
                {"wave=4 splits=2", TCEMU_UNSUPPORTED, "split_share=even"},
                {"lanes=4 leftover=first", TCEMU_UNSUPPORTED, "consecutive k"},
                {"lanes=4 lane_run=4 promotion=6", TCEMU_UNSUPPORTED, "multiple"},
                {"splits=2 split_layout=interleaved lanes=3", TCEMU_UNSUPPORTED, "grain"}};

TEST_ROWS(a_plan_that_cannot_run_is_refused, TCEMU_COUNT(refusals))
{
    problem p = problem_create(instruction_of("h100", TCEMU_F16, TCEMU_F32)->unit, 1, 1, 5000, 0);
    tcemu_plan *plan = NULL;
    REQUIRE_OK(tcemu_plan_create(NULL, &plan, &test_error));
    REQUIRE_OK(tcemu_plan_apply(plan, refusals[row].words, &test_error));
    p.args.plan = plan;
    REQUIRE_FAILS(tcemu_gemm(p.unit, &p.args, &test_error), refusals[row].status,
                  refusals[row].message);
    tcemu_plan_free(plan);
    problem_free(&p);
}

static void run_on_floats(const char *words, tcemu_gemm_args *args, const char *kernel)
{
    tcemu_plan *plan = NULL;
    REQUIRE_OK(tcemu_plan_create(NULL, &plan, &test_error));
    REQUIRE_OK(tcemu_plan_apply(plan, words, &test_error));
    args->plan = plan;
    args->kernel = kernel;
    REQUIRE_OK(tcemu_gemm(instruction_of("fma", TCEMU_F32, TCEMU_F32)->unit, args, &test_error));
    tcemu_plan_free(plan);
}

/* Each row of A is `a`, and B is all `b`. */
static tcemu_gemm_args repeated(const float *a, const float *b, float *d, size_t m, size_t n,
                                size_t k)
{
    tcemu_gemm_args args;
    tcemu_gemm_args_init(&args, sizeof args);
    args.m = m;
    args.n = n;
    args.k = k;
    args.a = (tcemu_matrix){a, TCEMU_F32, 0, 1, 0};
    args.b = (tcemu_matrix){b, TCEMU_F32, 0, 0, 0};
    args.d = (tcemu_output){d, TCEMU_F32, (ptrdiff_t)n, 1, 0};
    return args;
}

TEST(a_start_from_minus_zero_keeps_a_products_sign)
{
    float a = 0, b = -3, d = 1;
    tcemu_gemm_args args = repeated(&a, &b, &d, 1, 1, 1);
    for (size_t i = 0; tcemu_kernel_name(i); i++) {
        run_on_floats("start=minus-zero", &args, tcemu_kernel_name(i));
        ck_assert(d == 0 && signbit(d));
        run_on_floats("start=zero", &args, tcemu_kernel_name(i));
        ck_assert(d == 0 && !signbit(d));
    }
}

/* The ones that follow 2^24 in its chain are lost, so the sum shows the number of splits. */
TEST(only_the_last_wave_is_split)
{
    enum {
        ROWS = 140,
        COLUMNS = 7,
        K = 24
    };
    /* The splits of 2 x 3 blocks, row by row. */
    static const char *const cases[][2] = {{"wave=6", "111111"},
                                           {"wave=4", "111221"},
                                           {"wave=5", "111411"},
                                           {"wave=4 block_order=down", "112112"},
                                           {"wave=19", "333333"}};
    float a[K], b = 1, d[ROWS * COLUMNS];
    for (size_t i = 0; i < K; i++)
        a[i] = i ? 1 : 0x1p24F;
    tcemu_gemm_args args = repeated(a, &b, d, ROWS, COLUMNS, K);
    for (size_t i = 0; i < TCEMU_COUNT(cases); i++) {
        char words[256];
        snprintf(words, sizeof words, "%s splits=4 split_share=even block_rows=90 block_columns=3",
                 cases[i][0]);
        run_on_floats(words, &args, NULL);
        for (int at = 0; at < ROWS * COLUMNS; at++) {
            int splits = cases[i][1][at / COLUMNS / 90 * 3 + at % COLUMNS / 3] - '0';
            int kept = K - K / splits;
            REQUIRE(d[at] == 0x1p24F + (float)kept, "%s at %d: %a", words, at, (double)d[at]);
        }
    }
}

TEST(bad_words_leave_the_plan_as_it_was)
{
    tcemu_plan *plan = NULL;
    REQUIRE_OK(tcemu_plan_create(NULL, &plan, &test_error));
    REQUIRE_FAILS(tcemu_plan_apply(plan, "triton,splits=0", &test_error), TCEMU_INVALID, "splits");
    REQUIRE_FAILS(tcemu_plan_apply(plan, "splits=2 best", &test_error), TCEMU_INVALID, "best");
    char text[TCEMU_PLAN_TEXT_SIZE];
    tcemu_plan_describe(plan, text);
    ck_assert_str_eq(text, "bare");
    tcemu_plan_free(plan);
}
