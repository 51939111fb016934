/* Units for tests. The caller frees those that it gets as a `tcemu_unit *`. */
#ifndef TCEMU_TESTS_UNITS_H
#define TCEMU_TESTS_UNITS_H

#include "base/text.h"
#include "support/harness.h"

/* A copy of `base`, or of the defaults for NULL, with settings such as "block_size=8 nan=quiet". */
tcemu_unit *unit_with(const tcemu_unit *base, const char *settings);

/* Any valid unit. `random` is the state of tcemu_random_bits. */
tcemu_unit *random_unit(uint64_t *random);

/* An integer parameter's value, or 0 if it is set to a word such as "none". */
int unit_number(const tcemu_unit *unit, const char *name);

/* Whether a parameter has this value. */
bool unit_has(const tcemu_unit *unit, const char *name, const char *wanted);

/* The settings that differ from the defaults, valid until this thread's next call. */
const char *unit_text(const tcemu_unit *unit);

/* The instruction that a GPU's GEMMs use for these formats. */
const tcemu_instruction *instruction_of(const char *gpu, tcemu_format input,
                                        tcemu_format accumulator);

/* The caller frees it. */
tcemu_card *card_named(const char *gpu);

/* Counts through every instruction of every model, then gives NULL. `model` may be NULL. */
const tcemu_instruction *instruction_at(size_t index, const tcemu_model **model);

#endif
