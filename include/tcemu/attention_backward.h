/* The gradients of fused attention. */
#ifndef TCEMU_ATTENTION_BACKWARD_H
#define TCEMU_ATTENTION_BACKWARD_H

#include <tcemu/operator.h>

TCEMU_BEGIN_DECLS

TCEMU_END_DECLS
#endif
