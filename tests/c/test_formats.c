/* Every code of the narrow formats, and conversion, against MPFR. */
#include "oracle/number.h"
#include "record/draw.h"
#include "support/harness.h"

#include <math.h>
#include <tcemu/oracle.h>

enum {
    FORMATS = TCEMU_U4,
    ROUNDINGS = TCEMU_DOWN + 1,
    OVERFLOWS = TCEMU_OVERFLOW_INFINITY + 1,
    MODES = ROUNDINGS * OVERFLOWS
};

static tcemu_format format_at(int row)
{
    return (tcemu_format)(row + 1);
}

static int stored_bits(tcemu_format format)
{
    return 8 * tcemu_format_describe(format)->bytes;
}

static void compare(uint64_t code, tcemu_format from, tcemu_format to, unsigned mode)
{
    tcemu_rounding rounding = (tcemu_rounding)(mode % ROUNDINGS);
    tcemu_overflow overflow = (tcemu_overflow)(mode / ROUNDINGS % OVERFLOWS);
    uint64_t source = 0, got = 0, wanted = 0;
    size_t inexact = 9, wanted_inexact = 9;
    tcemu_oracle_store(&source, 0, from, code);
    REQUIRE_OK(
        tcemu_convert(&source, from, &got, to, 1, rounding, overflow, &inexact, &test_error));
    REQUIRE_OK(tcemu_oracle_convert(&source, from, &wanted, to, 1, rounding, overflow,
                                    &wanted_inexact, &test_error));
    REQUIRE(got == wanted && inexact == wanted_inexact,
            "%s %#" PRIx64 " to %s, rounding %d, overflow %d: got %#" PRIx64
            " (%zu inexact), wanted %#" PRIx64 " (%zu)",
            tcemu_format_describe(from)->name, code, tcemu_format_describe(to)->name, rounding,
            overflow, got, inexact, wanted, wanted_inexact);
}

static uint64_t bits_of(double value)
{
    return tcemu_oracle_load(&value, 0, TCEMU_F64);
}

/* From IEEE 754, OCP's 8-bit and microscaling specifications, and Noune et al. (arXiv 2206.02915)
 * for the FNUZ pair. The oracle reads the same descriptions as the core, so these anchor both. */
static const struct {
    tcemu_format format;
    uint64_t one, largest_code;
    double largest, smallest;
} landmarks[] = {
    {TCEMU_F64, 0x3FF0000000000000, 0x7FEFFFFFFFFFFFFF, 0x1.fffffffffffffp1023, 0x1p-1074},
    {TCEMU_F32, 0x3F800000, 0x7F7FFFFF, 0x1.fffffep127, 0x1p-149},
    {TCEMU_TF32, 0x3F800000, 0x7F7FE000, 0x1.ffcp127, 0x1p-136},
    {TCEMU_BF16, 0x3F80, 0x7F7F, 0x1.fep127, 0x1p-133},
    {TCEMU_F16, 0x3C00, 0x7BFF, 65504, 0x1p-24},
    {TCEMU_E4M3, 0x38, 0x7E, 448, 0x1p-9},
    {TCEMU_E5M2, 0x3C, 0x7B, 57344, 0x1p-16},
    {TCEMU_E4M3FNUZ, 0x40, 0x7F, 240, 0x1p-10},
    {TCEMU_E5M2FNUZ, 0x40, 0x7F, 57344, 0x1p-17},
    {TCEMU_E2M3, 0x08, 0x1F, 7.5, 0.125},
    {TCEMU_E3M2, 0x0C, 0x1F, 28, 0.0625},
    {TCEMU_E2M1, 0x2, 0x7, 6, 0.5},
    {TCEMU_UE8M0, 0x7F, 0xFE, 0x1p127, 0x1p-127},
    {TCEMU_UE4M3, 0x38, 0x7E, 448, 0x1p-9},
    {TCEMU_S32, 1, 0x7FFFFFFF, 2147483647, 1},
    {TCEMU_S8, 1, 0x7F, 127, 1},
    {TCEMU_U8, 1, 0xFF, 255, 1},
    {TCEMU_S4, 1, 0x7, 7, 1},
    {TCEMU_U4, 1, 0xF, 15, 1},
};

static uint64_t converted(double value, tcemu_format to, tcemu_rounding rounding,
                          tcemu_overflow overflow)
{
    uint64_t code = 0;
    REQUIRE_OK(
        tcemu_convert(&value, TCEMU_F64, &code, to, 1, rounding, overflow, NULL, &test_error));
    return tcemu_oracle_load(&code, 0, to);
}

