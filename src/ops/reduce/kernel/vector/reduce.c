#include "math/vector/functions.h"

typedef float real;
#define MATH(name) name##f

static void raise_each(float *values, size_t count, float power)
{
    memset(values + count, 0, sizeof(floats));
    for (size_t i = 0; i < count; i += LANES) {
        floats raised = ISA(powf)(load_floats(values + i), all_floats(power));
        memcpy(values + i, &raised, sizeof raised);
    }
}

#include "ops/reduce/kernel/steps.h"

const tcemu_reduce_kernel ISA(reduce_kernel) = {sizeof(real), clear, take, merge, finish};
