/* A trace must end in the oracle's bits, and its steps must add up, which MPFR checks. */
#include "format/formats.h"
#include "record/draw.h"
#include "support/any_plan.h"

#include <math.h>
#include <mpfr.h>
#include <tcemu/oracle.h>

/* Holds any sum of f64 products exactly. */
#define EXACT(name) MPFR_DECL_INIT(name, 4400)

static void read_number(mpfr_t number, const tcemu_number *given)
{
    REQUIRE(mpfr_set_str(number, given->exact, 0, MPFR_RNDN) == 0, "'%s'", given->exact);
    double nearest = mpfr_get_d(number, MPFR_RNDN);
    REQUIRE(nearest == given->nearest || (isnan(nearest) && isnan(given->nearest)), "%s is not %a",
            given->exact, given->nearest);
}

static bool same(mpfr_t left, mpfr_t right)
{
    return mpfr_equal_p(left, right) || (mpfr_nan_p(left) && mpfr_nan_p(right));
}

static tcemu_trace_step step_at(const tcemu_trace *trace, size_t index)
{
    tcemu_trace_step step = {.size = sizeof step};
    REQUIRE(tcemu_trace_step_at(trace, index, &step), "there is no step %zu", index);
    return step;
}

/* A term is the product or the earlier result that it says it is, unless an event says otherwise.
 */
static void check_term(const tcemu_unit *unit, const tcemu_trace *trace,
                       const tcemu_trace_term *term, uint32_t events)
{
    EXACT(wanted);
    EXACT(other);
    EXACT(value);
    read_number(value, &term->value);
    if (term->step != TCEMU_NOWHERE) {
        tcemu_trace_step source = step_at(trace, term->step);
        read_number(wanted, &source.result);
        if (mpfr_zero_p(value) && (events & TCEMU_EVENT(TCEMU_EXCEPTION_FLUSHED, TCEMU_APPEARED)))
            return;
    } else if (term->k != TCEMU_NOWHERE && tcemu_unit_format(unit, TCEMU_OPERAND_A) != TCEMU_B1) {
        read_number(wanted, &term->a);
        read_number(other, &term->b);
        mpfr_mul(wanted, wanted, other, MPFR_RNDN);
        if (mpfr_inf_p(value) && (events & TCEMU_EVENT(TCEMU_EXCEPTION_OVERFLOW, TCEMU_APPEARED)))
            return;
    } else {
        return;
    }
    read_number(other, &term->factor);
    mpfr_mul(wanted, wanted, other, MPFR_RNDN);
    REQUIRE(same(wanted, value), "%s: a %s term is %s, not %a", unit_text(unit), term->origin,
            term->value.exact, mpfr_get_d(wanted, MPFR_RNDN));
}

/* An unaligned sum may end in a sticky bit, after at least 64 exact ones. */
static void check_sum(const tcemu_unit *unit, const tcemu_trace_step *step, mpfr_t total)
{
    EXACT(sum);
    read_number(sum, &step->sum);
    bool aligned = strcmp(step->operation, "align") == 0;
    if (aligned && (step->events & TCEMU_EVENT(TCEMU_EXCEPTION_OVERFLOW, TCEMU_APPEARED)))
        return;
    if (!aligned) {
        mpfr_prec_round(sum, 64, MPFR_RNDZ);
        mpfr_prec_round(total, 64, MPFR_RNDZ);
    }
    REQUIRE(same(sum, total), "%s: the terms of an %s step add up to %a, not %s", unit_text(unit),
            step->operation, mpfr_get_d(total, MPFR_RNDN), step->sum.exact);
}

