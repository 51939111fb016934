/* Walks k in steps and blocks. The summations do the adding. */
#include "base/error.h"
#include "unit/block.h"
#include "unit/sparse.h"

static tcemu_value (*const summations[])(const tcemu_block *, tcemu_value) = {
    [TCEMU_SUM_FUSED] = tcemu_sum_fused,       [TCEMU_SUM_FMA] = tcemu_sum_fma,
    [TCEMU_SUM_EXACT] = tcemu_sum_exact,       [TCEMU_SUM_INTEGER] = tcemu_sum_integer,
    [TCEMU_SUM_PAIRWISE] = tcemu_sum_pairwise, [TCEMU_SUM_STAGED] = tcemu_sum_staged,
};

static tcemu_value read_c(const tcemu_block *block, tcemu_value c, tcemu_format format)
{
    return tcemu_block_flush_c(block, c, format,
                               block->unit->flush_inputs && !tcemu_is_integer(format));
}

static tcemu_value run_step(tcemu_block block, tcemu_value c)
{
    const tcemu_unit *unit = block.unit;
    const tcemu_observer *observer = block.operands->observer;
    bool c_waits = unit->c_join == TCEMU_C_AFTER_STEP;
    tcemu_value sum = c_waits ? (tcemu_value){0} : c;
    for (block.index = 0; block.index < unit->blocks_per_step; block.index++) {
        if (block.index)
            sum = read_c(&block, sum, unit->accumulator);
        TCEMU_OBSERVE(observer, begin, &block, sum);
        sum = summations[unit->summation](&block, sum);
        TCEMU_OBSERVE(observer, end, &sum);
    }
    if (!c_waits)
        return sum;
    tcemu_block_show_term(&block, TCEMU_TERM_C, c);
    tcemu_block_show_term(&block, TCEMU_TERM_SUM, sum);
    return tcemu_block_round_ieee(&block, tcemu_add(c, sum, TCEMU_NEAREST_EVEN));
}

/* For a unit that gives each step's result in a narrower format than it sums in. */
static tcemu_value round_to_d(const tcemu_block *block, tcemu_value sum)
{
    tcemu_format format = block->unit->d_format;
    tcemu_rounded rounded = tcemu_rounded_as_ieee(
        sum,
        tcemu_decode(format, tcemu_encode(sum, format, TCEMU_NEAREST_EVEN, TCEMU_OVERFLOW_IEEE)),
        format);
    tcemu_block_show_term(block, TCEMU_TERM_SUM, sum);
    TCEMU_OBSERVE(block->operands->observer, rounded, &rounded);
    return rounded.result;
}

uint64_t tcemu_unit_nan(const tcemu_unit *unit)
{
    tcemu_value nan = {.kind = TCEMU_NAN,
                       .negative = unit->nan == TCEMU_NAN_NEGATIVE_QUIET ||
                                   unit->nan == TCEMU_NAN_PROPAGATE,
                       .significand = unit->nan == TCEMU_NAN_ALL_ONES ? UINT64_MAX : 0};
    return tcemu_encode(nan, unit->accumulator, TCEMU_NEAREST_EVEN, TCEMU_OVERFLOW_IEEE);
}

uint64_t tcemu_engine_run(const tcemu_unit *unit, const tcemu_dot_operands *operands, uint64_t c,
                          tcemu_format c_format)
{
    if (operands->k == 0)
        return tcemu_encode(tcemu_decode(c_format, c), unit->accumulator, TCEMU_NEAREST_EVEN,
                            TCEMU_OVERFLOW_IEEE);
    if (unit->widen_c) {
        c = tcemu_recode(c, c_format, unit->accumulator, TCEMU_NEAREST_EVEN, TCEMU_OVERFLOW_IEEE);
        c_format = unit->accumulator;
    }

    size_t step = unit->block_size == TCEMU_ALL_OF_K ? operands->k : tcemu_step_size(unit);
    tcemu_value sum = tcemu_decode(c_format, c);
    for (size_t start = 0; start < operands->k; start += step) {
        tcemu_block block = {.unit = unit, .operands = operands, .step_start = start};
        sum = run_step(
            block, read_c(&block, sum,
                          start && !tcemu_narrows_each_step(unit) ? unit->accumulator : c_format));
        if (tcemu_narrows_each_step(unit))
            sum = round_to_d(&block, sum);
    }
    if (sum.kind == TCEMU_NAN && unit->nan != TCEMU_NAN_PROPAGATE)
        return tcemu_unit_nan(unit);
    return tcemu_encode(sum, unit->accumulator, TCEMU_NEAREST_EVEN, TCEMU_OVERFLOW_IEEE);
}

tcemu_status tcemu_dot(const tcemu_unit *unit, size_t k, const void *a, const void *b,
                       const void *c, void *d, tcemu_error *error)
{
    TCEMU_TRY(tcemu_unit_check(unit, error));
    if (!d || (k && (!a || !b)))
        return TCEMU_FAIL(error, TCEMU_INVALID, "a, b or d is NULL");
    if (unit->scale_format)
        return TCEMU_FAIL(error, TCEMU_INVALID,
                          "a block-scaled unit needs scales, which only tcemu_gemm takes");
    for (size_t l = 0; unit->sparsity && l < k; l += tcemu_sparse_group(unit->sparsity))
        TCEMU_TRY(tcemu_sparse_check(unit->sparsity, unit->a_format,
                                     (const char *)a + l * tcemu_format_bytes(unit->a_format),
                                     k - l, 0, l, error));
    tcemu_format c_format = tcemu_unit_format(unit, TCEMU_OPERAND_C);
    tcemu_format d_format = tcemu_unit_format(unit, TCEMU_OPERAND_D);
    tcemu_dot_operands operands = {.k = k, .a = a, .b = b};
    uint64_t sum =
        tcemu_engine_run(unit, &operands, c ? tcemu_load_code(c, 0, c_format) : 0, c_format);
    tcemu_store_code(
        d, 0, d_format,
        tcemu_recode(sum, unit->accumulator, d_format, TCEMU_NEAREST_EVEN, TCEMU_OVERFLOW_IEEE));
    return TCEMU_OK;
}
