/* AMD's units on inputs whose results the cited sources report or state a rule for. */
#include "format/formats.h"
#include "support/units.h"

#include <math.h>

enum {
    TERMS = 4
};

typedef struct example {
    const char *gpu, *instruction;
    double a[TERMS], b[TERMS], c, d;
} example;

/* clang-format off */
#define XIE_INPUT {-0x1p13, -0.5, -0.25, -0.125}, {0x1p10, 1, 1, 1}, 0x1p23

static const example examples[] = {
    /* Xie et al., arXiv 2511.10909: one input, whose exact answer is -0.875. */
    {"MI100", "v_mfma_f32_32x32x8f16", XIE_INPUT, -0.875},
    {"MI250X", "v_mfma_f32_32x32x8f16", XIE_INPUT, 0},
    {"MI250X", "v_mfma_f32_32x32x4bf16", XIE_INPUT, -0.375},
    {"MI250X", "v_mfma_f32_32x32x8bf16_1k", XIE_INPUT, 0},
    {"MI300X", "v_mfma_f32_32x32x8_f16", XIE_INPUT, -0.5},
    {"MI300X", "v_mfma_f32_32x32x16_bf8_bf8", XIE_INPUT, -1},
    /* The same paper's rules: only CDNA2 flushes, and CDNA3's products overflow. */
    {"gfx908", "mfma.f32_32x32x8f16", {0x1p-15}, {4}, 0, 0x1p-13},
    {"gfx90a", "mfma.f32_32x32x8f16", {0x1p-15}, {4}, 0, 0},
    {"gfx942", "mfma.f32_32x32x8_f16", {0x1p-15}, {4}, 0, 0x1p-13},
    {"gfx908", "mfma.f32_32x32x4bf16", {0x1p64, -0x1p63}, {0x1p64, 0x1p64}, 0, 0x1p127},
    {"gfx942", "mfma.f32_32x32x8_bf16", {0x1p64, -0x1p63}, {0x1p64, 0x1p64}, 0, INFINITY},
    /* The rules of AMD's rocjitsu. RDNA3 loses a unit on a product that opposes c. */
    {"W7900", "v_wmma_f32_16x16x16_f16", {2}, {-1}, 2, -0x1p-23},
    {"R9700", "v_wmma_f32_16x16x16_f16", {2}, {-1}, 2, 0},
    {"gfx1100", "wmma.f32_16x16x16_bf16", {0x1p-127}, {0x1p10}, 0, 0},
    {"gfx1201", "wmma.f32_16x16x16_bf16", {0x1p-127}, {0x1p10}, 0, 0x1p-117},
    {"gfx1201", "wmma.bf16_16x16x16_bf16", {0x3p-9}, {1}, 1, 1},
    {"gfx1201", "wmma.f16_16x16x16_f16", {0x3p-12}, {1}, 1, 1 + 0x1p-10},
    {"gfx1201", "wmma.i32_16x16x16_iu8.u8.s8", {255}, {-128}, INT32_MIN, 0x1p31 - 255 * 128},
};
/* clang-format on */

static uint64_t run(const example *given)
{
    const tcemu_model *model = NULL;
    const tcemu_instruction *entry = NULL;
    REQUIRE_OK(tcemu_model_find(given->gpu, &model, &test_error));
    REQUIRE_OK(tcemu_instruction_find(model, given->instruction, TCEMU_NO_FORMAT, TCEMU_NO_FORMAT,
                                      TCEMU_NO_FORMAT, &entry, &test_error));
    tcemu_format a_format = tcemu_unit_format(entry->unit, TCEMU_OPERAND_A);
    tcemu_format b_format = tcemu_unit_format(entry->unit, TCEMU_OPERAND_B);
    tcemu_format format = tcemu_unit_format(entry->unit, TCEMU_OPERAND_D);
    uint64_t a[TERMS], b[TERMS], c = 0, d = 0;
    for (int i = 0; i < TERMS; i++) {
        tcemu_store_code(a, i, a_format, tcemu_code_from_double(a_format, given->a[i]));
        tcemu_store_code(b, i, b_format, tcemu_code_from_double(b_format, given->b[i]));
    }
    tcemu_store_code(&c, 0, format, tcemu_code_from_double(format, given->c));
    REQUIRE_OK(tcemu_dot(entry->unit, TERMS, a, b, &c, &d, &test_error));
    if (!isnan(given->d))
        ck_assert_uint_eq(d, tcemu_code_from_double(format, given->d));
    return d;
}

TEST_ROWS(each_unit_gives_what_its_source_says, TCEMU_COUNT(examples))
{
    run(&examples[row]);
}

TEST(a_nan_tells_its_cause_on_rdna)
{
    static const struct {
        const char *instruction;
        uint64_t from_factor, from_invalid;
    } nans[] = {{"wmma.f32_16x16x16_f16", 0xFFC00A3D, 0xFFC00000},
                {"wmma.f16_16x16x16_f16", 0xFE3D, 0xFE00},
                {"wmma.bf16_16x16x16_bf16", 0xFFFD, 0xFFC0},
                {"wmma.f32_16x16x16_bf8_bf8", 0xFFC00A3D, 0xFFC00A3D}};
    for (size_t i = 0; i < TCEMU_COUNT(nans); i++) {
        example factor = {"rdna4", nans[i].instruction, {INFINITY, NAN}, {0, 1}, NAN, NAN};
        example invalid = {"rdna4", nans[i].instruction, {INFINITY}, {0}, NAN, NAN};
        ck_assert_uint_eq(run(&factor), nans[i].from_factor);
        ck_assert_uint_eq(run(&invalid), nans[i].from_invalid);
    }
}

TEST(stages_that_make_no_sense_are_refused)
{
    static const char *const refused[][2] = {
        {"summation=staged block_size=8 stage_size=3", "does not divide"},
        {"summation=staged round_through=e4m3", "round_through"},
        {"summation=staged a_format=e4m3 b_format=e4m3 scale_format=ue8m0 scale_block=4",
         "no block scales"}};
    for (size_t i = 0; i < TCEMU_COUNT(refused); i++) {
        tcemu_unit *unit = unit_with(NULL, refused[i][0]);
        REQUIRE_FAILS(tcemu_unit_check(unit, &test_error), TCEMU_INVALID, refused[i][1]);
        tcemu_unit_free(unit);
    }
}
