/* The card's random numbers. */
#ifndef TCEMU_RANDOM_H
#define TCEMU_RANDOM_H

#include <tcemu/operator.h>

TCEMU_BEGIN_DECLS

TCEMU_END_DECLS
#endif
