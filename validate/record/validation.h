/* Replaying every recording under some files and folders, and adding up the outcomes. */
#ifndef TCEMU_RECORD_VALIDATION_H
#define TCEMU_RECORD_VALIDATION_H

#include "record/replay.h"
#include "record/unit_choice.h"

struct validation_request {
    const char *const *paths;
    size_t path_count;
    const char *gpu, *instruction; /* Unless NULL, they replace each recording's own. */
    struct unit_chooser chooser;
    struct replay_options replay;
    void (*progress)(void *context, size_t results_compared);
    void *progress_context;
};

/* Adds to the object `report`:
 *
 *   recordings            a row for each file, card and instruction, with its counts and with its
 *                         first mismatch
 *   compared, mismatches  the totals
 *   failures              a message for each file or line that could not be replayed
 *   ignored               the files in folders that are no recordings
 *
 * Only a bad request fails, since one bad file must not hide the others' outcomes. */
tcemu_status validate_recordings(const struct validation_request *request, json_t *report,
                                 tcemu_error *error);

#endif