static void check_steps(const problem *p, const tcemu_trace *trace)
{
    size_t *uses = test_allocate(p->args.k, sizeof *uses);
    tcemu_trace_step step = {.size = sizeof step};
    tcemu_trace_term term = {.size = sizeof term};
    uint32_t events = 0;
    for (size_t i = 0; tcemu_trace_step_at(trace, i, &step); i++) {
        EXACT(total);
        EXACT(kept);
        mpfr_set_zero(total, 1);
        events |= step.events;
        for (size_t j = 0; tcemu_trace_term_at(trace, i, j, &term); j++) {
            check_term(p->unit, trace, &term, events);
            read_number(kept, &term.kept);
            mpfr_add(total, total, kept, MPFR_RNDN);
            if (term.k != TCEMU_NOWHERE) {
                REQUIRE(term.k >= step.first_k && term.k <= step.last_k, "k %zu is astray", term.k);
                uses[term.k]++;
            }
        }
        check_sum(p->unit, &step, total);
    }
    ck_assert_str_eq(step.operation, "store");
    char sparsity[TCEMU_VALUE_SIZE];
    REQUIRE_OK(tcemu_unit_get(p->unit, "sparsity", sparsity, &test_error));
    for (size_t k = 0; k < p->args.k; k++)
        REQUIRE(uses[k] == 1 || (!uses[k] && strcmp(sparsity, "none") != 0),
                "%s: product %zu is used %zu times", unit_text(p->unit), k, uses[k]);
    free(uses);
}

/* The last output, against `wanted`. */
static void check_trace(const problem *p)
{
    const tcemu_gemm_args *args = &p->args;
    tcemu_trace *trace = NULL;
    REQUIRE_OK(tcemu_trace_create(p->unit, args, 0, args->m - 1, args->n - 1, NULL, 0, &trace,
                                  &test_error));
    uint64_t wanted =
        tcemu_load_code(p->wanted, (ptrdiff_t)(args->m * args->n - 1), args->d.format);
    REQUIRE(tcemu_trace_result(trace) == wanted, "%s, case %" PRIu64, unit_text(p->unit),
            p->number);
    check_steps(p, trace);
    char *text = NULL;
    REQUIRE_OK(tcemu_trace_draw(trace, p->number % 4 ? "none" : "all", &text, &test_error));
    const char *bits = strrchr(text, 'x');
    REQUIRE(bits && strtoull(bits + 1, NULL, 16) == wanted, "the drawing is\n%s", text);
    tcemu_trace_text_free(text);
    tcemu_trace_free(trace);
}

static void check_bare(const tcemu_unit *unit, size_t k, uint64_t number)
{
    problem p = problem_create(unit, 2, 2, k, number);
    tcemu_gemm_args reference = problem_reference_args(&p);
    REQUIRE_OK(tcemu_oracle_gemm(unit, &reference, &test_error));
    check_trace(&p);
    problem_free(&p);
}

TEST(every_instruction_is_traced_to_the_oracles_bits)
{
    const tcemu_instruction *entry = NULL;
    for (size_t i = 0; (entry = instruction_at(i, NULL)); i++)
        check_bare(entry->unit, (size_t)entry->k + 3, i);
}

TEST(random_units_are_traced_to_the_oracles_bits)
{
    uint64_t random = 1;
    for (int i = 0; i < 700 * test_rounds(); i++) {
        tcemu_unit *unit = random_unit(&random);
        check_bare(unit, i % 100 ? (size_t)random_between(&random, 1, 40) : 1100, (uint64_t)i);
        tcemu_unit_free(unit);
    }
}

TEST(a_trace_follows_any_plan_to_gemms_bits)
{
    uint64_t random = 2;
    for (int i = 0; i < 500 * test_rounds(); i++) {
        tcemu_unit *unit = random_unit(&random);
        problem p = problem_create(unit, 2, 3, (size_t)random_between(&random, 1, 70), (uint64_t)i);
        tcemu_plan *plan = problem_draw_plan(&p, &random);
        tcemu_gemm_args reference = problem_reference_args(&p);
        REQUIRE_OK(tcemu_gemm(unit, &reference, &test_error));
        check_trace(&p);
        tcemu_plan_free(plan);
        problem_free(&p);
        tcemu_unit_free(unit);
    }
}

static tcemu_gemm_args dot_of(const double *a, const double *b, const double *c, size_t k)
{
    tcemu_gemm_args args;
    tcemu_gemm_args_init(&args, sizeof args);
    args.m = args.n = 1;
    args.k = k;
    args.a = (tcemu_matrix){a, TCEMU_F64, 0, 1, 0};
    args.b = (tcemu_matrix){b, TCEMU_F64, 1, 0, 0};
    args.c = (tcemu_matrix){c, TCEMU_F64, 0, 0, 0};
    return args;
}