TEST_ROWS(formats_have_their_published_ranges, TCEMU_COUNT(landmarks))
{
    tcemu_format format = landmarks[row].format;
    uint64_t largest = converted(INFINITY, format, TCEMU_UP, TCEMU_OVERFLOW_SATURATE);
    uint64_t smallest = converted(0x1p-1074, format, TCEMU_UP, TCEMU_OVERFLOW_IEEE);
    ck_assert_uint_eq(tcemu_code_from_double(format, 1), landmarks[row].one);
    ck_assert_uint_eq(largest, landmarks[row].largest_code);
    ck_assert(tcemu_code_to_double(format, largest) == landmarks[row].largest);
    ck_assert(tcemu_code_to_double(format, smallest) == landmarks[row].smallest);
}

/* What ml_dtypes and PTX's cvt.satfinite give. */
TEST(fp8_overflows_or_saturates)
{
    ck_assert_uint_eq(converted(464, TCEMU_E4M3, TCEMU_NEAREST_EVEN, TCEMU_OVERFLOW_IEEE), 0x7E);
    ck_assert_uint_eq(converted(465, TCEMU_E4M3, TCEMU_NEAREST_EVEN, TCEMU_OVERFLOW_IEEE), 0x7F);
    ck_assert_uint_eq(converted(465, TCEMU_E4M3, TCEMU_NEAREST_EVEN, TCEMU_OVERFLOW_SATURATE),
                      0x7E);
    ck_assert_uint_eq(converted(61440, TCEMU_E5M2, TCEMU_NEAREST_EVEN, TCEMU_OVERFLOW_IEEE), 0x7C);
    ck_assert_uint_eq(converted(61440, TCEMU_E5M2, TCEMU_NEAREST_EVEN, TCEMU_OVERFLOW_SATURATE),
                      0x7B);
}

TEST_ROWS(every_narrow_code_has_mpfrs_value, FORMATS)
{
    tcemu_format format = format_at(row);
    ORACLE_TERM(wanted);
    for (uint64_t code = 0; stored_bits(format) <= 16 && code >> stored_bits(format) == 0; code++) {
        double got = tcemu_code_to_double(format, code);
        tcemu_oracle_decode(wanted, format, code);
        REQUIRE(mpfr_nan_p(wanted) ? isnan(got)
                                   : bits_of(got) == bits_of(mpfr_get_d(wanted, MPFR_RNDN)),
                "code %#" PRIx64 " gave %a", code, got);
    }
}

/* Bytes go through every mode. Wider codes take the modes in turn. */
TEST_ROWS(every_narrow_code_converts_to_every_format, FORMATS)
{
    tcemu_format from = format_at(row);
    int bits = stored_bits(from);
    for (int target = 0; target < FORMATS; target++) {
        for (unsigned i = 0; bits == 8 && i < 256 * MODES; i++)
            compare(i / MODES, from, format_at(target), i);
        for (unsigned i = 0; bits == 16 && i < 65536; i++)
            compare(i, from, format_at(target), i + (unsigned)target);
    }
}

static void compare_around(double value, tcemu_format to, unsigned first_mode, unsigned modes)
{
    /* Exact in f32 too, except beyond bf16's and ue8m0's ends. */
    tcemu_format from = first_mode % 2 ? TCEMU_F32 : TCEMU_F64;
    uint64_t code = tcemu_code_from_double(from, value);
    for (uint64_t neighbour = code - 1; neighbour != code + 2; neighbour++) {
        for (unsigned mode = 0; mode < modes; mode++)
            compare(neighbour, from, to, first_mode + mode);
    }
}

/* Results change only at the format's values and half way between them. */
TEST_ROWS(every_boundary_of_a_narrow_format_rounds_as_in_mpfr, FORMATS)
{
    tcemu_format to = format_at(row);
    int bits = stored_bits(to);
    double step = 0;
    for (uint64_t code = 0; bits <= 16 && code >> bits == 0; code++) {
        double value = tcemu_code_to_double(to, code);
        double next_step = tcemu_code_to_double(to, code + 1) - value;
        bool at_an_end = !isfinite(next_step) || next_step * step < 0;
        if (!at_an_end)
            step = next_step;
        bool thorough = bits == 8 || (at_an_end && isfinite(value));
        for (unsigned source = 0; source <= thorough; source++) {
            for (int halves = 0; halves <= 1 + thorough; halves++)
                compare_around(value + step / 2 * halves, to, (unsigned)code + source,
                               thorough ? MODES
                               : halves ? ROUNDINGS
                                        : 1);
        }
    }
}

/* Long runs of zeros and ones, which make ties and carries. */
static uint64_t runs(uint64_t *random)
{
    uint64_t bits = tcemu_random_bits(random);
    for (int i = random_between(random, 0, 2); i > 0; i--) {
        uint64_t run = UINT64_MAX >> random_between(random, 0, 63);
        run &= UINT64_MAX << random_between(random, 0, 1) * random_between(random, 0, 40);
        bits = random_between(random, 0, 1) ? bits | run : bits & ~run;
    }
    return bits;
}

