/* The vector kernels' own conversions against the scalar ones: every stored format, in every
 * layout, to every input format, and every output format. */
#include "base/random.h"
#include "format/formats.h"
#include "support/units.h"

#include <stdio.h>

enum {
    COUNT = 777
};

static const char *const inputs[] = {"f32",      "tf32",     "bf16", "f16",  "e4m3", "e5m2",
                                     "e4m3fnuz", "e5m2fnuz", "e2m3", "e3m2", "e2m1"};
static const char *const plans[][2] = {
    {"tf32_rounding", "toward-zero"},  {"tf32_rounding", "nearest-even"},
    {"tf32_rounding", "nearest-away"}, {"input_rounding", "up"},
    {"input_rounding", "toward-zero"}, {"input_overflow", "saturate"}};

/* Any code, or one of `near`'s values, perhaps moved to a tie or just off it. */
static uint64_t draw_code(tcemu_format format, tcemu_format near, uint64_t *random)
{
    uint64_t bits = tcemu_random_bits(random);
    if (bits % 4 == 0)
        return tcemu_random_bits(random);
    double low = tcemu_code_to_double(near, bits >> 8);
    double high =
        tcemu_code_to_double(near, (bits >> 8) + (UINT64_C(1) << tcemu_formats[near].ignored_bits));
    uint64_t code = tcemu_code_from_double(format, bits % 4 == 1 ? low : low / 2 + high / 2);
    return bits % 4 == 3 ? code + (bits & 4) / 2 - 1 : code;
}

static void compare_kernels(const tcemu_unit *unit, tcemu_gemm_args args, const char *what)
{
    static uint64_t wanted[COUNT];
    static uint64_t got[COUNT];
    args.kernel = "scalar";
    args.d.data = wanted;
    REQUIRE_OK(tcemu_gemm(unit, &args, &test_error));
    args.d.data = got;
    for (size_t i = 0; strcmp(args.kernel = tcemu_kernel_name(i), "scalar") != 0; i++) {
        REQUIRE_OK(tcemu_gemm(unit, &args, &test_error));
        for (ptrdiff_t j = 0; j < COUNT; j++)
            REQUIRE(
                tcemu_load_code(got, j, args.d.format) == tcemu_load_code(wanted, j, args.d.format),
                "%s, %s kernel, to %s: element %td is %" PRIx64 ", not %" PRIx64, what, args.kernel,
                tcemu_format_names[args.d.format], j, tcemu_load_code(got, j, args.d.format),
                tcemu_load_code(wanted, j, args.d.format));
    }
}

/* D = 1 x B, or A x 1, so that D shows each element as the unit read it. */
static tcemu_gemm_args times_one(const tcemu_matrix *stored, bool as_a, tcemu_format output)
{
    static const float one = 1;
    tcemu_gemm_args args;
    tcemu_gemm_args_init(&args, sizeof args);
    args.m = as_a ? COUNT : 1;
    args.n = as_a ? 1 : COUNT;
    args.k = 1;
    args.a = args.b = (tcemu_matrix){&one, TCEMU_F32, 0, 0, 0};
    *(as_a ? &args.a : &args.b) = *stored;
    args.d = (tcemu_output){NULL, output, 1, 1, 0};
    return args;
}

TEST_ROWS(inputs_are_rounded_alike, TCEMU_COUNT(inputs))
{
    static uint64_t codes[2 * COUNT + 1];
    char text[128];
    uint64_t random = (uint64_t)row;
    snprintf(text, sizeof text,
             "summation=fma block_size=1 rounding=nearest-even a_format=%s b_format=%s",
             inputs[row], inputs[row]);
    tcemu_unit *unit = unit_with(NULL, text);
    for (tcemu_format from = TCEMU_F64; tcemu_format_describe(from); from++) {
        for (size_t i = 0; i < 2 * TCEMU_COUNT(plans); i++) {
            const char *const *setting = plans[i / 2];
            char *unaligned = (char *)codes + 1;
            for (ptrdiff_t j = 0; j < (ptrdiff_t)2 * COUNT; j++)
                tcemu_store_code(
                    unaligned, j, from,
                    draw_code(from, tcemu_unit_format(unit, TCEMU_OPERAND_A), &random));
            tcemu_plan *plan = NULL;
            REQUIRE_OK(tcemu_plan_create(NULL, &plan, &test_error));
            REQUIRE_OK(tcemu_plan_set(plan, setting[0], setting[1], &test_error));
            ptrdiff_t stride = 1 + (ptrdiff_t)(i % 2);
            tcemu_gemm_args args = times_one(&(tcemu_matrix){unaligned, from, stride, stride, 0},
                                             i % 3 == 0, TCEMU_F32);
            args.plan = plan;
            snprintf(text, sizeof text, "%s as %s with %s=%s", tcemu_format_names[from],
                     inputs[row], setting[0], setting[1]);
            compare_kernels(unit, args, text);
            tcemu_plan_free(plan);
        }
    }
    tcemu_unit_free(unit);
}

TEST(outputs_are_rounded_alike)
{
    static uint32_t codes[COUNT];
    const tcemu_unit *unit = instruction_of("fma", TCEMU_F32, TCEMU_F32)->unit;
    uint64_t random = 1;
    for (tcemu_format to = TCEMU_F64; tcemu_format_describe(to); to++) {
        for (int round = 0; round < 8; round++) {
            for (size_t j = 0; j < COUNT; j++)
                codes[j] = (uint32_t)draw_code(TCEMU_F32, to, &random);
            compare_kernels(
                unit, times_one(&(tcemu_matrix){codes, TCEMU_F32, 1, 1, 0}, round % 2, to), "f32");
        }
    }
}
