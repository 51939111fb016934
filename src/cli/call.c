#include "cli/command.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

struct cli_owned {
    void *object;
    void (*release)(void *);
    struct cli_owned *older;
};

tcemu_status cli_own(cli_call *call, void *object, void (*release)(void *))
{
    struct cli_owned *owned = malloc(sizeof *owned);
    if (!owned) {
        release(object);
        return TCEMU_OUT_OF_MEMORY(call->error);
    }
    *owned = (struct cli_owned){object, release, call->owned};
    call->owned = owned;
    return TCEMU_OK;
}

static void release_json(void *value)
{
    json_decref(value);
}

tcemu_status cli_own_json(cli_call *call, json_t *value)
{
    return value ? cli_own(call, value, release_json) : TCEMU_OUT_OF_MEMORY(call->error);
}

void *cli_allocate(cli_call *call, size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size ? size : 1);
    if (!memory) {
        tcemu_error_set(call->error, "out of memory");
        return NULL;
    }
    return cli_own(call, memory, free) == TCEMU_OK ? memory : NULL;
}

void cli_release_all(cli_call *call)
{
    while (call->owned) {
        struct cli_owned *owned = call->owned;
        call->owned = owned->older;
        owned->release(owned->object);
        free(owned);
    }
}

tcemu_status cli_split(cli_call *call, const char *text, cli_list *parts)
{
    size_t size = strlen(text) + 1;
    char *copy = cli_allocate(call, size, 1);
    *parts = (cli_list){(const char **)cli_allocate(call, size, sizeof *parts->items), 0};
    if (!copy || !parts->items)
        return TCEMU_NO_MEMORY;
    memcpy(copy, text, size);
    while (copy)
        parts->items[parts->count++] = strsep(&copy, ",");
    return TCEMU_OK;
}

void cli_note(cli_call *call, const char *format, ...)
{
    char text[sizeof call->error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    io_make_printable(text, IO_ONE_LINE);

    if (!json_object_get(call->report, "notes"))
        cli_report(call, "notes", json_array());
    json_t *notes = json_object_get(call->report, "notes");
    for (size_t i = 0; i < json_array_size(notes); i++)
        if (strcmp(json_string_value(json_array_get(notes, i)), text) == 0)
            return;
    json_array_append_new(notes, json_string(text));
    if (!call->quiet && !call->json) {
        fflush(stdout);
        cli_print(stderr, "note: %s\n", text);
    }
}

void cli_report(cli_call *call, const char *key, json_t *value)
{
    json_object_set_new(call->report, key, value);
}

void cli_print(FILE *stream, const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0) {
        fputs("(out of memory)\n", stream);
        return;
    }
    io_make_printable(text, IO_KEEP_LINES);
    fputs(text, stream);
    free(text);
}
