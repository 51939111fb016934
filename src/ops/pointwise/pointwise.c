#include "ops/pointwise/pointwise.h"

#include "math/list.h"
#include "ops/operands.h"
#include "ops/pointwise/list.h"

#include <string.h>
#include <tcemu/math.h>

static const char *const power_names[] = {"general", "square", "cube",       "inverse-square",
                                          "sqrt",    "rsqrt",  "reciprocal", NULL};

static const tcemu_field fields[] = {
    TCEMU_CHOICE_FIELD(tcemu_pointwise_plan, fuses, tcemu_boolean_names,
                       "a formula's product and the sum that takes it are rounded once"),
    TCEMU_CHOICE_FIELD(tcemu_pointwise_plan, divides_by_reciprocal, tcemu_boolean_names,
                       "a division by a number is a product with its reciprocal"),
    TCEMU_CHOICE_FIELD(tcemu_pointwise_plan, power, power_names,
                       "what pow computes: powf, or the short cut for one exponent"),
};
static const tcemu_pointwise_plan defaults = {.fuses = true, .divides_by_reciprocal = true};
TCEMU_OP_KIND(pointwise, fields, defaults);

#define UNARY(name) {#name, "x", 1, TCEMU_COMPUTES},
#define BINARY(name) {#name, "x, y", 2, TCEMU_COMPUTES},
#define FORMULA(name, nans, ...) {#name, #__VA_ARGS__, TCEMU_ARITY(__VA_ARGS__), TCEMU_##nans},
const tcemu_formula tcemu_formulas[] = {TCEMU_UNARY_FUNCTIONS(UNARY) TCEMU_BINARY_FUNCTIONS(BINARY)
                                            TCEMU_FORMULAS(FORMULA){0}};

const char *tcemu_pointwise_formula(size_t index, const char **inputs)
{
    if (index >= TCEMU_COUNT(tcemu_formulas))
        return NULL;
    if (inputs)
        *inputs = tcemu_formulas[index].input_names;
    return tcemu_formulas[index].name;
}

#define INPUT(field) TCEMU_OP_OPERAND(tcemu_pointwise_args, field, TCEMU_FLOATS, TCEMU_OPTIONAL)
static const tcemu_op_operand operands[] = {
    INPUT(a),
    INPUT(b),
    INPUT(c),
    INPUT(d),
    TCEMU_OP_OPERAND(tcemu_pointwise_args, y, TCEMU_FLOATS, TCEMU_OUTPUT | TCEMU_IN_PLACE),
};
static const tcemu_op_signature signature = TCEMU_OP_SIGNATURE(tcemu_pointwise_args, operands);

const tcemu_formula *tcemu_formula_named(const char *name)
{
    const tcemu_formula *formula = tcemu_formulas;
    while (formula->name && (*formula->name != *name || strcmp(formula->name, name) != 0))
        formula++;
    return formula->name ? formula : NULL;
}

static tcemu_status find_formula(const char *name, const tcemu_formula **found, tcemu_error *error)
{
    if (!name)
        return TCEMU_FAIL(error, TCEMU_INVALID, "the formula is missing");
    *found = tcemu_formula_named(name);
    if (*found)
        return TCEMU_OK;
    return TCEMU_FAIL(error, TCEMU_INVALID, "there is no pointwise formula '%s'", name);
}

tcemu_status tcemu_pointwise_read(const tcemu_pointwise_args *given, tcemu_pointwise_args *own,
                                  const tcemu_formula **formula, tcemu_error *error)
{
    TCEMU_TRY(tcemu_op_read_args(&signature, given, own, error));
    TCEMU_TRY(find_formula(own->formula, formula, error));
    tcemu_tensor *inputs[] = {&own->a, &own->b, &own->c, &own->d};
    for (int i = 0; i < (int)TCEMU_COUNT(inputs); i++) {
        if (!inputs[i]->format)
            continue;
        if (i >= (*formula)->inputs)
            return TCEMU_FAIL(error, TCEMU_INVALID, "%s is one input too many for %s(%s)",
                              inputs[i]->name, own->formula, (*formula)->input_names);
        if (!tcemu_tensor_broadcast(inputs[i], own->y.rank, own->y.shape))
            return TCEMU_FAIL(error, TCEMU_INVALID,
                              "%s has shape %s, which does not repeat to the result's %s",
                              inputs[i]->name, tcemu_tensor_shape(inputs[i]).text,
                              tcemu_tensor_shape(&own->y).text);
    }
    return TCEMU_OK;
}

