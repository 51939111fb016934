/* Normalisation layers. */
#ifndef TCEMU_NORM_H
#define TCEMU_NORM_H

#include <tcemu/operator.h>

TCEMU_BEGIN_DECLS

TCEMU_END_DECLS
#endif
