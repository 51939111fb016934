/* Pooling and interpolation. */
#ifndef TCEMU_RESAMPLE_H
#define TCEMU_RESAMPLE_H

#include <tcemu/operator.h>

TCEMU_BEGIN_DECLS

TCEMU_END_DECLS
#endif
