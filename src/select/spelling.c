#include "select/spelling.h"

#include "base/fields.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool push(tcemu_spelling *spelling, const char *word)
{
    if (spelling->count == TCEMU_MAX_WORDS)
        return false;
    snprintf(spelling->words[spelling->count++], TCEMU_WORD_SIZE, "%s", word);
    return true;
}

static bool family_is(const tcemu_spelling *spelling, const char *family)
{
    return spelling->count && strcmp(spelling->words[0], family) == 0;
}

static bool has_word(const tcemu_spelling *spelling, const char *word)
{
    for (size_t i = 0; i < spelling->count; i++) {
        if (strcmp(spelling->words[i], word) == 0)
            return true;
    }
    return false;
}

static bool changes_no_result(const tcemu_spelling *spelling, const char *word)
{
    static const char *const words[] = {"sync", "aligned",     "row",  "col",
                                        "mma",  "mma_async",   "ws",   "rn",
                                        "",     "block_scale", "popc", NULL};
    int index = 0;
    return spelling->count &&
           (tcemu_choose("", words, word, &index, NULL) == TCEMU_OK ||
            starts_with(word, "cta_group::") || starts_with(word, "collector::"));
}

static bool is_shape(const char *word)
{
    return word[0] == 'm' && isdigit((unsigned char)word[1]);
}

static bool push_word(tcemu_spelling *spelling, const char *word)
{
    char shape[TCEMU_WORD_SIZE];
    const char *depth = strchr(word, 'k');
    if (changes_no_result(spelling, word))
        return true;
    if (starts_with(word, "v_") && strchr(word + 2, '_')) {
        const char *rest = strchr(word + 2, '_');
        snprintf(shape, sizeof shape, "%.*s", (int)(rest - word - 2), word + 2);
        return push(spelling, shape) && push(spelling, rest + 1);
    }
    /* One entry stands for every m and n of the instructions that leave them open. */
    bool wgmma = family_is(spelling, "wgmma");
    if ((wgmma || family_is(spelling, "tcgen05")) && is_shape(word) && depth) {
        snprintf(shape, sizeof shape, "%s%s", wgmma ? "m64n8" : "m128n8", depth);
        return push(spelling, shape);
    }
    if (strcmp(word, "kind::f16") == 0)
        return push(spelling, "m128n8k16");
    if (starts_with(word, "kind::") || starts_with(word, "scale_vec::"))
        return push(spelling, strrchr(word, ':') + 1);
    if (starts_with(word, "sp::"))
        return push(spelling, "sp");
    if (strcmp(word, "block16") == 0)
        return push(spelling, "4x");
    if (strcmp(word, "block32") == 0)
        return push(spelling, has_word(spelling, "mxf8f6f4") ? "1x" : "2x");
    return push(spelling, word);
}

static bool is_type(const char *word)
{
    return strcmp(word, "f16") == 0 || strcmp(word, "f32") == 0;
}

/* PTX names only D and C in wmma's f16 forms. */
static bool name_wmma_inputs(tcemu_spelling *spelling)
{
    if (!family_is(spelling, "wmma") || spelling->count != 4 || !is_type(spelling->words[2]) ||
        !is_type(spelling->words[3]))
        return true;
    const char *c_type = strcmp(spelling->words[--spelling->count], "f16") == 0 ? "f16" : "f32";
    push(spelling, "f16");
    push(spelling, "f16");
    return push(spelling, c_type);
}

/* Words that make another instruction of the same shape and types. */
static bool is_modifier(const char *word)
{
    static const char *const words[] = {"satfinite", "xor", "rz", "rm", "rp", NULL};
    int index = 0;
    return tcemu_choose("", words, word, &index, NULL) == TCEMU_OK;
}

bool tcemu_spell(const char *name, tcemu_spelling *spelling)
{
    spelling->count = 0;
    while (*name) {
        char word[TCEMU_WORD_SIZE] = "";
        size_t length = strcspn(name, ".");
        if (length >= sizeof word)
            return false;
        for (size_t i = 0; i < length; i++)
            word[i] = (char)tolower((unsigned char)name[i]);
        if (!push_word(spelling, word))
            return false;
        name += length + (name[length] == '.');
    }
    return name_wmma_inputs(spelling);
}

bool tcemu_spelling_within(const tcemu_spelling *part, const tcemu_spelling *whole)
{
    for (size_t i = 0; i < whole->count; i++) {
        const char *word = whole->words[i];
        if ((is_modifier(word) || strcmp(word, "sp") == 0) && !has_word(part, word))
            return false;
    }
    /* PTX puts modifiers in a different place in each family, and CUTLASS the shape after the
     * kind. */
    size_t next = 0;
    for (size_t i = 0; i < part->count; i++) {
        const char *word = part->words[i];
        if ((is_modifier(word) || is_shape(word) || strcmp(word, "and") == 0) &&
            has_word(whole, word))
            continue;
        while (next < whole->count && strcmp(word, whole->words[next]) != 0)
            next++;
        if (next++ >= whole->count)
            return false;
    }
    return true;
}
