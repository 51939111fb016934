/* Fused attention. */
#ifndef TCEMU_ATTENTION_H
#define TCEMU_ATTENTION_H

#include <tcemu/operator.h>

TCEMU_BEGIN_DECLS

TCEMU_END_DECLS
#endif
