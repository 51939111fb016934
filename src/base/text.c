#include "base/text.h"

#include <stdlib.h>
#include <string.h>

tcemu_phrase tcemu_phrase_of(const char *format, ...)
{
    tcemu_phrase phrase;
    va_list arguments;
    va_start(arguments, format);
    tcemu_vformat(phrase.text, sizeof phrase.text, format, arguments);
    va_end(arguments);
    return phrase;
}

void tcemu_phrase_add(tcemu_phrase *phrase, const char *format, ...)
{
    size_t used = strlen(phrase->text);
    va_list arguments;
    va_start(arguments, format);
    tcemu_vformat(phrase->text + used, sizeof phrase->text - used, format, arguments);
    va_end(arguments);
}

static bool reserve(tcemu_text *text, size_t more)
{
    size_t needed = text->length + more + 1;
    if (!text->failed && needed > text->capacity) {
        char *data = realloc(text->data, 2 * needed);
        text->failed = !data;
        if (data) {
            text->data = data;
            text->capacity = 2 * needed;
        }
    }
    return !text->failed;
}

void tcemu_text_add(tcemu_text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = tcemu_vformat(NULL, 0, format, arguments);
    va_end(arguments);
    text->failed = text->failed || length < 0;
    if (!reserve(text, (size_t)length))
        return;
    va_start(arguments, format);
    tcemu_vformat(text->data + text->length, (size_t)length + 1, format, arguments);
    va_end(arguments);
    text->length += (size_t)length;
}

tcemu_status tcemu_text_finish(tcemu_text *text, char **string, tcemu_error *error)
{
    tcemu_text_add(text, "%s", "");
    tcemu_text whole = *text;
    *text = (tcemu_text){0};
    if (whole.failed) {
        free(whole.data);
        return TCEMU_OUT_OF_MEMORY(error);
    }
    *string = whole.data;
    return TCEMU_OK;
}
