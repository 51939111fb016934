/* A unit's parameters: their ranges, and which fit together. */
#include "format/formats.h"
#include "support/units.h"

#include <stdio.h>

static void expect_value(const tcemu_unit *unit, const char *name, const char *wanted)
{
    char value[TCEMU_VALUE_SIZE];
    REQUIRE_OK(tcemu_unit_get(unit, name, value, &test_error));
    REQUIRE(strcmp(value, wanted) == 0, "%s is %s, not %s", name, value, wanted);
}

static void expect_accepted(tcemu_unit *unit, const char *name, const char *value)
{
    REQUIRE_OK(tcemu_unit_set(unit, name, value, &test_error));
    expect_value(unit, name, value);
}

static void expect_refused(tcemu_unit *unit, const char *name, const char *value)
{
    char before[TCEMU_VALUE_SIZE];
    REQUIRE_OK(tcemu_unit_get(unit, name, before, &test_error));
    REQUIRE_FAILS(tcemu_unit_set(unit, name, value, &test_error), TCEMU_INVALID, name);
    expect_value(unit, name, before);
}

static void expect_range(tcemu_unit *unit, const tcemu_parameter *parameter)
{
    const long low = parameter->minimum, high = parameter->maximum;
    const long numbers[] = {low - 1, low, (low + high) / 2, high, high + 1};
    for (size_t i = 0; i < TCEMU_COUNT(numbers); i++) {
        long number = numbers[i];
        char text[32];
        (void)snprintf(text, sizeof text, "%ld", number);
        bool inside = number >= low && number <= high;
        (inside ? expect_accepted : expect_refused)(unit, parameter->name, text);
    }
}

TEST(each_parameter_takes_what_it_lists_and_nothing_else)
{
    /* 2^32 + 4 would be a valid 4 if it wrapped. */
    static const char *const nonsense[] = {
        "", " ", "4x", "4.0", "1e1", "0x4", "4294967300", "4 4", "%s", "99999999999999999999"};
    tcemu_unit *unit = unit_with(NULL, "");
    size_t count = 0;
    for (const tcemu_parameter *parameter; (parameter = tcemu_unit_parameter(count)); count++) {
        ck_assert(parameter->help[0]);
        for (const char *const *choice = parameter->choices; choice && *choice; choice++)
            expect_accepted(unit, parameter->name, *choice);
        if (!parameter->choices)
            expect_range(unit, parameter);
        if (parameter->word)
            expect_accepted(unit, parameter->name, parameter->word);
        for (size_t i = 0; i < TCEMU_COUNT(nonsense); i++)
            expect_refused(unit, parameter->name, nonsense[i]);
    }
    ck_assert_uint_gt(count, 20);
    tcemu_unit_free(unit);
}

/* Units of which one takes each format that any does. Only a staged one reads round_through. */
static const char *const hosts[] = {
    "summation=staged a_format=e2m1 b_format=e2m1 accumulator=f64",
    "summation=integer a_format=s8 b_format=s8 accumulator=s32",
    "a_format=e2m3 b_format=e2m3 scale_format=ue8m0 scale_block=32"};

static bool is_accepted(const char *name, const char *format)
{
    bool accepted = false;
    size_t count = strcmp(name, "round_through") == 0 ? 1 : TCEMU_COUNT(hosts);
    for (size_t i = 0; i < count; i++) {
        tcemu_unit *unit = unit_with(NULL, hosts[i]);
        REQUIRE_OK(tcemu_unit_set(unit, name, format, &test_error));
        if (strcmp(name, "widen_to") == 0 && strcmp(format, "none") != 0) {
            expect_accepted(unit, "a_format", format);
            expect_accepted(unit, "b_format", format);
        }
        accepted = accepted || tcemu_unit_check(unit, NULL) == TCEMU_OK;
        tcemu_unit_free(unit);
    }
    return accepted;
}

static bool offers(const tcemu_parameter *parameter, const char *value)
{
    const char *const *choice = parameter->choices;
    while (choice && *choice && strcmp(*choice, value) != 0)
        choice++;
    return choice && *choice;
}

