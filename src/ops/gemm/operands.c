#include "ops/gemm/operands.h"

uint64_t tcemu_input_code(const tcemu_input_rules *rules, uint64_t code, tcemu_format from,
                          tcemu_format to)
{
    if (to != TCEMU_TF32 || from == TCEMU_TF32)
        return tcemu_recode(code, from, to, rules->rounding, rules->overflow);
    code = tcemu_recode(code, from, TCEMU_F32, TCEMU_NEAREST_EVEN, TCEMU_OVERFLOW_IEEE);
    if (rules->tf32_rounding == TCEMU_TOWARD_ZERO)
        return code;
    return tcemu_recode(code, TCEMU_F32, TCEMU_TF32, rules->tf32_rounding, rules->overflow);
}

uint8_t tcemu_scale_code(const tcemu_unit *unit, const tcemu_chain_operands *operands, bool of_a,
                         size_t batch, size_t index, size_t k)
{
    const tcemu_matrix *scales = of_a ? &operands->scale_a : &operands->scale_b;
    size_t block = k / (size_t)unit->scale_block;
    const void *scale = of_a ? tcemu_element(scales, batch, index / operands->scale_rows, block)
                             : tcemu_element(scales, batch, block, index / operands->scale_columns);
    return (uint8_t)tcemu_recode(tcemu_load_code(scale, 0, scales->format), scales->format,
                                 unit->scale_format, TCEMU_NEAREST_EVEN, TCEMU_OVERFLOW_IEEE);
}
