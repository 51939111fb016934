typedef double real;
#define MATH(name) name
/* The card's pow is not modelled in f64, and the arguments' check refuses what would need it. */
#define raise_each(values, count, power) (void)(power)

#include "ops/reduce/kernel/steps.h"

const tcemu_reduce_kernel tcemu_f64_reduce_kernel = {sizeof(real), clear, take, merge, finish};
