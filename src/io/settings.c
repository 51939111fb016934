#include "io/settings.h"

#include "base/fields.h"
#include "io/stream.h"
#include "ops/gemm/plan.h"
#include "unit/unit.h"

#include <string.h>

static tcemu_status check_reserved(const json_t *settings, tcemu_error *error)
{
    static const char *const names[] = {"gpu", "instruction"};
    for (size_t i = 0; i < TCEMU_COUNT(names); i++) {
        const json_t *value = json_object_get(settings, names[i]);
        if (value && !json_is_string(value))
            return IO_FAIL(error, "\"%s\" must be a string", names[i]);
    }
    return io_json_check_version(json_object_get(settings, "version"), TCEMU_SETTINGS_VERSION,
                                 error);
}

tcemu_status io_settings_read(FILE *stream, json_t **settings, tcemu_error *error)
{
    TCEMU_TRY(io_json_read(stream, IO_MAX_SETTINGS_MIB, settings, error));
    io_json_make_printable(*settings);
    tcemu_status status = check_reserved(*settings, error);
    if (status != TCEMU_OK) {
        json_decref(*settings);
        *settings = NULL;
    }
    return status;
}

static tcemu_status parse_settings(FILE *stream, void *settings, tcemu_error *error)
{
    return io_settings_read(stream, (json_t **)settings, error);
}

tcemu_status io_settings_load(const char *path, json_t **settings, tcemu_error *error)
{
    *settings = NULL;
    return io_read_file(path, parse_settings, (void *)settings, error);
}

static bool is_parameter(const char *key, bool of_unit)
{
    bool names_unit = strcmp(key, "gpu") == 0 || strcmp(key, "instruction") == 0;
    return strcmp(key, "version") != 0 && strcmp(key, "comment") != 0 && !(of_unit && names_unit);
}

/* Changes whichever of `unit` and `plan` is not NULL. */
static tcemu_status apply(json_t *settings, tcemu_unit *unit, tcemu_plan *plan, tcemu_text *words,
                          tcemu_error *error)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(settings, key, value)
    {
        char number[TCEMU_VALUE_SIZE];
        const char *text = json_string_value(value);
        if (!is_parameter(key, unit != NULL))
            continue;
        tcemu_phrase name = tcemu_shown(key);
        if (json_is_boolean(value)) {
            text = json_is_true(value) ? "true" : "false";
        } else if (json_is_number(value)) {
            snprintf(number, sizeof number, "%.17g", json_number_value(value));
            text = number;
        } else if (!text) {
            return IO_FAIL(error, "\"%s\" must be a string, a number, true or false", name.text);
        }
        TCEMU_TRY(unit ? tcemu_unit_set(unit, name.text, text, error)
                       : tcemu_plan_set(plan, name.text, text, error));
        tcemu_text_add(words, "%s%s=%s", words->length ? "," : "", key, text);
    }
    return TCEMU_OK;
}

tcemu_status io_settings_words(json_t *settings, bool of_unit, tcemu_text *words,
                               tcemu_error *error)
{
    tcemu_unit unit = {0};
    tcemu_plan plan = {0};
    return apply(settings, of_unit ? &unit : NULL, &plan, words, error);
}
