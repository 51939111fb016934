#include "base/fields.h"

#include "base/error.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *const tcemu_boolean_names[] = {"false", "true", NULL};

/* Not tolower, which in a Turkish locale does not make an i of an I. */
static int fold(char letter)
{
    if (letter >= 'A' && letter <= 'Z')
        return letter - 'A' + 'a';
    return letter == '_' ? '-' : letter;
}

static bool same_name(const char *left, const char *right)
{
    while (*left && fold(*left) == fold(*right)) {
        left++;
        right++;
    }
    return !*left && !*right;
}

tcemu_status tcemu_choose(const char *what, const char *const *choices, const char *name,
                          int *index, tcemu_error *error)
{
    if (!name)
        return TCEMU_FAIL(error, TCEMU_INVALID, "no %s was given", what);
    for (int i = 0; choices[i]; i++) {
        if (same_name(choices[i], name)) {
            *index = i;
            return TCEMU_OK;
        }
    }
    tcemu_error_set(error, "unknown %s '%.100s'; choose from", what, name);
    for (int i = 0; choices[i]; i++)
        tcemu_error_append(error, "%s %s", i ? "," : "", choices[i]);
    return TCEMU_INVALID;
}

static const tcemu_field *find_field(const tcemu_fields *table, const char *name,
                                     tcemu_error *error)
{
    for (size_t i = 0; i < table->count; i++) {
        if (same_name(table->fields[i].parameter.name, name))
            return &table->fields[i];
    }
    tcemu_error_set(error, "unknown %s parameter '%.100s'; choose from", table->owner, name);
    for (size_t i = 0; i < table->count; i++)
        tcemu_error_append(error, "%s %s", i ? "," : "", table->fields[i].parameter.name);
    return NULL;
}

static tcemu_status parse_choice(const tcemu_field *field, const char *text, int *value,
                                 tcemu_error *error)
{
    if (tcemu_choose(field->parameter.name, field->names, text, value, NULL) == TCEMU_OK)
        return TCEMU_OK;
    /* This fails too, and lists only what is offered. */
    return tcemu_choose(field->parameter.name, field->parameter.choices, text, value, error);
}

static tcemu_status parse_integer(const tcemu_field *field, const char *text, int *value,
                                  tcemu_error *error)
{
    const tcemu_parameter *parameter = &field->parameter;
    if (parameter->word && same_name(parameter->word, text)) {
        *value = field->word_value;
        return TCEMU_OK;
    }
    char *end = NULL;
    long long number = strtoll(text, &end, 10);
    if (end == text || *end || number < parameter->minimum || number > parameter->maximum)
        return TCEMU_FAIL(error, TCEMU_INVALID,
                          "%s must be an integer from %d to %d%s%s, not '%.100s'", parameter->name,
                          parameter->minimum, parameter->maximum, parameter->word ? " or " : "",
                          parameter->word ? parameter->word : "", text);
    *value = (int)number;
    return TCEMU_OK;
}

const tcemu_parameter *tcemu_fields_at(const tcemu_fields *table, size_t index)
{
    return index < table->count ? &table->fields[index].parameter : NULL;
}

tcemu_status tcemu_fields_set(const tcemu_fields *table, void *object, const char *name,
                              const char *value, tcemu_error *error)
{
    if (!object || !name || !value)
        return TCEMU_FAIL(error, TCEMU_INVALID, "the %s, name or value is NULL", table->owner);
    const tcemu_field *field = find_field(table, name, error);
    if (!field)
        return TCEMU_INVALID;
    int number = 0;
    TCEMU_TRY(field->names ? parse_choice(field, value, &number, error)
                           : parse_integer(field, value, &number, error));
    memcpy((char *)object + field->offset, &number, sizeof number);
    return TCEMU_OK;
}

tcemu_status tcemu_fields_get(const tcemu_fields *table, const void *object, const char *name,
                              char value[TCEMU_VALUE_SIZE], tcemu_error *error)
{
    if (!object || !name || !value)
        return TCEMU_FAIL(error, TCEMU_INVALID, "the %s, name or value is NULL", table->owner);
    const tcemu_field *field = find_field(table, name, error);
    if (!field)
        return TCEMU_INVALID;
    int number = 0;
    memcpy(&number, (const char *)object + field->offset, sizeof number);
    if (field->names)
        snprintf(value, TCEMU_VALUE_SIZE, "%s", field->names[number]);
    else if (field->parameter.word && number == field->word_value)
        snprintf(value, TCEMU_VALUE_SIZE, "%s", field->parameter.word);
    else
        snprintf(value, TCEMU_VALUE_SIZE, "%d", number);
    return TCEMU_OK;
}
