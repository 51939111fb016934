/* Finding a model by what people call their GPU. */
#include "select/find_model.h"

#include "tables.h"

#include <ctype.h>

const char *tcemu_evidence_name(tcemu_evidence evidence)
{
    static const char *const names[] = {"assumed", "inferred", "literature", "recorded"};
    return (size_t)evidence < TCEMU_COUNT(names) ? names[evidence] : NULL;
}

const tcemu_model *tcemu_model_at(size_t index)
{
    for (size_t i = 0; tcemu_model_tables[i]; i++) {
        if (i == index)
            return &tcemu_model_tables[i]->model;
    }
    return NULL;
}

const tcemu_instruction *tcemu_model_instruction(const tcemu_model *model, size_t index)
{
    const tcemu_model_table *table = (const tcemu_model_table *)model;
    return table && index < table->count ? &table->instructions[index] : NULL;
}

static bool in_word(const char *text)
{
    return isalnum((unsigned char)*text);
}

static const char *skip_punctuation(const char *text)
{
    while (*text && !in_word(text))
        text++;
    return text;
}

/* Where `name` ends, if `text` begins with it and a word ends there too. */
static const char *after_name(const char *text, const char *name)
{
    for (; *(name = skip_punctuation(name)); name++, text++) {
        text = skip_punctuation(text);
        if (tolower((unsigned char)*text) != tolower((unsigned char)*name))
            return NULL;
    }
    return in_word(text) ? NULL : text;
}

bool tcemu_is_name(const char *text, const char *name)
{
    const char *end = after_name(text, name);
    return end && !*skip_punctuation(end);
}

/* ROCm writes a target's features after it, as in gfx942:sramecc+:xnack-. */
static bool is_target(const char *text, const char *name)
{
    const char *end = after_name(text, name);
    return end && (*end == ':' || !*skip_punctuation(end));
}

static bool holds_name(const char *text, const char *name)
{
    for (const char *start = text; *start; start++) {
        if ((start == text || !in_word(start - 1)) && after_name(start, name))
            return true;
    }
    return false;
}

static bool any_name(const char *text, const char *const *names,
                     bool (*matches)(const char *, const char *))
{
    while (*names && !matches(text, *names))
        names++;
    return *names;
}

static tcemu_status unknown_gpu(const char *gpu, const char *cause, tcemu_error *error)
{
    tcemu_error_set(error, "%s GPU '%.100s'; choose an architecture, a card or a target:", cause,
                    gpu);
    const tcemu_model *model = NULL;
    for (size_t i = 0; (model = tcemu_model_at(i)); i++) {
        tcemu_error_append(error, "\n  %s", model->name);
        for (const char *const *card = model->cards; *card; card++)
            tcemu_error_append(error, ", %s", *card);
        for (const char *const *target = model->targets; *target; target++)
            tcemu_error_append(error, ", %s", *target);
    }
    return TCEMU_INVALID;
}

tcemu_status tcemu_model_find(const char *gpu, const tcemu_model **model, tcemu_error *error)
{
    if (!gpu)
        return unknown_gpu("", "no", error);
    const tcemu_model *found = NULL;
    const tcemu_model *candidate = NULL;
    for (size_t i = 0; (candidate = tcemu_model_at(i)); i++) {
        if (tcemu_is_name(gpu, candidate->name) || any_name(gpu, candidate->targets, is_target) ||
            any_name(gpu, candidate->cards, holds_name)) {
            if (found)
                return unknown_gpu(gpu, "ambiguous", error);
            found = candidate;
        }
    }
    if (!found)
        return unknown_gpu(gpu, "unknown", error);
    *model = found;
    return TCEMU_OK;
}
