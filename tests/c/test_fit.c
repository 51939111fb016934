/* Finding the units that reproduce recorded results. */
#include "analysis/fit/cases.h"
#include "support/equivalent.h"

#include <tcemu/fit.h>

enum {
    SIDE = 8,
    MOST_SETS = CASE_KINDS + 8
};

/* What a card that is `unit` has answered. */
typedef struct recordings {
    tcemu_signature signature;
    problem problems[CASE_KINDS];
    tcemu_tiles tiles[MOST_SETS];
    size_t kinds, count;
} recordings;

/* The first kind has ordinary magnitudes only. `given` of the instruction's k products are used. */
static recordings record(const tcemu_unit *unit, size_t kinds, size_t side, size_t given, size_t k)
{
    recordings made = {.signature = tcemu_signature_of(unit, 0, k), .kinds = kinds, .count = kinds};
    for (size_t kind = 0; kind < kinds; kind++) {
        problem p = made.problems[kind] = problem_create(unit, side, side, given, kind);
        problem_run_scalar(&p);
        made.tiles[kind] =
            (tcemu_tiles){1, side, side, given, p.a, p.b, p.c, p.scale_a, p.scale_b, p.wanted};
    }
    return made;
}

static void release(recordings *made)
{
    for (size_t kind = 0; kind < made->kinds; kind++)
        problem_free(&made->problems[kind]);
}

static const tcemu_fit_report *fitted(const recordings *made)
{
    const tcemu_fit_report *report = NULL;
    REQUIRE_OK(tcemu_fit(&made->signature, made->tiles, made->count, &report, &test_error));
    return report;
}

static const char *open_values(const tcemu_fit_report *report, const char *name)
{
    for (const tcemu_open_parameter *const *each = report->open; *each; each++) {
        if (strcmp((*each)->name, name) == 0)
            return (*each)->values;
    }
    return "";
}

static void require_candidates_fit(const recordings *made, const tcemu_fit_report *report)
{
    ck_assert_ptr_eq(report->candidates[0], report->closest);
    for (const tcemu_unit *const *each = report->candidates; *each; each++) {
        for (size_t kind = 0; kind < made->kinds; kind++) {
            REQUIRE_OK(tcemu_gemm(*each, &made->problems[kind].args, &test_error));
            problem_compare(&made->problems[kind], "a candidate");
        }
    }
}

/* No model has any of these. */
static const struct {
    const char *settings;
    size_t k;
} odd[] = {
    {"block_size=3 fraction_bits=21", 12},
    {"block_size=6 fraction_bits=27 term_rounding=down rounding=nearest-even", 12},
    {"block_size=2 fraction_bits=19 term_rounding=sticky flush_inputs=true nan=quiet", 8},
    {"block_size=8 fraction_bits=22 normalize_products=true carry_bits=2 carry_overflow=saturate",
     8},
    {"block_size=4 blocks_per_step=2 interleave=1 c_join=after-step fraction_bits=26", 8},
    {"a_format=bf16 b_format=bf16 block_size=5 fraction_bits=24 exponent_floor=-120 rounding=up",
     10},
    {"a_format=e4m3 b_format=e5m2 block_size=8 fraction_bits=11 result_bits=15", 16},
    {"a_format=e4m3 b_format=e4m3 scale_format=ue8m0 scale_block=4 block_size=8 fraction_bits=20",
     8},
    {"accumulator=f16 block_size=2 fraction_bits=12 rounding=down", 4},
    {"block_size=8 fraction_bits=21 sparsity=2:4", 16},
    {"summation=exact block_size=3 rounding=toward-zero", 6},
    {"summation=pairwise block_size=8 rounding=up", 8},
};

TEST_ROWS(odd_units_are_found, TCEMU_COUNT(odd))
{
    tcemu_unit *unit = unit_with(NULL, odd[row].settings);
    recordings made = record(unit, CASE_KINDS, SIDE, odd[row].k, odd[row].k);
    const tcemu_fit_report *report = fitted(&made);
    ck_assert_uint_eq(report->results, (size_t)CASE_KINDS * SIDE * SIDE);
    REQUIRE(!report->mismatches, "nothing fits %s", odd[row].settings);
    ck_assert_int_eq(unit_number(report->closest, "block_size"), unit_number(unit, "block_size"));
    ck_assert_int_eq(unit_number(report->closest, "fraction_bits"),
                     unit_number(unit, "fraction_bits"));
    require_candidates_fit(&made, report);
    tcemu_fit_report_free(report);
    release(&made);
    tcemu_unit_free(unit);
}

