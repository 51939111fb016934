/* The engine and the kernels against the oracle, on hard inputs. */
#include "format/formats.h"
#include "record/draw.h"
#include "support/problem.h"

#include <tcemu/oracle.h>

enum {
    PARTS = 4
};

/* With one column, B is as contiguous as A's rows. */
static void compare_dots(const problem *p)
{
    size_t k = p->args.k;
    tcemu_gemm_args args = p->args;
    for (size_t i = 0; i < args.m; i++) {
        const char *a = (char *)p->a + i * k * tcemu_format_bytes(args.a.format);
        const char *c = args.c.data ? (char *)p->c + i * tcemu_format_bytes(args.c.format) : NULL;
        size_t at = i * tcemu_format_bytes(args.d.format);
        REQUIRE_OK(tcemu_dot(p->unit, k, a, p->b, c, (char *)p->d + at, &test_error));
        REQUIRE_OK(tcemu_oracle_dot(p->unit, k, a, p->b, c, (char *)p->wanted + at, &test_error));
    }
    problem_compare(p, "tcemu_dot");
}

static void compare(const tcemu_unit *unit, size_t k, uint64_t number, const char *name)
{
    bool one_column = number / CASE_KINDS % 4 == 3;
    problem p = problem_create(unit, 2, one_column ? 1 : 4, k, number);
    if (number % 13 == 0)
        p.args.c.data = NULL;
    if (one_column && !p.scale_a)
        compare_dots(&p);
    tcemu_gemm_args reference = problem_reference_args(&p);
    REQUIRE(tcemu_oracle_gemm(unit, &reference, &test_error) == TCEMU_OK, "%s: %s", name,
            test_error.message);
    for (size_t i = 0; (p.args.kernel = tcemu_kernel_name(i)); i++) {
        tcemu_phrase what = tcemu_phrase_of("%s, %s kernel", name, p.args.kernel);
        memset(p.d, 0xA5, p.args.m * p.args.n * tcemu_format_bytes(p.args.d.format));
        REQUIRE(tcemu_gemm(unit, &p.args, &test_error) == TCEMU_OK, "%s: %s", what.text,
                test_error.message);
        problem_compare(&p, what.text);
    }
    problem_free(&p);
}

/* Mostly within one step, where a difference cannot be rounded away by the next. */
static size_t draw_depth(uint64_t *random, const tcemu_unit *unit)
{
    int step = unit_number(unit, "block_size") * unit_number(unit, "blocks_per_step");
    step = step ? step : 24;
    switch (random_between(random, 0, 3)) {
    case 0:
        return (size_t)random_between(random, 0, step);
    case 1:
        return (size_t)random_between(random, step, step < 32 ? 3 * step + 4 : step + 9);
    default:
        return (size_t)step;
    }
}

TEST_ROWS(random_units_agree_with_the_oracle, PARTS)
{
    uint64_t random = (uint64_t)row;
    for (int i = 0; i < 250 * test_rounds(); i++) {
        tcemu_unit *unit = random_unit(&random);
        uint64_t first = tcemu_random_bits(&random) >> 40;
        for (uint64_t number = first; number < first + CASE_KINDS; number++)
            compare(unit, draw_depth(&random, unit), number, "a random unit");
        tcemu_unit_free(unit);
    }
}

TEST_ROWS(every_table_entry_agrees_with_the_oracle, PARTS)
{
    uint64_t random = (uint64_t)row;
    const tcemu_model *model = NULL;
    const tcemu_instruction *entry = NULL;
    for (size_t i = (size_t)row; (entry = instruction_at(i, &model)); i += PARTS) {
        tcemu_phrase name = tcemu_phrase_of("%s %s", model->name, entry->name);
        uint64_t first = tcemu_random_bits(&random) >> 40;
        for (int j = 0; j < CASE_KINDS * test_rounds(); j++) {
            size_t k = j % 3 || entry->k == 0 ? draw_depth(&random, entry->unit) : (size_t)entry->k;
            compare(entry->unit, k, first + (uint64_t)j, name.text);
        }
    }
}
