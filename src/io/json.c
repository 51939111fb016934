#include "io/json.h"

#include "io/stream.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static size_t count_values(const char *text, size_t length)
{
    size_t count = 0;
    bool in_string = false;
    for (size_t i = 0; i < length && count <= IO_MAX_JSON_VALUES; i++) {
        if (text[i] == '"')
            in_string = !in_string;
        else if (in_string)
            i += text[i] == '\\';
        else
            count += text[i] == ',' || text[i] == '[' || text[i] == '{';
    }
    return count;
}

tcemu_status io_json_parse(const char *text, size_t length, size_t flags, json_t **object,
                           tcemu_error *error)
{
    *object = NULL;
    if (count_values(text, length) > IO_MAX_JSON_VALUES)
        return IO_FAIL(error, "more JSON values than the limit of %d", IO_MAX_JSON_VALUES);
    json_error_t fault;
    json_t *value = json_loadb(text, length, flags | JSON_REJECT_DUPLICATES, &fault);
    if (!value)
        io_make_printable(fault.text, IO_ONE_LINE);
    if (!value && !memchr(text, '\n', length))
        return IO_FAIL(error, "bad JSON at column %d: %s", fault.column, fault.text);
    if (!value)
        return IO_FAIL(error, "bad JSON at line %d, column %d: %s", fault.line, fault.column,
                       fault.text);
    if (!json_is_object(value)) {
        json_decref(value);
        return IO_FAIL(error, "expected a JSON object, found an array");
    }
    *object = value;
    return TCEMU_OK;
}

tcemu_status io_json_check_version(const json_t *version, int newest, tcemu_error *error)
{
    if (!version)
        return TCEMU_OK;
    char *end = NULL;
    double number = json_is_string(version) ? strtod(json_string_value(version), &end)
                                            : json_number_value(version);
    if ((end && *end) || number < 1 || number != floor(number))
        return IO_FAIL(error, "the version must be a whole number, 1 or more");
    if (number > newest)
        return TCEMU_FAIL(error, TCEMU_UNSUPPORTED,
                          "the file is of version %g, and tcemu %s reads up to version %d", number,
                          TCEMU_VERSION, newest);
    return TCEMU_OK;
}

tcemu_status io_json_read(FILE *stream, size_t limit_mib, json_t **object, tcemu_error *error)
{
    char *text = NULL;
    *object = NULL;
    TCEMU_TRY(io_read_text(stream, limit_mib, &text, error));
    tcemu_status status = *text ? io_json_parse(text, strlen(text), 0, object, error)
                                : IO_FAIL(error, "the file is empty");
    free(text);
    return status;
}

json_t *io_json_text(const char *text)
{
    if (!text)
        return json_null();
    json_t *string = strchr(text, '\n') ? NULL : json_string(text);
    if (string)
        return string;
    tcemu_phrase copy = tcemu_phrase_of("%s", text);
    io_make_printable(copy.text, IO_ONE_LINE);
    return json_string(copy.text);
}

void io_json_make_printable(json_t *object)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(object, key, value)
    {
        if (json_is_string(value))
            json_string_set(value, tcemu_shown(json_string_value(value)).text);
    }
}

json_t *io_json_number(double value)
{
    if (isnan(value))
        return json_string("nan");
    if (isinf(value))
        return json_string(value < 0 ? "-inf" : "inf");
    return json_real(value);
}

tcemu_status io_json_write(FILE *stream, const void *value, tcemu_error *error)
{
    char *text = json_dumps(value, JSON_INDENT(2) | JSON_ENSURE_ASCII);
    if (!text)
        return TCEMU_OUT_OF_MEMORY(error);
    io_make_printable(text, IO_KEEP_LINES); /* Delete is the one control that jansson leaves. */
    fprintf(stream, "%s\n", text);
    free(text);
    return TCEMU_OK;
}

/* Recordings and a checkpoint's index nest their values, and unit and plan files do not. */
static tcemu_status expect_settings(FILE *stream, void *unused, tcemu_error *error)
{
    json_t *old = NULL;
    (void)unused;
    bool is_flat = io_json_read(stream, 1, &old, NULL) == TCEMU_OK;
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(old, key, value) is_flat &= !json_is_array(value) && !json_is_object(value);
    json_decref(old);
    return is_flat
               ? TCEMU_OK
               : IO_FAIL(error, "it is no unit or plan file, and would be lost: name a new file");
}

tcemu_status io_json_save(const char *path, const json_t *value, tcemu_error *error)
{
    return io_replace_file(path, expect_settings, io_json_write, (void *)value, error);
}
