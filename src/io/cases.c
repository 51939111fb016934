#include "io/cases.h"

#include "io/cells.h"
#include "io/stream.h"
#include "io/text.h"

#include <stdlib.h>
#include <string.h>

static tcemu_status read_number(const json_t *item, double *value, tcemu_error *error)
{
    const char *text = json_string_value(item);
    if (!text) {
        *value = json_number_value(item);
        return json_is_number(item) ? TCEMU_OK
                                    : IO_FAIL(error, "expected a number, or one in a string");
    }
    const char *end = text;
    io_cell cell = io_read_cell(&end, "");
    if (cell.fault || *end)
        return IO_FAIL(error, "\"%s\" %s", io_excerpt(text, strlen(text)).text,
                       cell.fault ? cell.fault : "is not a number");
    *value = cell.value;
    return TCEMU_OK;
}

/* A list lies along `axis`. A single number is a list of one. */
static tcemu_status read_part(const json_t *line, const char *key, int axis, io_tensor *tensor,
                              tcemu_error *error)
{
    const json_t *given = json_object_get(line, key);
    if (!given)
        return IO_FAIL(error, "\"%s\" is missing", key);
    size_t shape[] = {1, 1, 1};
    shape[axis] = json_is_array(given) ? json_array_size(given) : 1;
    TCEMU_TRY(io_tensor_create(tensor, TCEMU_F64, 3, shape, error));
    tensor->typing = IO_NUMBERS;
    snprintf(tensor->name, sizeof tensor->name, "\"%s\"", key);
    for (size_t i = 0; i < shape[axis]; i++)
        TCEMU_TRY(io_at(read_number(json_is_array(given) ? json_array_get(given, i) : given,
                                    (double *)tensor->data + i, error),
                        error, "%s", tensor->name));
    return TCEMU_OK;
}

static tcemu_status read_case(const char *text, size_t length, bool first, io_recording *recording,
                              tcemu_error *error)
{
    TCEMU_TRY(io_json_parse(text, length, JSON_DECODE_INT_AS_REAL, &recording->metadata, error));
    json_t *line = recording->metadata;
    io_json_make_printable(line);
    if (first && !json_object_get(line, "a") && !json_object_get(line, "b") &&
        !json_object_get(line, "d"))
        return TCEMU_FAIL(error, TCEMU_UNSUPPORTED, "not a dot product: it has no a, b or d");
    if (io_json_check_version(json_object_get(line, "version"), IO_RECORDING_VERSION, error))
        return TCEMU_INVALID;
    if (!json_is_string(json_object_get(line, "gpu")))
        return IO_FAIL(error, "\"gpu\" must name a GPU");
    json_object_set(line, "device", json_object_get(line, "gpu"));
    recording->any_nan = true;
    TCEMU_TRY(read_part(line, "a", 2, &recording->a, error));
    TCEMU_TRY(read_part(line, "b", 1, &recording->b, error));
    TCEMU_TRY(read_part(line, "c", 2, &recording->c, error));
    TCEMU_TRY(read_part(line, "d", 2, &recording->d, error));
    if (json_object_get(line, "scale_a") || json_object_get(line, "scale_b")) {
        TCEMU_TRY(read_part(line, "scale_a", 2, &recording->scale_a, error));
        TCEMU_TRY(read_part(line, "scale_b", 1, &recording->scale_b, error));
    }
    return io_recording_check(recording, error);
}

static tcemu_status visit_lines(const char *text, io_case_visitor visit, void *context,
                                tcemu_error *error)
{
    size_t count = 0;
    for (size_t line = 1; *text; line++) {
        size_t length = strcspn(text, "\n");
        if (strspn(text, " \t\r") < length) {
            io_recording recording = {0};
            tcemu_status status = read_case(text, length, count++ == 0, &recording, error);
            if (status == TCEMU_OK)
                status = visit(&recording, line, context, error);
            io_recording_free(&recording);
            TCEMU_TRY(io_at(status, error, "line %zu", line));
        }
        text += length + (text[length] != '\0');
    }
    return count ? TCEMU_OK : IO_FAIL(error, "the file is empty");
}

tcemu_status io_cases_read(FILE *stream, io_case_visitor visit, void *context, tcemu_error *error)
{
    char *text = NULL;
    TCEMU_TRY(io_read_text(stream, IO_MAX_TEXT_MIB, &text, error));
    tcemu_status status = visit_lines(text, visit, context, error);
    free(text);
    return status;
}
