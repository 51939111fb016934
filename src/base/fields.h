/* Setting and reading a struct's fields by name, from a table. */
#ifndef TCEMU_BASE_FIELDS_H
#define TCEMU_BASE_FIELDS_H

#include <stddef.h>
#include <tcemu/parameter.h>
#include <tcemu/status.h>

/* Of the files that hold a unit's or a plan's fields. */
#define TCEMU_SETTINGS_VERSION 1

/* The field is an int or an enum. A choice is stored as its index in `names`. */
typedef struct tcemu_field {
    tcemu_parameter parameter;
    size_t offset;
    int word_value; /* What `parameter.word` is stored as. */
    /* The names by index, which may be more than the parameter offers. NULL for an integer. */
    const char *const *names;
} tcemu_field;

typedef struct tcemu_fields {
    const char *owner; /* For messages. */
    const tcemu_field *fields;
    size_t count;
} tcemu_fields;

/* For a field that is of use with only some of an enumeration's values. Any of them can be set, so
 * that the struct's own check can say what is wrong with the others. */
#define TCEMU_SUBSET_FIELD(type, field, names, choices, help)                                      \
    {                                                                                              \
        {#field, help, choices, 0, 0, NULL}, offsetof(type, field), 0, names                       \
    }
#define TCEMU_CHOICE_FIELD(type, field, choices, help)                                             \
    TCEMU_SUBSET_FIELD(type, field, choices, choices, help)
#define TCEMU_INTEGER_FIELD(type, field, minimum, maximum, word, word_value, help)                 \
    {                                                                                              \
        {#field, help, NULL, minimum, maximum, word}, offsetof(type, field), word_value, NULL      \
    }

extern const char *const tcemu_boolean_names[];

/* Finds `name` in a list that ends with NULL, ignoring case and taking '_' for '-'. */
tcemu_status tcemu_choose(const char *what, const char *const *choices, const char *name,
                          int *index, tcemu_error *error);

const tcemu_parameter *tcemu_fields_at(const tcemu_fields *table, size_t index);
tcemu_status tcemu_fields_set(const tcemu_fields *table, void *object, const char *name,
                              const char *value, tcemu_error *error);
tcemu_status tcemu_fields_get(const tcemu_fields *table, const void *object, const char *name,
                              char value[TCEMU_VALUE_SIZE], tcemu_error *error);

#endif
