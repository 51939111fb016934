/* Finding a unit's features from its outputs alone. */
#include "format/formats.h"
#include "support/equivalent.h"

#include <math.h>
#include <stdio.h>
#include <tcemu/probe.h>

static const tcemu_finding *finding_named(const tcemu_probe_report *report, const char *name)
{
    for (const tcemu_finding *const *each = report->findings; *each; each++) {
        if (strcmp((*each)->name, name) == 0)
            return *each;
    }
    test_fail(__FILE__, __LINE__, "no finding is named %s", name);
}

/* `wanted` is such as "block_size=4 order_matters=no". */
static void require_findings(const tcemu_probe_report *report, const char *wanted)
{
    char name[32], value[32];
    for (int used = 0; sscanf(wanted, " %31[^=]=%31s%n", name, value, &used) == 2; wanted += used) {
        const char *found = finding_named(report, name)->value;
        REQUIRE(strcmp(found, value) == 0, "%s is %s, not %s", name, found, value);
    }
    ck_assert_str_eq(wanted, "");
}

static void store_value(void *codes, size_t index, tcemu_format format, double value)
{
    tcemu_store_code(codes, (ptrdiff_t)index, format, tcemu_code_from_double(format, value));
}

static double replayed(const tcemu_unit *unit, const tcemu_witness *witness)
{
    uint64_t a[512] = {0}, b[512] = {0}, c = 0, d = 0;
    for (size_t i = 0; i < witness->k; i++) {
        store_value(a, i, tcemu_unit_format(unit, TCEMU_OPERAND_A), witness->a[i]);
        store_value(b, i, tcemu_unit_format(unit, TCEMU_OPERAND_B), witness->b[i]);
    }
    store_value(&c, 0, tcemu_unit_format(unit, TCEMU_OPERAND_C), witness->c);
    REQUIRE_OK(tcemu_dot(unit, witness->k ? witness->k : 1, a, b, &c, &d, &test_error));
    tcemu_format format = tcemu_unit_format(unit, TCEMU_OPERAND_D);
    return tcemu_code_to_double(format, tcemu_load_code(&d, 0, format));
}

static void require_proofs(const tcemu_unit *unit, const tcemu_probe_report *report)
{
    for (const tcemu_finding *const *each = report->findings; *each; each++) {
        const tcemu_finding *it = *each;
        REQUIRE(!it->witnesses[0] == (strcmp(it->value, "unknown") == 0), "%s=%s has no proof",
                it->name, it->value);
        for (size_t i = 0; it->witnesses[i] && !it->witnesses[i]->scale_a; i++) {
            double d = replayed(unit, it->witnesses[i]);
            REQUIRE(d == it->witnesses[i]->d, "a proof of %s gives %a, not %a", it->name, d,
                    it->witnesses[i]->d);
        }
    }
}

/* Fasi, Higham, Mikaitis and Pranesh, PeerJ Computer Science 7:e330, 2021. */
#define ON_BOTH_CARDS                                                                              \
    "subnormal_inputs=yes subnormal_c=yes subnormal_outputs=yes exact_products=yes "               \
    "aligned_to_largest=yes order_matters=no term_rounding=toward-zero normalization=final-sum "

