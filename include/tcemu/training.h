/* Optimisers, and gradients that are gathered by index. */
#ifndef TCEMU_TRAINING_H
#define TCEMU_TRAINING_H

#include <tcemu/operator.h>

TCEMU_BEGIN_DECLS

TCEMU_END_DECLS
#endif