static double double_near_f32s_range(uint64_t *random)
{
    int reach = random_between(random, 0, 1) ? 160 : 34;
    double value = ldexp(1 + (double)(runs(random) & 0xFFFFFFFFFFFFF) * 0x1p-52,
                         random_between(random, -reach, reach));
    return random_between(random, 0, 1) ? -value : value;
}

TEST_ROWS(wide_codes_convert_as_in_mpfr, FORMATS)
{
    static const tcemu_format wide[] = {TCEMU_F64, TCEMU_F32, TCEMU_TF32, TCEMU_S32};
    uint64_t random = (uint64_t)row;
    for (unsigned i = 0; i < 20000; i++) {
        compare(runs(&random), wide[i % TCEMU_COUNT(wide)], format_at(row), i);
        compare(bits_of(double_near_f32s_range(&random)), TCEMU_F64, format_at(row), i);
    }
}

static const tcemu_format ieee_formats[] = {TCEMU_F32, TCEMU_TF32, TCEMU_BF16, TCEMU_F16,
                                            TCEMU_E5M2};

/* MPFR's own recipe for an IEEE format, with nothing of the oracle's in between. */
TEST_ROWS(ieee_formats_round_as_mpfr_subnormalize_does, TCEMU_COUNT(ieee_formats))
{
    static const tcemu_rounding ours[] = {TCEMU_NEAREST_EVEN, TCEMU_TOWARD_ZERO, TCEMU_UP,
                                          TCEMU_DOWN};
    static const mpfr_rnd_t theirs[] = {MPFR_RNDN, MPFR_RNDZ, MPFR_RNDU, MPFR_RNDD};
    tcemu_format format = ieee_formats[row];
    const tcemu_format_info *info = tcemu_format_describe(format);
    mpfr_exp_t emin = mpfr_get_emin(), emax = mpfr_get_emax();
    mpfr_set_emin(2 - info->bias - info->fraction_bits);
    mpfr_set_emax(info->bias + 1);
    mpfr_t wanted;
    mpfr_init2(wanted, info->fraction_bits + 1);
    uint64_t random = 1;
    for (int i = 0; i < 100000; i++) {
        double value = double_near_f32s_range(&random);
        mpfr_subnormalize(wanted, mpfr_set_d(wanted, value, theirs[i % 4]), theirs[i % 4]);
        double got = tcemu_code_to_double(
            format, converted(value, format, ours[i % 4], TCEMU_OVERFLOW_IEEE));
        REQUIRE(bits_of(got) == bits_of(mpfr_get_d(wanted, MPFR_RNDN)), "%a, rounding %d, gave %a",
                value, ours[i % 4], got);
    }
    mpfr_clear(wanted);
    mpfr_set_emin(emin);
    mpfr_set_emax(emax);
}

static tcemu_status convert(const void *source, tcemu_format from, void *destination,
                            tcemu_format to, size_t count, size_t *inexact)
{
    return tcemu_convert(source, from, destination, to, count, TCEMU_NEAREST_EVEN,
                         TCEMU_OVERFLOW_IEEE, inexact, &test_error);
}

TEST(arrays_convert_in_place_and_unaligned)
{
    const float values[] = {1024.5F, 1025.5F, 1, -0.0F};
    const float rounded[] = {1024, 1026, 1, -0.0F};
    unsigned char bytes[1 + sizeof values];
    size_t inexact = 0;
    memcpy(bytes + 1, values, sizeof values);
    REQUIRE_OK(convert(bytes + 1, TCEMU_F32, bytes + 1, TCEMU_TF32, 4, &inexact));
    ck_assert(memcmp(bytes + 1, (const unsigned char *)rounded, sizeof rounded) == 0);
    ck_assert_uint_eq(inexact, 2);
}

TEST(bad_conversions_are_refused)
{
    float data[4] = {0};
    REQUIRE_OK(convert(NULL, TCEMU_F32, NULL, TCEMU_F16, 0, NULL));
    REQUIRE_FAILS(convert(NULL, TCEMU_F32, data, TCEMU_F16, 1, NULL), TCEMU_INVALID, "NULL");
    REQUIRE_FAILS(convert(data, TCEMU_F16, data, TCEMU_F32, 4, NULL), TCEMU_INVALID, "overlap");
    REQUIRE_FAILS(convert(data, TCEMU_F32, data + 1, TCEMU_F32, 2, NULL), TCEMU_INVALID, "overlap");
    REQUIRE_FAILS(convert(data, TCEMU_NO_FORMAT, data, TCEMU_F32, 1, NULL), TCEMU_INVALID,
                  "format");
    REQUIRE_FAILS(tcemu_convert(data, TCEMU_F32, data, TCEMU_F32, 1, (tcemu_rounding)7,
                                TCEMU_OVERFLOW_IEEE, NULL, &test_error),
                  TCEMU_INVALID, "rounding");
    ck_assert(isnan(tcemu_code_to_double(TCEMU_NO_FORMAT, 0)));
}