static const struct {
    const char *gpu;
    tcemu_format input, accumulator;
    const char *change, *findings;
} known[] = {
    {"V100", TCEMU_F16, TCEMU_F32, "",
     ON_BOTH_CARDS "extra_bits=0 rounding=toward-zero carry_bits=>=3 non_monotonic=yes"},
    {"T4", TCEMU_F16, TCEMU_F32, "",
     ON_BOTH_CARDS "extra_bits=1 rounding=toward-zero carry_bits=>=4 non_monotonic=yes"},
    {"V100", TCEMU_F16, TCEMU_F16, "",
     ON_BOTH_CARDS "rounding=nearest-even block_size=4 fraction_bits=23 exponent_floor=-19"},
    {"T4", TCEMU_F16, TCEMU_F16, "",
     ON_BOTH_CARDS "rounding=nearest-even block_size=8 fraction_bits=24 exponent_floor=-20"},

    /* A hypothesis changes the finding that it is about. */
    {"V100", TCEMU_F16, TCEMU_F32, "flush_inputs=true", "subnormal_inputs=no subnormal_c=no"},
    {"V100", TCEMU_F16, TCEMU_F16, "flush_outputs=true",
     "subnormal_inputs=yes subnormal_outputs=no"},
    {"V100", TCEMU_F16, TCEMU_F32, "fraction_bits=15",
     "exact_products=no fraction_bits=15 extra_bits=-8"},
    {"V100", TCEMU_F16, TCEMU_F32, "block_size=5 fraction_bits=27",
     "block_size=5 fraction_bits=27 extra_bits=4"},
    {"V100", TCEMU_F16, TCEMU_F32, "term_rounding=sticky", "term_rounding=sticky fraction_bits=23"},
    {"V100", TCEMU_F16, TCEMU_F32, "term_rounding=down rounding=nearest-away",
     "term_rounding=down rounding=nearest-away"},
    {"V100", TCEMU_F16, TCEMU_F32, "normalize_products=true", "normalized_products=yes"},
    {"V100", TCEMU_F16, TCEMU_F32, "carry_bits=2", "carry_bits=2"},
    {"V100", TCEMU_F16, TCEMU_F32, "c_join=after-step", "c_aligned=no block_size=4"},
    {"H100", TCEMU_F16, TCEMU_F32, "block_size=1 fraction_bits=26", "fraction_bits=26"},
    {"V100", TCEMU_F16, TCEMU_F32, "result_bits=13", "result_bits=13"},
    {"V100", TCEMU_F16, TCEMU_F32, "exponent_floor=-10", "exponent_floor=-10"},
    {"V100", TCEMU_F16, TCEMU_F32, "summation=fma", "block_size=1 normalization=partial-sums"},
    {"V100", TCEMU_F16, TCEMU_F32, "a_format=f32 b_format=f32 summation=pairwise rounding=up",
     "exact_products=no product_rounding=up order_matters=yes"},
    {"V100", TCEMU_F16, TCEMU_F32, "c_join=after-step block_size=2 fraction_bits=14",
     "c_aligned=no block_size=2 fraction_bits=14 term_rounding=toward-zero"},
    {"V100", TCEMU_F16, TCEMU_F32, "c_join=after-step block_size=1 fraction_bits=14",
     "block_size=1 fraction_bits=14"},
    {"MI300X", TCEMU_F16, TCEMU_F32, "fraction_bits=22", "block_size=8 fraction_bits=22"},

    /* One of each kind of datapath. */
    {"H100", TCEMU_BF16, TCEMU_F32, "", "block_size=16 fraction_bits=25 exponent_floor=-133"},
    {"L4", TCEMU_E4M3, TCEMU_F32, "", "block_size=16 fraction_bits=13 result_bits=13"},
    {"H100", TCEMU_F64, TCEMU_F64, "", "block_size=1 product_rounding=nearest-even"},
    {"MI100", TCEMU_BF16, TCEMU_F32, "", "block_size=2 c_aligned=no normalization=final-sum"},
    {"MI250X", TCEMU_F16, TCEMU_F32, "", "block_size=4 subnormal_inputs=no order_matters=yes"},
    {"MI300X", TCEMU_E4M3FNUZ, TCEMU_F32, "", "block_size=16 fraction_bits=24"},
    {"exact", TCEMU_F16, TCEMU_F32, "block_size=all", "block_size=>=256 c_aligned=no"},
    {"rdna3", TCEMU_F16, TCEMU_F32, "", "block_size=2 fraction_bits=24"},
    {"rdna4", TCEMU_BF16, TCEMU_F32, "", "block_size=4 fraction_bits=24 term_rounding=down"},
};

TEST_ROWS(findings_are_right_and_come_with_proofs, TCEMU_COUNT(known))
{
    tcemu_unit *unit =
        unit_with(instruction_of(known[row].gpu, known[row].input, known[row].accumulator)->unit,
                  known[row].change);
    const tcemu_probe_report *report = probed(unit);
    require_findings(report, known[row].findings);
    require_proofs(unit, report);
    require_recovered(unit, report, row);
    tcemu_probe_report_free(report);
    tcemu_unit_free(unit);
}

