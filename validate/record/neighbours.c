#include "record/neighbours.h"

#include "base/error.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_STEPS = 64
};

struct walk {
    const tcemu_unit *original;
    tcemu_unit *changed;
    const tcemu_parameter *parameter;
    char own_value[TCEMU_VALUE_SIZE];
    neighbour_visitor visit;
    void *context;
};

static bool same_operands(const tcemu_unit *left, const tcemu_unit *right)
{
    static const tcemu_operand operands[] = {TCEMU_OPERAND_A, TCEMU_OPERAND_B, TCEMU_OPERAND_C,
                                             TCEMU_OPERAND_D, TCEMU_OPERAND_SCALE};
    for (size_t i = 0; i < TCEMU_COUNT(operands); i++) {
        if (tcemu_unit_format(left, operands[i]) != tcemu_unit_format(right, operands[i]))
            return false;
    }
    return true;
}

static bool try_value(const struct walk *walk, const char *value)
{
    const char *name = walk->parameter->name;
    if (strcmp(value, walk->own_value) == 0 || tcemu_unit_set(walk->changed, name, value, NULL) ||
        tcemu_unit_check(walk->changed, NULL) || !same_operands(walk->changed, walk->original))
        return true;
    return walk->visit(&(struct neighbour){walk->changed, name, value, walk->own_value},
                       walk->context);
}

static void try_numbers(const struct walk *walk, long number, long step)
{
    char value[TCEMU_VALUE_SIZE];
    for (int i = 0;
         i < MOST_STEPS && number >= walk->parameter->minimum && number <= walk->parameter->maximum;
         i++, number += step) {
        snprintf(value, sizeof value, "%ld", number);
        if (!try_value(walk, value))
            return;
    }
}

static void try_parameter(const struct walk *walk)
{
    const tcemu_parameter *parameter = walk->parameter;
    if (parameter->word)
        try_value(walk, parameter->word);
    for (const char *const *choice = parameter->choices; choice && *choice; choice++)
        try_value(walk, *choice);
    if (parameter->choices)
        return;
    char *end = NULL;
    long own = strtol(walk->own_value, &end, 10);
    try_numbers(walk, *end ? parameter->minimum : own + 1, 1);
    if (!*end)
        try_numbers(walk, own - 1, -1);
}

/* Such a parameter's help begins with its summation's name and a colon. */
static bool belongs_to_another(const tcemu_parameter *parameter, const char *summation)
{
    size_t word = strcspn(parameter->help, " :");
    return parameter->help[word] == ':' && strncmp(parameter->help, summation, word) != 0;
}

tcemu_status neighbours_visit(const tcemu_unit *unit, neighbour_visitor visit, void *context,
                              tcemu_error *error)
{
    struct walk walk = {.original = unit, .visit = visit, .context = context};
    char summation[TCEMU_VALUE_SIZE];
    TCEMU_TRY(tcemu_unit_get(unit, "summation", summation, error));
    for (size_t i = 0; (walk.parameter = tcemu_unit_parameter(i)); i++) {
        if (belongs_to_another(walk.parameter, summation))
            continue;
        TCEMU_TRY(tcemu_unit_get(unit, walk.parameter->name, walk.own_value, error));
        TCEMU_TRY(tcemu_unit_create(unit, &walk.changed, error));
        try_parameter(&walk);
        tcemu_unit_free(walk.changed);
    }
    return TCEMU_OK;
}
