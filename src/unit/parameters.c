/* The unit's parameters by name, and their limits. */
#include "base/error.h"
#include "base/fields.h"
#include "unit/unit.h"

#include <stdlib.h>

static const char *const summations[] = {"fused",    "fma",    "exact", "integer",
                                         "pairwise", "staged", NULL};
static const char *const c_joins[] = {"with-products", "after-step", NULL};
static const char *const term_roundings[] = {"nearest-even", "nearest-away", "toward-zero", "up",
                                             "down",         "sticky",       NULL};
static const char *const carry_overflows[] = {"wrap", "saturate", NULL};
static const char *const nan_rules[] = {"all-ones", "quiet", "negative-quiet", "propagate", NULL};
static const char *const stage_joins[] = {"before-c", "with-c", NULL};
static const char *const join_roundings[] = {"down", "ones-complement", NULL};
static const char *const sparsities[] = {"none", "1:2", "2:4", "4:8", NULL};
static const char *const products[] = {"multiply", "xor", NULL};

/* The formats that tcemu_unit_check can accept for each purpose. */
#define SIGNED_FLOATS                                                                              \
    "f64", "f32", "tf32", "bf16", "f16", "e4m3", "e5m2", "e4m3fnuz", "e5m2fnuz", "e2m3", "e3m2",   \
        "e2m1"
static const char *const inputs[] = {SIGNED_FLOATS, "s32", "s8", "u8", "s4", "u4", "b1", NULL};
static const char *const widenings[] = {"none", SIGNED_FLOATS, NULL};
static const char *const accumulators[] = {"f64", "f32", "bf16", "f16", "s32", NULL};
static const char *const float_accumulators[] = {"none", "f64", "f32", "bf16", "f16", NULL};
static const char *const scales[] = {"none", "ue8m0", "ue4m3", NULL};

#define FORMAT(field, ...) TCEMU_SUBSET_FIELD(tcemu_unit, field, tcemu_format_names, __VA_ARGS__)
#define CHOICE(...) TCEMU_CHOICE_FIELD(tcemu_unit, __VA_ARGS__)
#define INTEGER(...) TCEMU_INTEGER_FIELD(tcemu_unit, __VA_ARGS__)

static const tcemu_field fields[] = {
    FORMAT(a_format, inputs, "the format of A"),
    FORMAT(b_format, inputs, "the format of B"),
    FORMAT(accumulator, accumulators, "the format that each block is rounded to"),
    FORMAT(c_format, float_accumulators, "the format of C, if not the accumulator's"),
    FORMAT(d_format, float_accumulators, "the format of D, if not the accumulator's"),
    CHOICE(widen_c, tcemu_boolean_names, "whether C is widened to the accumulator's format first"),
    FORMAT(widen_to, widenings, "the format that A and B are widened to first"),
    CHOICE(summation, summations, "how a block is added up"),
    INTEGER(block_size, 1, TCEMU_MAX_BLOCK_SIZE, "all", TCEMU_ALL_OF_K,
            "L, the products in a block"),
    INTEGER(blocks_per_step, 1, 16, NULL, 0, "the blocks in a step"),
    INTEGER(interleave, 1, TCEMU_MAX_BLOCK_SIZE, "none", 0,
            "a step's products are dealt to its blocks in runs of this many"),
    CHOICE(c_join, c_joins, "where c is added"),
    INTEGER(fraction_bits, 0, 64, NULL, 0, "F, the bits kept below the largest exponent"),
    CHOICE(term_rounding, term_roundings, "how an aligned term is cut"),
    CHOICE(normalize_products, tcemu_boolean_names,
           "whether a product counts with its leading bit's exponent"),
    INTEGER(exponent_floor, -2200, 2200, "none", TCEMU_NO_FLOOR,
            "the least exponent that terms are aligned to"),
    INTEGER(carry_bits, 0, 48, "unlimited", TCEMU_UNLIMITED,
            "the adder's bits above the largest exponent"),
    CHOICE(carry_overflow, carry_overflows, "what an adder that is too narrow does"),
    CHOICE(rounding, tcemu_rounding_names, "how a block's sum is rounded"),
    INTEGER(result_bits, 1, 52, "full", TCEMU_FULL_WIDTH,
            "the fraction bits that a block's result keeps"),
    CHOICE(overflow, tcemu_overflow_names, "what a sum beyond the accumulator's range becomes"),
    CHOICE(flush_inputs, tcemu_boolean_names, "whether subnormal a, b and c count as zero"),
    CHOICE(flush_outputs, tcemu_boolean_names, "whether a subnormal result becomes zero"),
    CHOICE(nan, nan_rules, "which NaN comes out"),
    FORMAT(scale_format, scales, "the format of the block scales"),
    INTEGER(scale_block, 1, TCEMU_MAX_BLOCK_SIZE, "none", 0, "the products that share a scale"),
    INTEGER(group_size, 1, TCEMU_MAX_BLOCK_SIZE, "none", 0,
            "the products that are summed exactly before they are scaled"),
    CHOICE(sparsity, sparsities, "how many of A's elements are stored"),
    CHOICE(product, products, "what is made of two one-bit inputs"),
    CHOICE(unsigned_zero, tcemu_boolean_names,
           "exact: whether a sum that is exactly zero is always +0"),
    INTEGER(stage_size, 1, TCEMU_MAX_BLOCK_SIZE, "all", 0, "staged: the products in a group"),
    CHOICE(stage_alternates, tcemu_boolean_names,
           "staged: whether the groups take products in turn"),
    CHOICE(stage_join, stage_joins, "staged: where the groups' sums meet"),
    CHOICE(join_rounding, join_roundings, "staged: how the groups' sums and c are cut"),
    INTEGER(c_headroom, 0, 16, NULL, 0, "staged: c's exponent counts this much less"),
    INTEGER(c_reach, 1, 128, "unlimited", 0,
            "staged: c is dropped if it lies more binades than this below"),
    INTEGER(sum_guard_bits, 0, 32, NULL, 0,
            "staged: the bits that the products' sum keeps below c's last"),
    INTEGER(normalized_bits, 1, 96, "full", 0,
            "staged: the total is first rounded down to this many fraction bits"),
    FORMAT(round_through, float_accumulators,
           "staged: the total is first rounded to nearest even in this format"),
    CHOICE(product_overflow, tcemu_boolean_names,
           "staged: whether a product beyond the accumulator's range is infinite"),
    CHOICE(flush_c, tcemu_boolean_names,
           "staged: whether a subnormal c counts as zero, whatever flush_inputs is"),
    CHOICE(signed_underflow, tcemu_boolean_names,
           "staged: whether a total that rounds to zero keeps its sign"),
    INTEGER(nan_tag, 0, 0x3FFFFF, NULL, 0,
            "staged: the low bits of the NaN that a NaN factor gives, with nan=propagate"),
    CHOICE(tag_invalid, tcemu_boolean_names,
           "staged: whether an invalid operation gives that NaN too"),
};
_Static_assert(sizeof(tcemu_unit) == TCEMU_COUNT(fields) * sizeof(int),
               "every field is an int and has a row");

