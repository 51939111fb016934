/* Unit files and plan files. */
#include "fuzz.h"

#include "io/settings.h"

#include <stdlib.h>
#include <tcemu/card.h>

tcemu_status fuzz_parse(FILE *stream, tcemu_error *error)
{
    json_t *settings = NULL;
    tcemu_text words = {0};
    tcemu_status status = io_settings_read(stream, &settings, error);
    if (status == TCEMU_OK) {
        io_settings_words(settings, false, &words, error);
        words.length = 0;
        status = io_settings_words(settings, true, &words, error);
    }
    if (status == TCEMU_OK) {
        const tcemu_request request = {.size = sizeof request,
                                       .unit_changes = words.length ? words.data : ""};
        tcemu_choice *choice = NULL;
        status = tcemu_resolve(NULL, &request, NULL, &choice, error);
        tcemu_choice_free(choice);
    }
    json_decref(settings);
    free(words.data);
    return status;
}
