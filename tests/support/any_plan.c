#include "support/any_plan.h"

#include "format/formats.h"
#include "ops/gemm/arguments.h"
#include "record/draw.h"

static void draw_epilogue(tcemu_gemm_args *args, uint64_t *random)
{
    static const double factors[] = {1, 1, 1, 1, -0.3, 1e30, 1e-30, 0};
    args->alpha = factors[random_between(random, 0, 7)];
    args->beta = factors[random_between(random, 0, 7)];
    tcemu_matrix row = args->c;
    row.row_stride = 0;
    if (random_between(random, 0, 2) == 0)
        args->bias = row;
    if (!args->scale_a.data && args->c.data && random_between(random, 0, 3) == 0) {
        args->scale_a = (tcemu_matrix){args->c.data, args->c.format, args->c.row_stride, 0, 0};
        args->scale_b = row;
        args->scale_depth = 16 * (size_t)random_between(random, 0, 1);
    }
    tcemu_format format = (tcemu_format)random_between(random, TCEMU_F64, TCEMU_B1);
    if (random_between(random, 0, 1))
        format = TCEMU_F16;
    if (tcemu_format_bytes(format) <= tcemu_format_bytes(args->d.format))
        args->d.format = format;
}

tcemu_plan *problem_draw_plan(problem *p, uint64_t *random)
{
    static const char *const words[] = {"start=zero",
                                        "splits=2",
                                        "splits=3,split_grain=8",
                                        "splits=5,split_grain=4,reduction=pairwise",
                                        "splits=3,reduction=serial",
                                        "splits=2,partials=output",
                                        "splits=2,split_layout=interleaved",
                                        "promotion=16",
                                        "promotion=32",
                                        "lanes=2,lane_run=4",
                                        "lanes=4,lane_reduction=butterfly",
                                        "leftover=first,tile=16",
                                        "scale_order=a-first",
                                        "c_join=separate",
                                        "c_join=addend-fused",
                                        "bias_join=rounded",
                                        "output_overflow=saturate",
                                        "input_overflow=saturate",
                                        "input_rounding=up",
                                        "tf32_rounding=nearest-away"};
    for (;;) {
        tcemu_plan *plan = NULL;
        REQUIRE_OK(tcemu_plan_create(NULL, &plan, &test_error));
        for (int i = random_between(random, 0, 4); i > 0; i--) {
            int word = random_between(random, 0, TCEMU_COUNT(words) - 1);
            REQUIRE_OK(tcemu_plan_apply(plan, words[word], &test_error));
        }
        tcemu_gemm_args args = p->args;
        tcemu_gemm_args checked;
        args.plan = plan;
        draw_epilogue(&args, random);
        if (tcemu_read_gemm_args(p->unit, &args, &checked, NULL) == TCEMU_OK) {
            p->args = args;
            return plan;
        }
        tcemu_plan_free(plan);
    }
}
