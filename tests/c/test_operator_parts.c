/* What all operators share: cards' facts, plans, evidence, operands and CUDA's conversions. */
#include "format/value.h"
#include "ops/floats.h"
#include "ops/operands.h"
#include "select/op_choice.h"
#include "support/units.h"

#include <math.h>

typedef struct sample_plan {
    int lanes, fused;
} sample_plan;

static const tcemu_field fields[] = {
    TCEMU_INTEGER_FIELD(sample_plan, lanes, 1, 32, NULL, 0, "sums side by side"),
    TCEMU_CHOICE_FIELD(sample_plan, fused, tcemu_boolean_names, "whether it multiplies and adds")};
static const sample_plan defaults = {4, true};
static const tcemu_op_kind kind = {{"sample", fields, 2}, &defaults, sizeof defaults};

static const struct {
    const char *gpu;
    int multiprocessors;
    bool own;
    tcemu_evidence of_confirmed;
} cards[] = {
    {"h100", 132, true, TCEMU_RECORDED},
    {"NVIDIA H100 80GB HBM3", 132, true, TCEMU_RECORDED},
    {"NVIDIA H100 PCIe", 114, true, TCEMU_INFERRED},
    {"NVIDIA H100 NVL", 132, false, TCEMU_INFERRED},
    {"h200", 132, true, TCEMU_RECORDED},
    {"hopper", 132, false, TCEMU_INFERRED},
    {"Tesla T4", 40, true, TCEMU_LITERATURE},
    {"sm_86", 82, false, TCEMU_INFERRED},
    {"mi300x", 0, false, TCEMU_ASSUMED},
};

TEST_ROWS(only_the_recorded_cards_get_recorded_evidence, TCEMU_COUNT(cards))
{
    tcemu_card *card = card_named(cards[row].gpu);
    bool own = false;
    const tcemu_card_facts *facts = tcemu_card_properties(card, &own);
    ck_assert_int_eq(facts ? facts->multiprocessors : 0, cards[row].multiprocessors);
    ck_assert_int_eq(own, cards[row].own);
    tcemu_op_choice choice;
    tcemu_op_choose(card, &kind, &defaults, TCEMU_CONFIRMED, "a kernel", &choice);
    ck_assert_int_eq(choice.evidence, cards[row].of_confirmed);
    tcemu_op_choose(card, &kind, &defaults, TCEMU_GUESSED, "a kernel", &choice);
    ck_assert_int_eq(choice.evidence, TCEMU_ASSUMED);
    tcemu_card_free(card);
}

TEST(every_nvidia_model_has_facts)
{
    const tcemu_model *(*const lists[])(size_t) = {tcemu_model_at, tcemu_assumed_model_at};
    for (size_t list = 0; list < TCEMU_COUNT(lists); list++) {
        for (size_t i = 0; lists[list](i); i++) {
            const tcemu_model *model = lists[list](i);
            tcemu_card *card = card_named(model->name);
            bool is_nvidia = strcmp(model->vendor, "NVIDIA") == 0;
            REQUIRE(!tcemu_card_properties(card, NULL) == !is_nvidia, "%s", model->name);
            tcemu_card_free(card);
        }
    }
}

TEST(a_plan_is_changed_by_name_and_checked_when_read)
{
    tcemu_op_choice choice = {0};
    sample_plan own;
    REQUIRE_FAILS(tcemu_op_plan_read(&choice, &kind, &own, &test_error), TCEMU_INVALID, "no plan");
    tcemu_op_plan_init(&kind, &choice.plan);
    REQUIRE_OK(tcemu_op_plan_set(&choice.plan, "lanes", "8", &test_error));
    REQUIRE_FAILS(tcemu_op_plan_set(&choice.plan, "lanes", "33", &test_error), TCEMU_INVALID,
                  "from 1 to 32");
    REQUIRE_OK(tcemu_op_plan_read(&choice, &kind, &own, &test_error));
    ck_assert(own.lanes == 8 && own.fused);
    choice.plan.values[1] = 2;
    REQUIRE_FAILS(tcemu_op_plan_read(&choice, &kind, &own, &test_error), TCEMU_INVALID,
                  "fused cannot be 2");
}