TEST(a_parameter_offers_just_the_formats_that_some_unit_takes)
{
    size_t checked = 0;
    const tcemu_parameter *each = NULL;
    for (size_t i = 0; (each = tcemu_unit_parameter(i)); i++) {
        if (!offers(each, "f16") && !offers(each, "ue8m0"))
            continue;
        checked++;
        for (const char *const *format = tcemu_format_names; *format; format++)
            REQUIRE(offers(each, *format) == is_accepted(each->name, *format), "%s=%s", each->name,
                    *format);
    }
    ck_assert_uint_eq(checked, 8);
}

TEST(refusals_name_the_valid_choices)
{
    tcemu_unit *unit = unit_with(NULL, "");
    char value[TCEMU_VALUE_SIZE];
    REQUIRE_FAILS(tcemu_unit_set(unit, "blok", "4", &test_error), TCEMU_INVALID, "block_size");
    REQUIRE_FAILS(tcemu_unit_get(unit, "blok", value, &test_error), TCEMU_INVALID, "block_size");
    REQUIRE_FAILS(tcemu_unit_set(unit, "block_size", "0", &test_error), TCEMU_INVALID, "1 to 256");
    REQUIRE_FAILS(tcemu_unit_set(unit, "rounding", "odd", &test_error), TCEMU_INVALID,
                  "toward-zero");
    REQUIRE_FAILS(tcemu_unit_set(unit, NULL, "4", &test_error), TCEMU_INVALID, "NULL");
    REQUIRE_FAILS(tcemu_unit_set(unit, "nan", NULL, &test_error), TCEMU_INVALID, "NULL");
    REQUIRE_FAILS(tcemu_unit_set(NULL, "nan", "quiet", &test_error), TCEMU_INVALID, "NULL");
    tcemu_unit_free(unit);
    tcemu_unit_free(NULL);
}

TEST(names_and_values_take_any_case_and_either_dash)
{
    tcemu_unit *unit = unit_with(NULL, "Term-Rounding=NEAREST_even");
    expect_value(unit, "term_rounding", "nearest-even");
    tcemu_unit_free(unit);
}

TEST(a_copy_changes_alone)
{
    const tcemu_unit *hopper = instruction_of("h100", TCEMU_F16, TCEMU_F32)->unit;
    tcemu_unit *copy = unit_with(hopper, "fraction_bits=13");
    expect_value(copy, "block_size", "16");
    expect_value(copy, "fraction_bits", "13");
    expect_value(hopper, "fraction_bits", "25");
    tcemu_unit_free(copy);
}

static const struct {
    const char *settings, *words;
} misfits[] = {
    {"a_format=none", "a_format"},
    {"a_format=s8", "summation=integer"},
    {"b_format=ue8m0", "scales"},
    {"summation=integer", "integer inputs"},
    {"accumulator=e4m3", "accumulator"},
    {"accumulator=f16 c_format=f32", "c_format"},
    {"a_format=bf16 widen_to=f16", "widen_to"},
    {"block_size=all", "summation=exact"},
    {"block_size=6 interleave=4", "does not divide"},
    {"scale_block=32", "scale_format"},
    {"a_format=e4m3 b_format=e4m3 scale_format=ue8m0", "scale_block"},
    {"a_format=e4m3 b_format=e4m3 scale_format=f32 scale_block=32", "scale_format"},
    {"scale_format=ue8m0 scale_block=32", "8 bits"},
    {"a_format=e2m1 b_format=e2m1 scale_format=ue4m3 scale_block=16 group_size=3", "group_size"},
};

TEST_ROWS(parameters_that_do_not_fit_are_refused_before_computing, TCEMU_COUNT(misfits))
{
    tcemu_unit *unit = unit_with(NULL, misfits[row].settings);
    uint64_t zero = 0, d = 7;
    REQUIRE_FAILS(tcemu_unit_check(unit, &test_error), TCEMU_INVALID, misfits[row].words);
    REQUIRE_FAILS(tcemu_dot(unit, 1, &zero, &zero, NULL, &d, &test_error), TCEMU_INVALID,
                  misfits[row].words);
    ck_assert_uint_eq(d, 7);
    tcemu_unit_free(unit);
}