static const tcemu_fields table = {"unit", fields, TCEMU_COUNT(fields)};

static const tcemu_unit defaults = {.a_format = TCEMU_F16,
                                    .b_format = TCEMU_F16,
                                    .accumulator = TCEMU_F32,
                                    .block_size = 4,
                                    .blocks_per_step = 1,
                                    .fraction_bits = 23,
                                    .term_rounding = TCEMU_TOWARD_ZERO,
                                    .exponent_floor = TCEMU_NO_FLOOR,
                                    .carry_bits = TCEMU_UNLIMITED,
                                    .rounding = TCEMU_TOWARD_ZERO,
                                    .overflow = TCEMU_OVERFLOW_INFINITY};

tcemu_status tcemu_unit_create(const tcemu_unit *base, tcemu_unit **unit, tcemu_error *error)
{
    *unit = malloc(sizeof **unit);
    if (!*unit)
        return TCEMU_OUT_OF_MEMORY(error);
    **unit = base ? *base : defaults;
    return TCEMU_OK;
}

void tcemu_unit_free(tcemu_unit *unit)
{
    free(unit);
}

const tcemu_parameter *tcemu_unit_parameter(size_t index)
{
    return tcemu_fields_at(&table, index);
}

tcemu_status tcemu_unit_set(tcemu_unit *unit, const char *name, const char *value,
                            tcemu_error *error)
{
    return tcemu_fields_set(&table, unit, name, value, error);
}

tcemu_status tcemu_unit_get(const tcemu_unit *unit, const char *name, char value[TCEMU_VALUE_SIZE],
                            tcemu_error *error)
{
    return tcemu_fields_get(&table, unit, name, value, error);
}

tcemu_format tcemu_unit_format(const tcemu_unit *unit, tcemu_operand operand)
{
    switch (operand) {
    case TCEMU_OPERAND_A:
        return unit->a_format;
    case TCEMU_OPERAND_B:
        return unit->b_format;
    case TCEMU_OPERAND_C:
        return unit->c_format ? unit->c_format : unit->accumulator;
    case TCEMU_OPERAND_D:
        return unit->d_format ? unit->d_format : unit->accumulator;
    case TCEMU_OPERAND_ACCUMULATOR:
        return unit->accumulator;
    case TCEMU_OPERAND_SCALE:
        return unit->scale_format;
    default:
        return TCEMU_NO_FORMAT;
    }
}
