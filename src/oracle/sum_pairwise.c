/* CDNA2's tree of rounded products and additions, as docs/reference/arithmetic.md gives it. */
#include "oracle/block.h"

static oracle_code without_zero_sign(const oracle_unit *unit, oracle_code code)
{
    ORACLE_TERM(value);
    tcemu_oracle_value(value, code);
    return unit->flush_inputs && mpfr_zero_p(value) ? (oracle_code){0, code.format} : code;
}

static oracle_code add(const oracle_unit *unit, oracle_code left, oracle_factors right)
{
    ORACLE_SUM(sum);
    oracle_total total = tcemu_oracle_start(sum, left);
    tcemu_oracle_add_product(&total, right, unit->result.rounding);
    return (oracle_code){tcemu_oracle_finish(unit, total), unit->result.format};
}

static oracle_code leaf(const oracle_block *block, size_t position)
{
    const oracle_unit *unit = block->unit;
    oracle_factors factors = tcemu_oracle_factors(block, position);
    factors.a = without_zero_sign(unit, factors.a);
    factors.b = without_zero_sign(unit, factors.b);
    /* The zero that leaves every zero's sign alone. */
    uint64_t neutral = unit->result.rounding == TCEMU_DOWN ? 0 : UINT64_C(1) << 63;
    return add(unit, (oracle_code){neutral, TCEMU_F64}, factors);
}

uint64_t tcemu_oracle_sum_pairwise(const oracle_block *block)
{
    const oracle_unit *unit = block->unit;
    /* Counts in binary: subtrees wait on a stack until one of their own size comes. */
    oracle_code subtrees[CHAR_BIT * sizeof(size_t)] = {0};
    size_t depth = 0;
    for (size_t done = 1; done <= block->size; done++) {
        oracle_code sum = leaf(block, done - 1);
        for (size_t rest = done; depth && (rest % 2 == 0 || done == block->size); rest /= 2)
            sum = add(unit, subtrees[--depth], (oracle_factors){.a = sum});
        subtrees[depth++] = sum;
    }
    oracle_code c = block->number == 0 ? without_zero_sign(unit, block->c) : block->c;
    return add(unit, c, (oracle_factors){.a = subtrees[0]}).bits;
}
