/* Applies a formula to a block. All but a few share one loop, which keeps this quick to compile. */
#include "ops/pointwise/list.h"
#include "ops/pointwise/vector/activations.h"
#include "ops/pointwise/vector/arithmetic.h"

#define UNARY(name)                                                                                \
    FORMULA(name, floats x)                                                                        \
    {                                                                                              \
        return ISA(name)(x);                                                                       \
    }
#define BINARY(name)                                                                               \
    FORMULA(name, floats x, floats y)                                                              \
    {                                                                                              \
        return ISA(name)(x, y);                                                                    \
    }
TCEMU_UNARY_FUNCTIONS(UNARY)
TCEMU_BINARY_FUNCTIONS(BINARY)

typedef union body {
    floats (*of_1)(const tcemu_formula_rules *, floats);
    floats (*of_2)(const tcemu_formula_rules *, floats, floats);
    floats (*of_3)(const tcemu_formula_rules *, floats, floats, floats);
    floats (*of_4)(const tcemu_formula_rules *, floats, floats, floats, floats);
    floats (*of_5)(const tcemu_formula_rules *, floats, floats, floats, floats, floats);
} body;

#define MEMBER(inputs) of_##inputs
#define BODY(name, inputs) {.MEMBER(inputs) = name##_formula},
#define UNARY_BODY(name) BODY(name, 1)
#define BINARY_BODY(name) BODY(name, 2)
#define LISTED_BODY(name, nans, ...) BODY(name, TCEMU_ARITY(__VA_ARGS__))

/* In the order of tcemu_formulas. */
static const body bodies[] = {TCEMU_UNARY_FUNCTIONS(UNARY_BODY) TCEMU_BINARY_FUNCTIONS(BINARY_BODY)
                                  TCEMU_FORMULAS(LISTED_BODY)};

INLINE bool apply(body compute, int inputs, const tcemu_formula_rules *rules, size_t count,
                  tcemu_pointwise_block *block)
{
    ints largest = {0};
    for (size_t i = 0; i < count; i += LANES) {
#define INPUT(n) load_floats(&block->inputs[n][i])
        floats y = inputs == 1   ? compute.of_1(rules, INPUT(0))
                   : inputs == 2 ? compute.of_2(rules, INPUT(0), INPUT(1))
                   : inputs == 3 ? compute.of_3(rules, INPUT(0), INPUT(1), INPUT(2))
                   : inputs == 4
                       ? compute.of_4(rules, INPUT(0), INPUT(1), INPUT(2), INPUT(3))
                       : compute.of_5(rules, INPUT(0), INPUT(1), INPUT(2), INPUT(3), INPUT(4));
        memcpy(&block->results[i], &y, sizeof y);
        largest = max_ints(largest, magnitude_bits(y));
    }
    return any(is_nan((floats)largest));
}

__attribute__((flatten)) static bool evaluate(const tcemu_formula *formula,
                                              const tcemu_formula_rules *rules, size_t count,
                                              tcemu_pointwise_block *block)
{
    const body compute = bodies[formula - tcemu_formulas];
    const tcemu_formula_rules own = *rules;
#define INLINED(name, inputs)                                                                      \
    if (compute.MEMBER(inputs) == name##_formula)                                                  \
        return apply((body)BODY(name, inputs) inputs, &own, count, block);
    TCEMU_LIGHT_FORMULAS(INLINED)
    return apply(compute, formula->inputs, rules, count, block);
}

static bool is_light(const tcemu_formula *formula)
{
    const body compute = bodies[formula - tcemu_formulas];
#define IS(name, inputs) compute.MEMBER(inputs) == name##_formula ||
    return TCEMU_LIGHT_FORMULAS(IS) false;
}

const tcemu_pointwise_kernel ISA(pointwise_kernel) = {evaluate, is_light};
