/* Running a live card's instructions, saving what it gives, and comparing that with its model. */
#ifndef TCEMU_RECORD_SESSION_H
#define TCEMU_RECORD_SESSION_H

#include "record/card.h"
#include "record/unit_choice.h"

#include <tcemu/gemm.h>

/* What became of one instruction. */
struct session_outcome {
    const char *instruction;
    bool compared;
    uint64_t results, mismatches;
    const char *file;    /* or NULL */
    const char *failure; /* or NULL */
};

struct session_request {
    const char *gpu;          /* the model to compare with, or NULL for the card's own */
    const char *folder;       /* or NULL for one named after the card */
    const char *const *names; /* names, their parts or patterns; none asks for every instruction */
    size_t name_count;
    uint64_t seed;
    struct unit_chooser chooser;

    /* Never called for two instructions at once. */
    void (*finished)(const struct session_outcome *outcome, void *context);
    void *context;
    tcemu_progress progress; /* only for session_stream */
    void *progress_context;
};

struct session {
    struct session_request request;
    struct card *card;
    const tcemu_model *model; /* NULL for a card that nobody has modelled */
    char default_folder[sizeof((struct card_info *)0)->device];

    uint64_t results, mismatches; /* of the instructions that were compared */
    size_t unmodelled, failed;
};

/* The session borrows the card, and needs no freeing. It fills in request.folder. */
tcemu_status session_start(struct session *session, struct card *card,
                           const struct session_request *request, tcemu_error *error);

/* A card that cannot run one instruction may well run the next. So in each of these, that failure
 * is only counted, and reported in the instruction's outcome. */

/* Saves `cases` seeded tiles of each instruction. */
tcemu_status session_record(struct session *session, size_t cases, tcemu_error *error);

/* Runs the a, b and c of a recording, on the first of the names if there is one. It saves the
 * results under the same file name, and never over an existing file. */
tcemu_status session_rerun(struct session *session, const char *input, tcemu_error *error);

/* Compares at least `results` results of each instruction, and saves up to `keep` mismatches. */
tcemu_status session_stream(struct session *session, uint64_t results, size_t keep, int threads,
                            tcemu_error *error);

#endif
