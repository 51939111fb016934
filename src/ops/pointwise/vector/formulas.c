/* Applies a formula to rows. All but a few share one loop, which keeps this quick to compile. */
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

enum {
    /* A step has several, so as to ask less often for the rows' formats. */
    VECTORS = LANES > 1 ? 4 : 1
};

INLINE void load_step(tcemu_pointwise_row row, size_t first, floats *values)
{
    if (!row.format) {
        UNROLLED_FOR (size_t v = 0; v < VECTORS; v++)
            values[v] = all_floats(row.number);
#if VECTOR_BYTES > 4
    } else if (row.format == TCEMU_BF16) {
        UNROLLED_FOR (size_t v = 0; v < VECTORS; v++)
            values[v] = load_as_floats(row.data + 2 * (first + v * LANES), TCEMU_BF16);
    } else if (row.format == TCEMU_F16) {
        UNROLLED_FOR (size_t v = 0; v < VECTORS; v++)
            values[v] = load_f16(row.data + 2 * (first + v * LANES));
#endif
    } else {
        UNROLLED_FOR (size_t v = 0; v < VECTORS; v++)
            values[v] = load_floats(row.data + 4 * (first + v * LANES));
    }
}

INLINE void store_step(tcemu_pointwise_row row, size_t first, const floats *values)
{
    if (row.format == TCEMU_F32) {
        UNROLLED_FOR (size_t v = 0; v < VECTORS; v++) {
            const floats value = values[v];
            memcpy(row.data + 4 * (first + v * LANES), &value, sizeof value);
        }
#if VECTOR_BYTES > 4
    } else if (row.format == TCEMU_BF16) {
        UNROLLED_FOR (size_t v = 0; v < VECTORS; v++)
            store_halves(row.data + 2 * (first + v * LANES),
                         round_fraction((words)values[v], 16, false) >> 16);
    } else {
        UNROLLED_FOR (size_t v = 0; v < VECTORS; v++)
            store_f16(row.data + 2 * (first + v * LANES), values[v]);
#endif
    }
}

INLINE size_t apply(body compute, int inputs, const tcemu_formula_rules *rules, size_t count,
                    const tcemu_pointwise_rows *rows)
{
    size_t first_nan = count;
    for (size_t first = 0; first < count; first += (size_t)VECTORS * LANES) {
        floats x[TCEMU_POINTWISE_INPUTS][VECTORS];
        floats y[VECTORS];
        ints largest = {0};
        UNROLLED_FOR (int n = 0; n < TCEMU_POINTWISE_INPUTS; n++)
            load_step(n < inputs ? rows->inputs[n] : (tcemu_pointwise_row){0}, first, x[n]);
        UNROLLED_FOR (size_t v = 0; v < VECTORS; v++) {
            y[v] = inputs == 1   ? compute.of_1(rules, x[0][v])
                   : inputs == 2 ? compute.of_2(rules, x[0][v], x[1][v])
                   : inputs == 3 ? compute.of_3(rules, x[0][v], x[1][v], x[2][v])
                   : inputs == 4 ? compute.of_4(rules, x[0][v], x[1][v], x[2][v], x[3][v])
                                 : compute.of_5(rules, x[0][v], x[1][v], x[2][v], x[3][v], x[4][v]);
            largest = max_ints(largest, magnitude_bits(y[v]));
        }
        if (any(is_nan((floats)largest))) {
            first_nan = tcemu_smaller(first_nan, first);
            if (rows->stops_at_nan)
                break;
        }
        store_step(rows->results, first, y);
    }
    return first_nan;
}

__attribute__((flatten)) static size_t evaluate(const tcemu_formula *formula,
                                                const tcemu_formula_rules *rules, size_t count,
                                                const tcemu_pointwise_rows *rows)
{
    const body compute = bodies[formula - tcemu_formulas];
    const tcemu_formula_rules own = *rules;
#define INLINED(name, inputs)                                                                      \
    if (compute.MEMBER(inputs) == name##_formula)                                                  \
        return apply((body){.MEMBER(inputs) = name##_formula}, inputs, &own, count, rows);
    TCEMU_LIGHT_FORMULAS(INLINED)
    return apply(compute, formula->inputs, rules, count, rows);
}

static bool is_light(const tcemu_formula *formula)
{
    const body compute = bodies[formula - tcemu_formulas];
#define IS(name, inputs) compute.MEMBER(inputs) == name##_formula ||
    return TCEMU_LIGHT_FORMULAS(IS) false;
}

const tcemu_pointwise_kernel ISA(pointwise_kernel) = {(size_t)VECTORS * LANES, evaluate, is_light};
