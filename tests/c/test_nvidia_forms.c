/* NVIDIA's tables against the recorder's list of instructions, each of which validate/compile-all
 * has ptxas accept; and the vector paths of the forms that no GEMM uses by default. */
#include "record/emulate.h"
#include "support/problem.h"

#include <fnmatch.h>
#include <stdio.h>

static const int capabilities[] = {70, 72, 75, 80, 86, 87, 89, 90, 100, 103, 110, 120, 121};

static const tcemu_model *model_of(int sm)
{
    char target[16];
    const tcemu_model *model = NULL;
    snprintf(target, sizeof target, "sm_%d", sm);
    REQUIRE_OK(tcemu_model_find(target, &model, &test_error));
    return model;
}

static size_t count_entries(const tcemu_model *model, const char *pattern)
{
    size_t count = 0;
    const tcemu_instruction *entry = NULL;
    for (size_t i = 0; (entry = tcemu_model_instruction(model, i)); i++)
        count += fnmatch(pattern, entry->name, 0) == 0;
    return count;
}

static bool agree(const tcemu_instruction *entry, const struct card_instruction *it)
{
    return entry->m == it->m && entry->n == it->n && entry->k == it->k &&
           tcemu_unit_format(entry->unit, TCEMU_OPERAND_A) == it->a &&
           tcemu_unit_format(entry->unit, TCEMU_OPERAND_B) == it->b &&
           tcemu_unit_format(entry->unit, TCEMU_OPERAND_C) == it->c &&
           tcemu_unit_format(entry->unit, TCEMU_OPERAND_D) == it->d &&
           tcemu_unit_format(entry->unit, TCEMU_OPERAND_SCALE) == it->scale;
}

TEST_ROWS(a_table_has_every_dense_form_of_its_card_and_no_other, TCEMU_COUNT(capabilities))
{
    const tcemu_model *model = model_of(capabilities[row]);
    size_t count = 0;
    size_t modelled = 0;
    struct card_instruction *list = card_instructions_of(capabilities[row], &count);
    REQUIRE(list, "out of memory");
    for (const struct card_instruction *it = list; it < list + count; it++) {
        const tcemu_instruction *entry = model_entry(model, it->name);
        REQUIRE(entry ? agree(entry, it) : it->sparse_group != 0, "%s %s", model->name, it->name);
        modelled += entry != NULL;
    }
    size_t unrecordable = count_entries(model, "tcgen05*") + count_entries(model, "mma*4x*ue8m0");
    ck_assert_uint_eq(modelled + unrecordable, count_entries(model, "*"));
    free(list);
}

/* Names are unique, so counts suffice: there are five FP8, FP6 and FP4 formats. */
TEST(blackwell_has_every_kind_of_tcgen05)
{
    const tcemu_model *model = model_of(100);
    ck_assert_uint_eq(count_entries(model, "tcgen05.m128n8k16.*"), 3);
    ck_assert_uint_eq(count_entries(model, "tcgen05.m128n8k8.f32.tf32.tf32"), 1);
    ck_assert_uint_eq(count_entries(model, "tcgen05.m128n8k32.f8f6f4.f32.*"), 25);
    ck_assert_uint_eq(count_entries(model, "tcgen05.m128n8k32.f8f6f4.f16.*"), 25);
    ck_assert_uint_eq(count_entries(model, "tcgen05.m128n8k32.mxf8f6f4.*"), 25);
    ck_assert_uint_eq(count_entries(model, "tcgen05.m128n8k64.mxf4*"), 4);
}

static const struct {
    const char *instruction, *settings;
} unusual[] = {
    {"mma.m8n8k4.f16.f16.f16.f16", ""},
    {"mma.m8n8k4.f16.f16.f16.f16", "summation=fma nan=quiet"},
    {"mma.m8n8k4.f16.f16.f16.f16", "c_format=bf16 d_format=bf16"},
    {"mma.sp.m16n8k32.f16.f16.f16.f16", ""},
    {"mma.sp.m16n8k16.f32.tf32.tf32.f32", ""},
    {"mma.sp.m16n8k64.f32.e4m3.e5m2.f32", ""},
    {"wgmma.sp.m64n8k64.f32.e5m2.e4m3", ""},
    {"wgmma.sp.m64n8k64.f32.e5m2.e4m3", "a_format=e5m2fnuz b_format=e4m3fnuz"},
    {"mma.sp.m16n8k128.satfinite.s32.s4.u4.s32", ""},
};

TEST_ROWS(sparse_and_narrowing_units_are_vectorised_and_give_the_engines_bits, TCEMU_COUNT(unusual))
{
    tcemu_unit *unit =
        unit_with(model_entry(model_of(90), unusual[row].instruction)->unit, unusual[row].settings);
    for (uint64_t number = 0; number < (uint64_t)3 * CASE_KINDS; number++) {
        problem p = problem_create(unit, 3, 9, number < CASE_KINDS ? 150 : number - 13, number);
        problem_run_scalar(&p);
        for (size_t i = 0; strcmp(p.args.kernel = tcemu_kernel_name(i), "scalar") != 0; i++) {
            tcemu_gemm_report report = {.size = sizeof report};
            p.args.report = &report;
            REQUIRE_OK(tcemu_gemm(unit, &p.args, &test_error));
            problem_compare(&p, p.args.kernel);
            REQUIRE(report.scalar_tiles == 0, "%s used the scalar engine", report.kernel);
        }
        problem_free(&p);
    }
    tcemu_unit_free(unit);
}