static void *results_of(const tcemu_unit *unit, tcemu_tiles inputs)
{
    inputs.d = test_allocate(inputs.count, sizeof(float));
    tcemu_tiles_run(unit, &inputs);
    return inputs.d;
}

static void require_told_apart(const tcemu_fit_report *report)
{
    size_t bytes = report->inputs.count * sizeof(float);
    for (size_t i = 0; report->candidates[i]; i++) {
        void *own = results_of(report->candidates[i], report->inputs);
        ck_assert((memcmp(own, report->inputs.d, bytes) == 0) == (i == 0));
        for (size_t j = 0; j < i; j++) {
            void *other = results_of(report->candidates[j], report->inputs);
            REQUIRE(memcmp(own, other, bytes) != 0, "candidates %zu and %zu agree", j, i);
            free(other);
        }
        free(own);
    }
}

TEST(running_the_inputs_settles_what_is_open)
{
    tcemu_unit *unit = unit_with(
        NULL, "block_size=6 fraction_bits=25 flush_outputs=true nan=quiet overflow=saturate");
    recordings made = record(unit, 1, 24, 4, 12);
    const tcemu_fit_report *reports[MOST_SETS] = {fitted(&made)};
    ck_assert_uint_eq(reports[0]->mismatches, 0);
    ck_assert_str_eq(open_values(reports[0], "block_size"), "4 to 12");
    ck_assert_str_eq(open_values(reports[0], "flush_outputs"), "false, true");
    ck_assert_str_eq(open_values(reports[0], "fraction_bits"), "");
    require_candidates_fit(&made, reports[0]);
    require_told_apart(reports[0]);

    size_t round = 0;
    for (; reports[round]->inputs.count; round++) {
        ck_assert_uint_lt(made.count, MOST_SETS);
        made.tiles[made.count] = reports[round]->inputs;
        tcemu_tiles_run(unit, &made.tiles[made.count++]);
        reports[round + 1] = fitted(&made);
    }
    REQUIRE(!reports[round]->mismatches, "stuck at %s", unit_text(reports[round]->closest));
    require_equivalent(unit, reports[round]->closest, 12, 1);
    for (size_t i = 0; i <= round; i++)
        tcemu_fit_report_free(reports[i]);
    release(&made);
    tcemu_unit_free(unit);
}

TEST(one_wrong_bit_means_that_nothing_fits)
{
    const tcemu_unit *unit = instruction_of("V100", TCEMU_F16, TCEMU_F32)->unit;
    recordings made = record(unit, 1, SIDE, 4, 4);
    ((uint32_t *)made.tiles[0].d)[5] ^= 1U << 10;
    const tcemu_fit_report *report = fitted(&made);
    ck_assert_uint_eq(report->mismatches, 1);
    ck_assert(!report->candidates[0] && !report->open[0] && !report->inputs.count);
    tcemu_fit_report_free(report);
    release(&made);
}

TEST(bad_requests_name_their_cause)
{
    const tcemu_fit_report *report = NULL;
    recordings made = record(instruction_of("V100", TCEMU_F16, TCEMU_F32)->unit, 1, 2, 8, 4);
    REQUIRE_FAILS(tcemu_fit(&made.signature, made.tiles, 1, &report, &test_error), TCEMU_INVALID,
                  "k is 8");
    REQUIRE_FAILS(tcemu_fit(&made.signature, made.tiles, 0, &report, &test_error), TCEMU_INVALID,
                  "no results");
    REQUIRE_FAILS(tcemu_fit(NULL, made.tiles, 1, &report, &test_error), TCEMU_INVALID, "NULL");
    made.signature.k = 8;
    made.tiles[0].c = NULL;
    REQUIRE_FAILS(tcemu_fit(&made.signature, made.tiles, 1, &report, &test_error), TCEMU_INVALID,
                  "NULL");
    ck_assert_ptr_null(report);
    release(&made);
}
