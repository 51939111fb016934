/* Finding a model by what people call their GPU. */
#include "select/find_model.h"

#include "tables.h"

#include <ctype.h>
#include <string.h>

const char *tcemu_evidence_name(tcemu_evidence evidence)
{
    static const char *const names[] = {"assumed", "inferred", "literature", "recorded"};
    return (size_t)evidence < TCEMU_COUNT(names) ? names[evidence] : NULL;
}

static const tcemu_model *model_at(size_t index, bool assumed)
{
    for (const tcemu_model_table *const *table = tcemu_model_tables; *table; table++) {
        if (((*table)->model.like != NULL) == assumed && index-- == 0)
            return &(*table)->model;
    }
    return NULL;
}

const tcemu_model *tcemu_model_at(size_t index)
{
    return model_at(index, false);
}

const tcemu_model *tcemu_assumed_model_at(size_t index)
{
    return model_at(index, true);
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

/* Where `name` ends, if `text` begins with it in any case and with any punctuation. */
static const char *after_name(const char *text, const char *name)
{
    for (; *(name = skip_punctuation(name)); name++, text++) {
        text = skip_punctuation(text);
        if (tolower((unsigned char)*text) != tolower((unsigned char)*name))
            return NULL;
    }
    return text;
}

bool tcemu_is_name(const char *text, const char *name)
{
    const char *end = after_name(text, name);
    return end && !*skip_punctuation(end);
}

/* rocminfo also prints a target in full, as in amdgcn-amd-amdhsa--gfx942:sramecc+:xnack-. */
static bool is_target(const char *text, const char *target)
{
    const char *bare = after_name(text, "amdgcn-amd-amdhsa");
    const char *end = after_name(bare ? bare : text, target);
    return end && (*end == ':' || !*skip_punctuation(end));
}

static bool ends_in_long_number(const char *name)
{
    size_t digits = 0;
    for (; *name; name++)
        digits = isdigit((unsigned char)*name) ? digits + 1 : 0;
    return digits >= 3;
}

/* Whether the words at `text` are this card. Letters after a long number make a variant of it, as
 * in H100XM and RTX 3050Ti. After a short one, such as A2's, they are too likely something else. */
static bool begins_with_card(const char *text, const char *card)
{
    const char *end = after_name(text, card);
    while (end && isalpha((unsigned char)*end) && ends_in_long_number(card))
        end++;
    return end && !in_word(end);
}

static const char *next_word(const char *text)
{
    while (in_word(text))
        text++;
    return skip_punctuation(text);
}

bool tcemu_holds_words(const char *text, const char *words)
{
    for (text = skip_punctuation(text); *text; text = next_word(text)) {
        const char *end = after_name(text, words);
        if (end && !in_word(end))
            return true;
    }
    return false;
}

/* Other makers use NVIDIA's names too: AMD has an A10, Apple an A16, and Intel an Arc Pro A40. */
static bool names_other_maker(const char *text, const char *vendor)
{
    static const char *const makers[] = {"AMD", "Apple", "Arc", "Intel", "NVIDIA"};
    for (size_t i = 0; i < TCEMU_COUNT(makers); i++) {
        if (tcemu_holds_words(text, makers[i]))
            return !tcemu_holds_words(text, vendor);
    }
    return false;
}

/* The listed cards and then the others. NULL past the last. */
static const char *card_at(const tcemu_model_table *table, size_t index)
{
    for (const char *const *card = table->model.cards; *card; card++, index--) {
        if (!index)
            return *card;
    }
    return table->more_cards ? table->more_cards[index] : NULL;
}

typedef struct named_card {
    const tcemu_model *model;
    const char *name;
} named_card;

/* The longest name wins, since an RTX 3050 A is Ada where an RTX 3050 is Ampere. */
static named_card card_named_at(const char *text)
{
    named_card found = {0};
    size_t longest = 0;
    for (const tcemu_model_table *const *table = tcemu_model_tables; *table; table++) {
        const char *card = NULL;
        for (size_t i = 0; (card = card_at(*table, i)); i++) {
            if (strlen(card) > longest && begins_with_card(text, card)) {
                found = (named_card){&(*table)->model, card};
                longest = strlen(card);
            }
        }
    }
    return found;
}

const char *tcemu_short_card_name(const char *gpu)
{
    const char *name = NULL;
    for (const char *word = skip_punctuation(gpu ? gpu : ""); *word && !name;
         word = next_word(word))
        name = card_named_at(word).name;
    return name;
}

static const tcemu_model *model_of_architecture_or_target(const char *text)
{
    for (const tcemu_model_table *const *table = tcemu_model_tables; *table; table++) {
        const tcemu_model *model = &(*table)->model;
        if (tcemu_is_name(text, model->name))
            return model;
        for (const char *const *target = model->targets; *target; target++) {
            if (is_target(text, *target))
                return model;
        }
    }
    return NULL;
}

/* "RTX 4000" is a part of several cards' names. Text without a number is a part of too many. */
static void suggest_cards(const char *gpu, tcemu_error *error)
{
    size_t count = 0;
    for (const tcemu_model_table *const *table = tcemu_model_tables; *table; table++) {
        const char *card = NULL;
        for (size_t i = 0; strpbrk(gpu, "0123456789") && (card = card_at(*table, i)); i++) {
            if (tcemu_holds_words(card, gpu))
                tcemu_error_append(error, "%s %s", count++ ? " or" : " Do you mean", card);
        }
    }
    tcemu_error_append(error, "%s", count ? "?" : "");
}

static tcemu_status refuse(const char *gpu, const char *cause, tcemu_error *error)
{
    tcemu_error_set(error, "%s GPU '%.100s'.", cause, gpu);
    suggest_cards(gpu, error);
    /* AMD's drivers call many different chips "AMD Radeon Graphics". */
    if (tcemu_holds_words(gpu, "AMD") || tcemu_holds_words(gpu, "Radeon"))
        tcemu_error_append(error,
                           " Give its target instead, such as gfx1103, which rocminfo prints.");
    tcemu_error_append(error,
                       "\nA card without a matrix unit, such as a P100, GTX 1660, T1000 or "
                       "RX 6800, has no model. AMD's CDNA4 (MI350X) is not modelled either.\n"
                       "Choose an architecture, a card or a target:");
    for (const tcemu_model_table *const *table = tcemu_model_tables; *table; table++) {
        const tcemu_model *model = &(*table)->model;
        tcemu_error_append(error, "\n  %s", model->name);
        for (const char *const *card = model->cards; *card; card++)
            tcemu_error_append(error, ", %s", *card);
        if (*model->targets)
            tcemu_error_append(error, ", %s", *model->targets);
    }
    return TCEMU_INVALID;
}

tcemu_status tcemu_model_find(const char *gpu, const tcemu_model **model, tcemu_error *error)
{
    if (!gpu)
        return refuse("", "no", error);
    const tcemu_model *found = model_of_architecture_or_target(gpu);
    for (const char *word = skip_punctuation(gpu); *word; word = next_word(word)) {
        const tcemu_model *named = card_named_at(word).model;
        if (named && found && named != found)
            return refuse(gpu, "ambiguous", error);
        found = named ? named : found;
    }
    if (!found || names_other_maker(gpu, found->vendor))
        return refuse(gpu, "unknown", error);
    *model = found;
    return TCEMU_OK;
}
