#include "support/units.h"

#include <stdio.h>

tcemu_unit *unit_with(const tcemu_unit *base, const char *settings)
{
    tcemu_unit *unit = NULL;
    REQUIRE_OK(tcemu_unit_create(base, &unit, &test_error));
    char name[TCEMU_VALUE_SIZE], value[TCEMU_VALUE_SIZE];
    for (int length = 0; *settings; settings += length) {
        REQUIRE(sscanf(settings, " %63[^=]=%63s %n", name, value, &length) == 2,
                "\"%s\" is not name=value", settings);
        REQUIRE_OK(tcemu_unit_set(unit, name, value, &test_error));
    }
    return unit;
}

int unit_number(const tcemu_unit *unit, const char *name)
{
    char value[TCEMU_VALUE_SIZE];
    REQUIRE_OK(tcemu_unit_get(unit, name, value, &test_error));
    return (int)strtol(value, NULL, 10);
}

const char *unit_text(const tcemu_unit *unit)
{
    static _Thread_local tcemu_phrase text;
    tcemu_unit *defaults = unit_with(NULL, "");
    text.text[0] = '\0';
    for (size_t i = 0; tcemu_unit_parameter(i); i++) {
        const char *name = tcemu_unit_parameter(i)->name;
        char value[TCEMU_VALUE_SIZE], usual[TCEMU_VALUE_SIZE];
        REQUIRE_OK(tcemu_unit_get(unit, name, value, &test_error));
        REQUIRE_OK(tcemu_unit_get(defaults, name, usual, &test_error));
        if (strcmp(value, usual) != 0)
            tcemu_phrase_add(&text, "%s%s=%s", text.text[0] ? " " : "", name, value);
    }
    tcemu_unit_free(defaults);
    return text.text;
}

const tcemu_instruction *instruction_of(const char *gpu, tcemu_format input,
                                        tcemu_format accumulator)
{
    const tcemu_model *model = NULL;
    const tcemu_instruction *instruction = NULL;
    REQUIRE_OK(tcemu_model_find(gpu, &model, &test_error));
    REQUIRE_OK(
        tcemu_instruction_find(model, NULL, input, input, accumulator, &instruction, &test_error));
    return instruction;
}

const tcemu_instruction *instruction_at(size_t index, const tcemu_model **model)
{
    for (size_t i = 0; tcemu_model_at(i); i++) {
        const tcemu_model *owner = tcemu_model_at(i);
        for (size_t j = 0; tcemu_model_instruction(owner, j); j++) {
            if (index-- > 0)
                continue;
            if (model)
                *model = owner;
            return tcemu_model_instruction(owner, j);
        }
    }
    return NULL;
}

bool unit_has(const tcemu_unit *unit, const char *name, const char *wanted)
{
    char value[TCEMU_VALUE_SIZE];
    REQUIRE_OK(tcemu_unit_get(unit, name, value, &test_error));
    return strcmp(value, wanted) == 0;
}

tcemu_card *card_named(const char *gpu)
{
    tcemu_card *card = NULL;
    REQUIRE_OK(tcemu_card_create(gpu, &card, &test_error));
    return card;
}
