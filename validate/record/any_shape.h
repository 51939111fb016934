#ifndef TCEMU_RECORD_ANY_SHAPE_H
#define TCEMU_RECORD_ANY_SHAPE_H

#include "record/card.h"

/* card_run for tiles of any m and n: each goes in the corner of a whole one, beside zeros. */
tcemu_status card_run_any_shape(struct card_kernel *kernel,
                                const struct card_instruction *instruction,
                                const struct card_tiles *tiles, tcemu_error *error);

#endif
