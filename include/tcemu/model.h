/* A model is an architecture: its cards, and a unit for each of its matrix instructions.
 * Everything here is constant and lives as long as the library. */
#ifndef TCEMU_MODEL_H
#define TCEMU_MODEL_H

#include <tcemu/unit.h>

TCEMU_BEGIN_DECLS

typedef enum tcemu_evidence {
    TCEMU_ASSUMED,    /* Nothing confirms it. */
    TCEMU_INFERRED,   /* A rule drawn from recorded neighbours gives it. */
    TCEMU_LITERATURE, /* The source states it. */
    TCEMU_RECORDED    /* A card's results for this very case were replayed with no mismatch. */
} tcemu_evidence;

typedef struct tcemu_instruction {
    const char *name;
    const tcemu_unit *unit;
    int m, n, k;
    tcemu_evidence evidence;
    const char *source;
} tcemu_instruction;

typedef struct tcemu_model {
    const char *name;
    const char *vendor;
    const char *const *cards;   /* The best known of them. Ends with NULL. */
    const char *const *targets; /* Such as "sm_90". Ends with NULL. */
    /* For an assumed model, the name of the one whose units it has. Otherwise NULL. */
    const char *like;
} tcemu_model;

TCEMU_API const char *tcemu_evidence_name(tcemu_evidence evidence);

/* NULL past the last. The models named "fma" and "exact" are references, not GPUs: their vendor is
 * "reference". */
TCEMU_API const tcemu_model *tcemu_model_at(size_t index);

/* The same for the models that nothing confirms, such as Jetson Orin's. tcemu_model_at leaves them
 * out, as they only repeat its units. */
TCEMU_API const tcemu_model *tcemu_assumed_model_at(size_t index);

TCEMU_API const tcemu_instruction *tcemu_model_instruction(const tcemu_model *model, size_t index);

/* Takes an architecture, a card or a target, in any case and with any punctuation, or a device name
 * as nvidia-smi or rocminfo prints it, such as "NVIDIA H100 80GB HBM3". */
TCEMU_API tcemu_status tcemu_model_find(const char *gpu, const tcemu_model **model,
                                        tcemu_error *error);

/* The constant name that `gpu` is known by, as "T4" for "Tesla T4". NULL if it names no card, as an
 * architecture or a target does. */
TCEMU_API const char *tcemu_short_card_name(const char *gpu);

/* Finds the instruction that has this name and these formats. NULL and TCEMU_NO_FORMAT leave a
 * choice open, and so does a part of a name, such as "mma". Among several, the one that the
 * vendor's GEMMs use wins. PTX's full spelling and AMD's mnemonics are accepted. */
TCEMU_API tcemu_status tcemu_instruction_find(const tcemu_model *model, const char *name,
                                              tcemu_format a, tcemu_format b,
                                              tcemu_format accumulator,
                                              const tcemu_instruction **instruction,
                                              tcemu_error *error);

/* The format in which a model multiplies data stored as `stored` when none is asked for: the same
 * one, except that f32 becomes tf32 where that is all there is, and that f32 and f64 become f16
 * where there is nothing as wide. */
TCEMU_API tcemu_format tcemu_model_input_format(const tcemu_model *model, tcemu_format stored);

TCEMU_END_DECLS
#endif