/* Boxes in the host's own arithmetic, with no unit behind them. */
typedef float (*host_dot)(size_t k, const float *a, const float *b, float c);

static float fma_chain(size_t k, const float *a, const float *b, float c)
{
    for (size_t i = 0; i < k; i++)
        c = fmaf(a[i], b[i], c);
    return c;
}

static float backward_chain(size_t k, const float *a, const float *b, float c)
{
    while (k--)
        c = fmaf(a[k], b[k], c);
    return c;
}

static tcemu_status run_on_host(void *context, const tcemu_tiles *dots, tcemu_error *error)
{
    (void)error;
    const float *a = dots->a, *b = dots->b, *c = dots->c;
    for (size_t i = 0; i < dots->count; i++) {
        float d = (*(host_dot *)context)(dots->k, a + i * dots->k, b + i * dots->k, c[i]);
        ((float *)dots->d)[i] = isnan(d) ? NAN : d;
    }
    return TCEMU_OK;
}

static const tcemu_signature floats = {
    .size = sizeof floats, .a = TCEMU_F32, .b = TCEMU_F32, .c = TCEMU_F32, .d = TCEMU_F32, .k = 2};

TEST(a_function_is_probed_through_its_outputs)
{
    const tcemu_probe_report *report = NULL;
    REQUIRE_OK(tcemu_probe(&floats, run_on_host, &(host_dot){fma_chain}, &report, &test_error));
    ck_assert_uint_eq(report->mismatches, 0);
    ck_assert(!report->fused && unit_has(report->closest, "summation", "fma"));
    ck_assert(unit_has(report->closest, "nan", "quiet"));
    require_findings(report, "block_size=1 rounding=nearest-even exact_products=yes");
    tcemu_probe_report_free(report);
}

TEST(a_box_that_no_unit_describes_is_reported)
{
    const tcemu_probe_report *report = NULL;
    REQUIRE_OK(
        tcemu_probe(&floats, run_on_host, &(host_dot){backward_chain}, &report, &test_error));
    ck_assert(report->mismatches > 0 && !report->fused);
    require_findings(report, "subnormal_inputs=yes rounding=nearest-even");
    tcemu_probe_report_free(report);
}

static tcemu_status fail_later(void *calls_left, const tcemu_tiles *dots, tcemu_error *error)
{
    REQUIRE(*(int *)calls_left >= 0, "the box was called after it failed");
    if (--*(int *)calls_left < 0)
        return TCEMU_FAIL(error, TCEMU_UNSUPPORTED, "the card fell off the bus");
    return run_on_host(&(host_dot){fma_chain}, dots, error);
}

TEST_ROWS(a_failing_box_ends_the_probe, 8)
{
    const tcemu_probe_report *report = NULL;
    REQUIRE_FAILS(tcemu_probe(&floats, fail_later, &(int){row * row}, &report, &test_error),
                  TCEMU_UNSUPPORTED, "fell off the bus");
    ck_assert_ptr_null(report);
}

TEST(bad_requests_name_their_cause)
{
    const tcemu_probe_report *report = NULL;
    tcemu_signature signature = floats;
    REQUIRE_FAILS(tcemu_probe(&floats, NULL, NULL, &report, &test_error), TCEMU_INVALID, "NULL");
    REQUIRE_FAILS(tcemu_probe_unit(NULL, &report, &test_error), TCEMU_INVALID, "NULL");
    signature.k = TCEMU_MAX_SIGNATURE_K + 1;
    REQUIRE_FAILS(tcemu_probe(&signature, run_on_host, NULL, &report, &test_error), TCEMU_INVALID,
                  "k is 4097");
    REQUIRE_FAILS(
        tcemu_probe_unit(instruction_of("H100", TCEMU_S8, TCEMU_S32)->unit, &report, &test_error),
        TCEMU_UNSUPPORTED, "floating-point");
}
