/* Reductions, scans and sorting. */
#ifndef TCEMU_REDUCE_H
#define TCEMU_REDUCE_H

#include <tcemu/operator.h>

TCEMU_BEGIN_DECLS

TCEMU_END_DECLS
#endif
