/* PyTorch's pointwise kernels. Each element is computed alike however the kernel is launched, so
 * the only choice is that of pow_tensor_scalar_kernel in PowKernel.cu. */
#include "ops/pointwise/pointwise.h"

#include "base/float_mode.h"
#include "ops/floats.h"
#include "select/op_choice.h"

#include <string.h>

static tcemu_power power_for(double exponent, tcemu_format format)
{
    if (exponent == 0.5)
        return TCEMU_POWER_SQRT;
    if (exponent == -0.5)
        return TCEMU_POWER_RSQRT;
    if (exponent == -1)
        return TCEMU_POWER_RECIPROCAL;
    /* The other short cuts look at the exponent once it has the tensor's format. */
    tcemu_float_mode callers = tcemu_use_default_float_mode();
    float rounded = tcemu_round_float((float)exponent, format);
    tcemu_use_float_mode(&callers);
    if (rounded == 2)
        return TCEMU_POWER_SQUARE;
    if (rounded == 3)
        return TCEMU_POWER_CUBE;
    return rounded == -2 ? TCEMU_POWER_INVERSE_SQUARE : TCEMU_POWER_GENERAL;
}

tcemu_status tcemu_pointwise_choose(const tcemu_card *card, const tcemu_request *request,
                                    const tcemu_pointwise_args *args, tcemu_op_choice *choice,
                                    tcemu_error *error)
{
    (void)request;
    const tcemu_card_facts *facts;
    TCEMU_TRY(tcemu_op_card_facts(card, choice, &facts, error));
    tcemu_pointwise_args own;
    const tcemu_formula *formula = NULL;
    TCEMU_TRY(tcemu_pointwise_read(args, &own, &formula, error));

    tcemu_pointwise_plan plan = {.fuses = true, .divides_by_reciprocal = true};
    if (strcmp(formula->name, "pow") == 0 && !own.b.format)
        plan.power = power_for(own.numbers[1], own.y.format);
    tcemu_op_choose(card, &tcemu_pointwise_plans, &plan, TCEMU_CONFIRMED,
                    "PyTorch's elementwise kernel", choice);
    return TCEMU_OK;
}
