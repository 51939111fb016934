/* The units that differ from a given one in a single parameter. */
#ifndef TCEMU_RECORD_NEIGHBOURS_H
#define TCEMU_RECORD_NEIGHBOURS_H

#include <tcemu/unit.h>

struct neighbour {
    const tcemu_unit *unit; /* valid, and lasts only for the visit */
    const char *parameter, *value;
    const char *own_value;
};

/* Returns false to leave out this parameter's further numbers in the same direction. */
typedef bool (*neighbour_visitor)(const struct neighbour *neighbour, void *context);

/* Visits every other choice of each parameter. Up to 64 numbers are visited each way from the
 * unit's own, or upward if it has a word such as "none". Changes of an operand's format are left
 * out: they cannot even read the same recording. So are parameters that only another summation
 * reads. */
tcemu_status neighbours_visit(const tcemu_unit *unit, neighbour_visitor visit, void *context,
                              tcemu_error *error);

#endif
