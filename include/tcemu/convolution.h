/* Convolution. */
#ifndef TCEMU_CONVOLUTION_H
#define TCEMU_CONVOLUTION_H

#include <tcemu/operator.h>

TCEMU_BEGIN_DECLS

TCEMU_END_DECLS
#endif
