/* Recordings: tiles on which a card computed d = a b + c with one instruction. */
#ifndef TCEMU_IO_RECORDING_H
#define TCEMU_IO_RECORDING_H

#include "io/json.h"
#include "io/tensor.h"

#include <stdio.h>

#define IO_RECORDING_VERSION 1

/* The metadata has this key if d is a model's, and no card's. */
#define IO_PREDICTED "predicted"

typedef struct io_recording {
    io_tensor a, b;             /* [tiles, m, k] and [tiles, k, n]. */
    io_tensor c, d;             /* [tiles, m, n]. */
    io_tensor scale_a, scale_b; /* [tiles, m, blocks] and [tiles, blocks, n], or absent. */
    json_t *metadata;           /* Strings: device, arch, instruction, source and any others. */
    bool any_nan;               /* It gives values, not bits, so one NaN is as good as another. */
} io_recording;

/* Both check the shapes and the version. The recording needs freeing after a failure too. */
tcemu_status io_recording_load(const char *path, io_recording *recording, tcemu_error *error);
tcemu_status io_recording_read(FILE *stream, io_recording *recording, tcemu_error *error);
void io_recording_free(io_recording *recording);

/* Checks that the shapes fit together. */
tcemu_status io_recording_check(const io_recording *recording, tcemu_error *error);

/* Atomically, with the version added to the metadata. It fails rather than replace another card's
 * recording, or tensors that are no recording. */
tcemu_status io_recording_save(const char *path, const io_recording *recording, tcemu_error *error);

/* NULL if the metadata lacks the key. */
const char *io_recording_text(const io_recording *recording, const char *key);

/* The model and the instruction that the metadata names. `gpu`, if not NULL, replaces its card. */
tcemu_status io_recording_instruction(const io_recording *recording, const char *gpu,
                                      const tcemu_model **model,
                                      const tcemu_instruction **instruction, tcemu_error *error);

/* Gives every tensor the unit's format. Fails if one holds another, unless it is IO_NUMBERS and
 * each of its values is exact. */
tcemu_status io_recording_set_formats(io_recording *recording, const tcemu_unit *unit,
                                      tcemu_error *error);

/* Extends a short k to the instruction's with zero products, as the card saw it. */
tcemu_status io_recording_pad(io_recording *recording, size_t k, tcemu_error *error);

/* Everything but `d`. */
tcemu_gemm_args io_recording_args(const io_recording *recording);

#endif
