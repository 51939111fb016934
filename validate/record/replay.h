/* Running a recording's operands on a unit, and comparing the bits. */
#ifndef TCEMU_RECORD_REPLAY_H
#define TCEMU_RECORD_REPLAY_H

#include "io/recording.h"

struct replay_options {
    const char *kernel; /* NULL for the fastest, and "all" for each in turn */
    int threads;
};

struct replay {
    size_t compared, mismatches; /* A result that several kernels get wrong counts once. */
    uint64_t vector_tiles, scalar_tiles;
    json_t *first_mismatch; /* With its operands in hex, for the caller to release. Or NULL. */
};

/* `k` is the instruction's, or 0 if there is none. */
tcemu_status replay_recording(io_recording *recording, const tcemu_unit *unit, size_t k,
                              struct replay_options options, struct replay *replay,
                              tcemu_error *error);

#endif
