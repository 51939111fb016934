/* The special-function unit, and CUDA's math functions. */
#ifndef TCEMU_MATH_H
#define TCEMU_MATH_H

#include <tcemu/operator.h>

TCEMU_BEGIN_DECLS

TCEMU_END_DECLS
#endif
