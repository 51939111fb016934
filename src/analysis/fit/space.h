/* The space that is searched: all the units with a given signature. Each parameter that the
 * signature leaves free is an axis, with a list of values. The axes come from the unit's own table,
 * so a new parameter is searched with no change here. */
#ifndef TCEMU_ANALYSIS_FIT_SPACE_H
#define TCEMU_ANALYSIS_FIT_SPACE_H

#include "analysis/fit/cases.h"
#include "base/sizes.h"

enum {
    TCEMU_MAX_AXES = sizeof(tcemu_unit) / sizeof(int),
    TCEMU_MOST_DATAPATHS = 128
};

typedef struct tcemu_axis {
    const char *name;
    size_t offset;
    int *values;
    int count;
    /* An axis is one of these two, or else a list of named choices. */
    bool graded; /* Its effect grows along it, so the values that fit are taken to be a range. */
    bool counts; /* Its values are numbers, such as block sizes, but each must be tried. */
} tcemu_axis;

typedef struct tcemu_space {
    tcemu_signature signature;
    int most_block;   /* The largest block size to try. */
    tcemu_unit plain; /* The defaults, in the signature's formats. */
    tcemu_axis axes[TCEMU_MAX_AXES];
    int axis_count;
} tcemu_space;

/* Takes a signature that tcemu_signature_read has passed. Needs freeing after a failure too. */
tcemu_status tcemu_space_create(const tcemu_signature *signature, tcemu_space *space,
                                tcemu_error *error);
void tcemu_space_free(tcemu_space *space);

/* Gives a unit the signature's formats, and resets parameters that others leave without effect.
 * Returns whether it is then a valid unit whose steps fit in the signature's k. */
bool tcemu_space_settle(const tcemu_space *space, tcemu_unit *unit);

/* `unit` with one parameter changed. False if that unit is not valid, or is no different. */
bool tcemu_space_move(const tcemu_space *space, const tcemu_unit *unit, const tcemu_axis *axis,
                      int index, tcemu_unit *moved);

/* The distinct datapaths of all the models, in the signature's formats. Returns their number. */
size_t tcemu_known_datapaths(const tcemu_space *space, tcemu_unit units[TCEMU_MOST_DATAPATHS]);

/* Where a unit's value stands on the axis, or the nearest one does. */
int tcemu_axis_index(const tcemu_axis *axis, const tcemu_unit *unit);

static inline int *tcemu_axis_field(const tcemu_axis *axis, tcemu_unit *unit)
{
    return (int *)((char *)unit + axis->offset);
}

/* Whether the value after `index` continues a range. Named choices each stand alone. */
static inline bool tcemu_axis_runs_on(const tcemu_axis *axis, int index)
{
    return axis->graded || (axis->counts && axis->values[index + 1] == axis->values[index] + 1);
}

static inline bool tcemu_same_unit(const tcemu_unit *left, const tcemu_unit *right)
{
    return memcmp(left, right, sizeof *left) == 0;
}

#endif