TEST(a_pinned_unit_makes_the_evidence_assumed)
{
    tcemu_card *card = card_named("h100");
    const tcemu_op_products products = {.format = TCEMU_F16, .instruction = "mma"};
    tcemu_op_choice choice;
    tcemu_op_choose(card, &kind, &defaults, TCEMU_CONFIRMED, "a kernel", &choice);
    REQUIRE_OK(tcemu_op_choose_unit(card, NULL, &products, &choice, NULL, &test_error));
    ck_assert_str_eq(choice.instruction->name, "mma.m16n8k16.f32.f16.f16.f32");
    ck_assert_int_eq(choice.evidence, TCEMU_RECORDED);
    const tcemu_request pinned = {sizeof pinned, .acc_format = TCEMU_F16};
    REQUIRE_OK(tcemu_op_choose_unit(card, &pinned, &products, &choice, NULL, &test_error));
    ck_assert_int_eq(choice.evidence, TCEMU_ASSUMED);
    tcemu_card_free(card);
}

typedef struct sample_args {
    size_t size;
    tcemu_tensor x, bias, y;
} sample_args;

static tcemu_status check_args(const sample_args *given)
{
    static const tcemu_op_operand operands[] = {
        TCEMU_OP_OPERAND(sample_args, x, TCEMU_FLOATS, TCEMU_INPUT),
        TCEMU_OP_OPERAND(sample_args, bias, TCEMU_FLOATS, TCEMU_OPTIONAL),
        TCEMU_OP_OPERAND(sample_args, y, TCEMU_FLOATS, TCEMU_OUTPUT | TCEMU_IN_PLACE)};
    static const tcemu_op_signature signature = TCEMU_OP_SIGNATURE(sample_args, operands);
    sample_args own;
    TCEMU_TRY(tcemu_op_read_args(&signature, given, &own, &test_error));
    TCEMU_TRY(tcemu_op_check_shape(&own.y, own.x.rank, own.x.shape, &test_error));
    return tcemu_op_check_memory(&signature, &own, &test_error);
}

TEST(bad_operands_are_named)
{
    float data[5];
    sample_args args = {sizeof args, .x = {data, TCEMU_F32, .rank = 1, .shape = {4}}};
    REQUIRE_FAILS(check_args(&args), TCEMU_INVALID, "y is missing");
    args.y = args.x;
    REQUIRE_OK(check_args(&args));
    args.y.data = data + 1;
    REQUIRE_FAILS(check_args(&args), TCEMU_INVALID, "overlap");
    args.y.shape[0] = 3;
    REQUIRE_FAILS(check_args(&args), TCEMU_INVALID, "y has shape [3], and should have [4]");
    args.y.format = TCEMU_E4M3;
    REQUIRE_FAILS(check_args(&args), TCEMU_UNSUPPORTED, "takes only f32, bf16, f16");
}

enum {
    CODES = 1 << 16
};

/* tcemu_recode, which the oracle checks, gives the expected values. */
TEST_ROWS(floats_are_rounded_to_nearest_and_nans_become_the_cards, 2)
{
    const tcemu_format format = row ? TCEMU_F16 : TCEMU_BF16;
    static uint16_t codes[2 * CODES];
    static uint32_t bits[CODES];
    static float values[CODES];
    for (size_t k = 0; tcemu_kernel_name(k); k++) {
        tcemu_isa isa = TCEMU_SCALAR;
        REQUIRE_OK(tcemu_isa_find(tcemu_kernel_name(k), &isa, &test_error));
        for (size_t stride = 1; stride <= 2; stride++) {
            for (size_t i = 0; i < CODES; i++)
                codes[i * stride] = (uint16_t)i;
            tcemu_floats_for(isa)->load(codes, format, (ptrdiff_t)stride, CODES, values);
            memcpy(bits, values, sizeof bits);
            /* Each value, then ties and their neighbours. */
            const uint32_t half = row ? 1U << 12 : 1U << 15;
            const uint32_t nudges[] = {0, half, half - 1, half + 1, half << 3};
            for (size_t i = 0; i < CODES; i++) {
                REQUIRE(bits[i] == tcemu_recode(i, format, TCEMU_F32, TCEMU_NEAREST_EVEN,
                                                TCEMU_OVERFLOW_IEEE) ||
                            (isnan(values[i]) && isnan(tcemu_code_to_double(format, i))),
                        "loading %zx", i);
                bits[i] += nudges[i % TCEMU_COUNT(nudges)];
            }
            memcpy(values, bits, sizeof bits);
            tcemu_floats_for(isa)->store(values, CODES - 3, codes, format, (ptrdiff_t)stride);
            for (size_t i = 0; i < CODES - 3; i++) {
                uint64_t nearest = tcemu_recode(bits[i], TCEMU_F32, format, TCEMU_NEAREST_EVEN,
                                                TCEMU_OVERFLOW_IEEE);
                REQUIRE(codes[i * stride] == (isnan(values[i]) ? 0x7FFF : nearest), "storing %x",
                        bits[i]);
            }
            ck_assert_uint_eq(codes[(CODES - 3) * stride], CODES - 3);
        }
    }
}