static void expect_drawing(const char *gpu, tcemu_gemm_args args, const char *wanted)
{
    tcemu_trace *trace = NULL;
    char *text = NULL;
    const tcemu_unit *unit = instruction_of(gpu, TCEMU_F16, TCEMU_F32)->unit;
    REQUIRE_OK(tcemu_trace_create(unit, &args, 0, 0, 0, NULL, 0, &trace, &test_error));
    REQUIRE_OK(tcemu_trace_draw(trace, NULL, &text, &test_error));
    REQUIRE(strstr(text, wanted), "the drawing is\n%s", text);
    tcemu_trace_text_free(text);
    tcemu_trace_free(trace);
}

/* Experiments of Fasi, Higham, Mikaitis and Pranesh (PeerJ CS 2021), with the columns worked out
 * from their results. */
TEST(the_bits_that_a_v100_loses_stand_after_the_bar)
{
    const double a[] = {1, 1};
    const double b[] = {2, 0x3p-24};
    expect_drawing(
        "v100", dot_of(a, b, NULL, 2),
        "block 0, k 0 to 1: align to 2^1, keep 23 bits below it\n"
        "  zero                                0  + 0.00000000000000000000000|\n"
        "  k 0   1 x 2                         2  + 1.00000000000000000000000|\n"
        "  k 1   1 x 1.78814e-07  1.78813934e-07  + 0.00000000000000000000000|11  lost 1.79e-07\n"
        "  sum                                 2  + 1.00000000000000000000000|\n"
        "  s0    f32 toward-zero               2  + 1.00000000000000000000000|\n");
}

TEST(three_carry_bits_and_the_last_normalisation_are_drawn)
{
    const double a[] = {1, 1, 1, 1};
    const double b[] = {1, 1.5, 1.75, 1.875};
    const double c = 1.875;
    expect_drawing("v100", dot_of(a, b, &c, 4),
                   "  k 3      1 x 1.875        1.875  +    1.11100000000000000000000|\n"
                   "  carries                            1243 21\n"
                   "  sum                           8  + 1000.00000000000000000000000|\n"
                   "  s1       f32 toward-zero      8  + 1000.00000000000000000000   |\n");
}

TEST(bad_requests_are_refused)
{
    const double one = 1;
    const tcemu_unit *unit = instruction_of("v100", TCEMU_F16, TCEMU_F32)->unit;
    tcemu_gemm_args args = dot_of(&one, &one, NULL, TCEMU_MAX_TRACE_K + 1);
    args.a.column_stride = args.b.row_stride = 0;
    tcemu_trace *trace = NULL;
    REQUIRE_FAILS(tcemu_trace_create(unit, &args, 0, 0, 0, NULL, 0, &trace, &test_error),
                  TCEMU_UNSUPPORTED, "a trace's limit");
    args.k = 0;
    REQUIRE_FAILS(tcemu_trace_create(unit, &args, 0, 0, 0, NULL, 0, &trace, &test_error),
                  TCEMU_INVALID, "no sum to trace");
    args.k = 8;
    REQUIRE_FAILS(tcemu_trace_create(unit, &args, 0, 0, 1, NULL, 0, &trace, &test_error),
                  TCEMU_INVALID, "no output at batch 0, row 0, column 1");
    REQUIRE_OK(tcemu_trace_create(unit, &args, 0, 0, 0, NULL, 0, &trace, &test_error));
    char *text = NULL;
    REQUIRE_FAILS(tcemu_trace_draw(trace, "0,1-2", &text, &test_error), TCEMU_INVALID,
                  "no block 2");
    static const char *const malformed[] = {"", "1-0", "-1", "0,", "0 1", "first"};
    for (size_t i = 0; i < TCEMU_COUNT(malformed); i++)
        REQUIRE_FAILS(tcemu_trace_draw(trace, malformed[i], &text, &test_error), TCEMU_INVALID,
                      "names no blocks");
    tcemu_trace_free(trace);
}
