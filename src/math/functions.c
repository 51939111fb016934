/* The scalar functions are the vector ones, on one lane. */
#include "math/functions.h"

/* NOLINTBEGIN(bugprone-suspicious-include) */
#include "math/vector/exponential.c"
#include "math/vector/logarithm.c"
#include "math/vector/sfu.c"
#include "math/vector/trigonometric.c"
/* NOLINTEND(bugprone-suspicious-include) */

#define DEFINE_UNARY(name)                                                                         \
    float tcemu_##name(float x)                                                                    \
    {                                                                                              \
        return ISA(name)(all_floats(x))[0];                                                        \
    }
TCEMU_UNARY_FUNCTIONS(DEFINE_UNARY)

#define DEFINE_BINARY(name)                                                                        \
    float tcemu_##name(float x, float y)                                                           \
    {                                                                                              \
        return ISA(name)(all_floats(x), all_floats(y))[0];                                         \
    }
TCEMU_BINARY_FUNCTIONS(DEFINE_BINARY)

float tcemu_card_nan(float x)
{
    return card_nans(all_floats(x))[0];
}