static tcemu_status check_and_run(const tcemu_pointwise_plan *plan,
                                  const tcemu_pointwise_args *args, const tcemu_context *context,
                                  tcemu_error *error)
{
    tcemu_pointwise_args own;
    const tcemu_formula *formula = NULL;
    TCEMU_TRY(tcemu_pointwise_read(args, &own, &formula, error));
    TCEMU_TRY(tcemu_op_check_memory(&signature, &own, error));
    return tcemu_pointwise_run(plan, formula, &own, context, error);
}

tcemu_status tcemu_pointwise(const tcemu_op_choice *choice, const tcemu_pointwise_args *args,
                             const tcemu_context *context, tcemu_error *error)
{
    tcemu_pointwise_plan plan;
    TCEMU_TRY(tcemu_op_plan_read(choice, &tcemu_pointwise_plans, &plan, error));
    return check_and_run(&plan, args, context, error);
}

/* The functions whose public name is no C identifier, or a reserved one. */
static const char *const spellings[][2] = {
    {"ex2_ftz", "ex2.approx.ftz.f32"},
    {"lg2_ftz", "lg2.approx.ftz.f32"},
    {"rcp_ftz", "rcp.approx.ftz.f32"},
    {"rsqrt_ftz", "rsqrt.approx.ftz.f32"},
    {"sqrt_ftz", "sqrt.approx.ftz.f32"},
    {"sin_ftz", "sin.approx.ftz.f32"},
    {"cos_ftz", "cos.approx.ftz.f32"},
    {"tanh_approx", "tanh.approx.f32"},
    {"fast_expf", "__expf"},
    {"fast_logf", "__logf"},
    {"fast_log2f", "__log2f"},
    {"fast_divide", "__fdividef"},
};

const char *tcemu_math_function(size_t index)
{
#define NAME(name) #name,
    static const char *const names[] = {TCEMU_UNARY_FUNCTIONS(NAME) TCEMU_BINARY_FUNCTIONS(NAME)};
    if (index >= TCEMU_COUNT(names))
        return NULL;
    for (size_t i = 0; i < TCEMU_COUNT(spellings); i++) {
        if (strcmp(spellings[i][0], names[index]) == 0)
            return spellings[i][1];
    }
    return names[index];
}

static tcemu_tensor named(const tcemu_tensor *given, const char *name)
{
    tcemu_tensor tensor = given ? *given : (tcemu_tensor){0};
    tensor.name = tensor.name ? tensor.name : name;
    return tensor;
}

tcemu_status tcemu_math(const char *function, const tcemu_tensor *x, const tcemu_tensor *y,
                        const tcemu_tensor *result, const tcemu_context *context,
                        tcemu_error *error)
{
    if (!function)
        return TCEMU_FAIL(error, TCEMU_INVALID, "the function is missing");
    size_t index = 0;
    for (const char *name; (name = tcemu_math_function(index)); index++) {
        if (strcmp(name, function) != 0)
            continue;
        const tcemu_formula *formula = &tcemu_formulas[index];
        tcemu_pointwise_args args = {sizeof args, formula->name, named(x, "x"), named(y, "y"),
                                     .y = named(result, "the result")};
        if (!args.a.format || (args.b.format ? 2 : 1) != formula->inputs)
            return TCEMU_FAIL(error, TCEMU_INVALID, "%s takes %s", function,
                              formula->inputs == 1 ? "x alone" : "x and y");
        return check_and_run(&defaults, &args, context, error);
    }
    return TCEMU_FAIL(error, TCEMU_INVALID, "there is no math function '%s'", function);
}
