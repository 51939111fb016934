/* Softmax and the losses. */
#ifndef TCEMU_SOFTMAX_H
#define TCEMU_SOFTMAX_H

#include <tcemu/operator.h>

TCEMU_BEGIN_DECLS

TCEMU_END_DECLS
#endif
