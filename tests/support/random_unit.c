/* Draws each parameter, and starts again until they fit together. */
#include "record/draw.h"
#include "support/units.h"

#include <stdio.h>

typedef struct drawing {
    uint64_t *random;
    tcemu_unit *unit;
} drawing;

static bool one_in(drawing d, int n)
{
    return random_between(d.random, 1, n) == 1;
}

static void set(drawing d, const char *name, const char *value)
{
    REQUIRE_OK(tcemu_unit_set(d.unit, name, value, &test_error));
}

static int set_between(drawing d, const char *name, int low, int high)
{
    int number = random_between(d.random, low, high);
    char text[16];
    (void)snprintf(text, sizeof text, "%d", number);
    set(d, name, text);
    return number;
}

static const char *pick(drawing d, const char *const *choices)
{
    int count = 0;
    while (choices[count])
        count++;
    return choices[random_between(d.random, 0, count - 1)];
}

#define PICK(d, ...) pick(d, (const char *const[]){__VA_ARGS__, NULL})

static const tcemu_parameter *parameter_named(const char *name)
{
    for (size_t i = 0; tcemu_unit_parameter(i); i++) {
        if (strcmp(tcemu_unit_parameter(i)->name, name) == 0)
            return tcemu_unit_parameter(i);
    }
    test_fail(__FILE__, __LINE__, "no parameter is named %s", name);
}

static void set_any(drawing d, const char *name)
{
    const tcemu_parameter *parameter = parameter_named(name);
    if (parameter->choices)
        set(d, name, pick(d, parameter->choices));
    else
        set_between(d, name, parameter->minimum, parameter->maximum);
}

/* Leaves the default, or the real units' kind of value, most of the time. */
static void sometimes_set_any(drawing d, int one_time_in, const char *name)
{
    if (one_in(d, one_time_in))
        set_any(d, name);
}

static const char *pick_input(drawing d, bool narrow)
{
    if (narrow)
        return PICK(d, "e4m3", "e4m3", "e5m2", "e4m3fnuz", "e5m2fnuz", "e2m3", "e3m2", "e2m1");
    return PICK(d, "f16", "f16", "f16", "bf16", "bf16", "tf32", "f32", "f64");
}

static const char *pick_accumulator(drawing d)
{
    return PICK(d, "f32", "f32", "f32", "f32", "f16", "f16", "bf16", "f64");
}

static void draw_float_formats(drawing d)
{
    bool narrow = one_in(d, 2);
    const char *a = pick_input(d, narrow);
    set(d, "a_format", a);
    set(d, "b_format", one_in(d, 4) ? pick_input(d, narrow != one_in(d, 4)) : a);
    set(d, "accumulator", pick_accumulator(d));
    if (one_in(d, 8))
        set(d, "c_format", pick_accumulator(d));
    if (one_in(d, 8))
        set(d, "d_format", pick_accumulator(d));
    if (one_in(d, 8))
        set(d, "widen_to", PICK(d, "f16", "bf16", "f32"));
    set_any(d, "widen_c");
    if (narrow && one_in(d, 3)) {
        set(d, "scale_format", PICK(d, "ue8m0", "ue4m3"));
        set(d, "scale_block", PICK(d, "32", "16", "8", "4", "3"));
        set(d, "group_size", PICK(d, "none", "none", "none", "16", "4", "2", "1"));
    }
}

static void draw_integer_formats(drawing d)
{
    set(d, "a_format", PICK(d, "s8", "u8", "s4", "u4"));
    set(d, "b_format", PICK(d, "s8", "u8", "s4", "u4"));
    set(d, "accumulator", "s32");
    if (one_in(d, 5)) {
        set(d, "a_format", "b1");
        set(d, "b_format", "b1");
        set_any(d, "product");
    }
}

static void draw_grouping(drawing d)
{
    set(d, "block_size", PICK(d, "1", "2", "4", "4", "8", "8", "16", "16", "32", "64", "all"));
    if (one_in(d, 6))
        set_between(d, "block_size", 1, one_in(d, 8) ? 256 : 20);
    if (one_in(d, 4)) {
        set_between(d, "blocks_per_step", 2, 4);
        set(d, "interleave", PICK(d, "none", "1", "2", "4"));
    }
    sometimes_set_any(d, 3, "c_join");
    sometimes_set_any(d, 5, "sparsity");
}

static void draw_alignment(drawing d)
{
    set_between(d, "fraction_bits", 10, 28);
    sometimes_set_any(d, 4, "fraction_bits");
    sometimes_set_any(d, 2, "term_rounding");
    sometimes_set_any(d, 2, "normalize_products");
    if (one_in(d, 2)) {
        int floor = one_in(d, 2) ? -132 : -20;
        set_between(d, "exponent_floor", floor - 8, floor + 8);
    }
    sometimes_set_any(d, 24, "exponent_floor");
    if (one_in(d, 5))
        set_between(d, "carry_bits", 0, 6);
    sometimes_set_any(d, 24, "carry_bits");
    set_any(d, "carry_overflow");
}

static void draw_result(drawing d)
{
    sometimes_set_any(d, 2, "rounding");
    if (one_in(d, 5))
        set_between(d, "result_bits", 1, 24);
    sometimes_set_any(d, 2, "overflow");
    sometimes_set_any(d, 3, "flush_inputs");
    sometimes_set_any(d, 3, "flush_outputs");
    sometimes_set_any(d, 2, "nan");
    set_any(d, "unsigned_zero");
}

static void draw_stages(drawing d)
{
    static const char *const any[] = {"stage_alternates", "stage_join", "join_rounding",
                                      "product_overflow", "flush_c",    "signed_underflow",
                                      "nan_tag",          "tag_invalid"};
    for (size_t i = 0; i < TCEMU_COUNT(any); i++)
        set_any(d, any[i]);
    set(d, "stage_size", PICK(d, "all", "all", "1", "2", "3", "4", "8"));
    set(d, "c_headroom", PICK(d, "0", "0", "2", "2", "16"));
    set(d, "c_reach", PICK(d, "unlimited", "unlimited", "1", "12", "24", "25"));
    set(d, "sum_guard_bits", PICK(d, "0", "0", "1", "8", "32"));
    set(d, "normalized_bits", PICK(d, "full", "full", "1", "12", "25", "31"));
    if (one_in(d, 4))
        set(d, "round_through", pick_accumulator(d));
}

tcemu_unit *random_unit(uint64_t *random)
{
    drawing d = {random, NULL};
    const char *summation = PICK(d, "fused", "fused", "fused", "fma", "exact", "integer",
                                 "pairwise", "staged", "staged");
    for (int attempt = 0; attempt < 10000; attempt++) {
        d.unit = unit_with(NULL, "");
        set(d, "summation", summation);
        if (strcmp(summation, "integer") == 0)
            draw_integer_formats(d);
        else
            draw_float_formats(d);
        draw_grouping(d);
        draw_alignment(d);
        draw_result(d);
        draw_stages(d);
        if (tcemu_unit_check(d.unit, &test_error) == TCEMU_OK)
            return d.unit;
        tcemu_unit_free(d.unit);
    }
    test_fail(__FILE__, __LINE__, "drew no valid %s unit: %s", summation, test_error.message);
}
