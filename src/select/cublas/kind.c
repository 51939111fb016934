#include "select/cublas/kind.h"

#include "base/fields.h"
#include "format/formats.h"

#include <stdlib.h>

enum {
    LETTERS = 26
};

static const char *const modes[] = {"plain",     "bias",     "add",           "mv", "fast",
                                    "fast+bias", "promoted", "promoted+bias", NULL};
static const char *const layouts[] = {"nn", "nt", "tn", "tt", NULL};
static const char *const scales[] = {"none", "tensor", "row", "1x128", "128x128", NULL};

char *tcemu_next_word(char **rest, const char *separators)
{
    char *word = *rest + strspn(*rest, separators);
    char *end = word + strcspn(word, separators);
    *rest = *end ? end + 1 : end;
    *end = '\0';
    return word;
}

tcemu_status tcemu_read_count(const char *word, uint32_t least, uint32_t *number,
                              tcemu_error *error)
{
    char *end = NULL;
    long long value = strtoll(word, &end, 10);
    if (end == word || *end || value < least || value > INT32_MAX)
        return TCEMU_FAIL(error, TCEMU_INVALID, "'%.40s' is not a number from %u to 2^31 - 1", word,
                          (unsigned)least);
    *number = (uint32_t)value;
    return TCEMU_OK;
}

const char *tcemu_read_plan_number(const char *text, size_t *number)
{
    for (*number = 0; *text >= 'A' && *text <= 'Z' && *number < INT32_MAX / LETTERS; text++)
        *number = (*number + (size_t)(*text - 'A')) * LETTERS;
    if (*text < 'a' || *text > 'z')
        return NULL;
    *number += (size_t)(*text - 'a');
    return text + 1;
}

tcemu_status tcemu_read_kind(char *text, tcemu_call_kind *kind, tcemu_error *error)
{
    int mode = 0;
    int scale = TCEMU_SCALES_NONE;
    TCEMU_TRY(tcemu_format_parse(tcemu_next_word(&text, "/"), &kind->format, error));
    TCEMU_TRY(tcemu_choose("mode", modes, tcemu_next_word(&text, "/"), &mode, error));
    TCEMU_TRY(tcemu_choose("layout", layouts, tcemu_next_word(&text, "/"), &kind->layout, error));
    kind->output = tcemu_stored_format(kind->format);
    if (*text) {
        TCEMU_TRY(tcemu_choose("scales", scales, tcemu_next_word(&text, "/"), &scale, error));
        TCEMU_TRY(tcemu_format_parse(text, &kind->output, error));
    }
    kind->mode = (tcemu_call_mode)mode;
    kind->scales = (tcemu_call_scales)scale;
    return TCEMU_OK;
}

tcemu_status tcemu_read_sizes(char *text, uint32_t sizes[TCEMU_SIZES], tcemu_error *error)
{
    for (int i = 0; i < TCEMU_SIZE_BATCH; i++) {
        const char *word = tcemu_next_word(&text, "x");
        sizes[i] = 0;
        if (strcmp(word, "*") != 0)
            TCEMU_TRY(tcemu_read_count(word, 1, &sizes[i], error));
    }
    return tcemu_read_count(*text ? text : "1", 1, &sizes[TCEMU_SIZE_BATCH], error);
}

tcemu_phrase tcemu_kind_text(const tcemu_call_kind *kind)
{
    tcemu_phrase text = tcemu_phrase_of("%s/%s/%s", tcemu_format_names[kind->format],
                                        modes[kind->mode], layouts[kind->layout]);
    if (kind->scales != TCEMU_SCALES_NONE || kind->output != tcemu_stored_format(kind->format))
        tcemu_phrase_add(&text, "/%s/%s", scales[kind->scales], tcemu_format_names[kind->output]);
    return text;
}
