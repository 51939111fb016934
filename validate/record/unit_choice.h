/* The unit with which a card's results are compared. */
#ifndef TCEMU_RECORD_UNIT_CHOICE_H
#define TCEMU_RECORD_UNIT_CHOICE_H

#include <tcemu/model.h>

struct unit_choice {
    const tcemu_model *model;             /* NULL for a unit that no model has */
    const tcemu_instruction *instruction; /* likewise */
    const tcemu_unit *unit;
};

/* Where the user's changes to a model's units come in. */
struct unit_chooser {
    /* Gets the model and its instruction, and sets the unit, which must outlast the comparison. */
    tcemu_status (*choose)(void *context, struct unit_choice *choice, tcemu_error *error);
    void *context;
    bool has_own_unit; /* It can also be asked with no model, and may then name one. */
};

#endif
