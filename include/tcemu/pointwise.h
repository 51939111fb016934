/* Operators that compute each element by itself. */
#ifndef TCEMU_POINTWISE_H
#define TCEMU_POINTWISE_H

#include <tcemu/operator.h>

TCEMU_BEGIN_DECLS

TCEMU_END_DECLS
#endif
