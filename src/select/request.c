/* Reading a request's words. */
#include "base/fields.h"
#include "base/sized.h"
#include "select/cublas/call.h"
#include "select/resolution.h"

#include <stdio.h>

#define SEPARATORS ", \t\r\n"

enum {
    WORD_SIZE = 128
};

/* Copies the next word, cut if it is too long for any to be valid. False if there is none. */
static bool next_word(const char **text, char word[WORD_SIZE])
{
    if (!*text)
        return false;
    *text += strspn(*text, SEPARATORS);
    size_t length = strcspn(*text, SEPARATORS);
    snprintf(word, WORD_SIZE, "%.*s", (int)tcemu_smaller(length, WORD_SIZE - 1), *text);
    *text += length;
    return length > 0;
}

static tcemu_status in_field(tcemu_status status, const char *field, tcemu_error *error)
{
    if (status != TCEMU_OK && error) {
        tcemu_error cause = *error;
        tcemu_error_set(error, "`%s`: %s", field, cause.message);
    }
    return status;
}

tcemu_status tcemu_change_unit(const tcemu_request *request, tcemu_unit *unit, tcemu_error *error)
{
    char word[WORD_SIZE];
    for (const char *text = request->unit_changes; next_word(&text, word);) {
        char *equals = strchr(word, '=');
        if (!equals)
            return TCEMU_FAIL(error, TCEMU_INVALID, "`unit_changes` takes KEY=VALUE, not '%s'",
                              word);
        *equals = '\0';
        TCEMU_TRY(in_field(tcemu_unit_set(unit, word, equals + 1, error), "unit_changes", error));
    }
    return TCEMU_OK;
}

static bool set_library_switch(tcemu_resolution *self, const char *word)
{
    static const char *const names[] = {"fast-accumulation", "full-precision-reduction",
                                        "no-split-k", "no-tf32", NULL};
    bool *const switches[] = {&self->switches.fast_accumulation,
                              &self->switches.full_precision_reduction, &self->switches.no_split_k,
                              &self->forbids_tf32};
    int index = 0;
    if (tcemu_choose("switch", names, word, &index, NULL) != TCEMU_OK)
        return false;
    *switches[index] = true;
    return true;
}

tcemu_status tcemu_change_plan(tcemu_resolution *self, const tcemu_plan *library_plan,
                               tcemu_error *error)
{
    static const char *const libraries[] = {"cublas", NULL};
    self->plan = self->request.plan ? *self->request.plan : tcemu_bare_plan;
    self->changes_plan = self->request.plan != NULL;
    bool after_library = false;
    char word[WORD_SIZE];
    for (const char *text = self->request.plan_text; next_word(&text, word);) {
        if (after_library && set_library_switch(self, word))
            continue;
        after_library = tcemu_choose("library", libraries, word, &(int){0}, NULL) == TCEMU_OK;
        self->changes_plan = !after_library;
        self->asks_library = self->asks_library || after_library;
        if (after_library)
            self->plan = *library_plan;
        else
            TCEMU_TRY(in_field(tcemu_plan_apply(&self->plan, word, error), "plan", error));
    }
    return TCEMU_OK;
}

static tcemu_status read_in_format(tcemu_resolution *self, int operand, tcemu_error *error)
{
    const char *name = self->request.in_format[operand];
    if (!name)
        return TCEMU_OK;
    if (tcemu_block_format_find(name, &self->block_formats[operand], NULL) == TCEMU_OK) {
        self->asked[operand] = self->block_formats[operand]->element;
        return TCEMU_OK;
    }
    tcemu_status status = tcemu_format_parse(name, &self->asked[operand], error);
    for (size_t i = 0; status != TCEMU_OK && tcemu_block_format_at(i); i++)
        tcemu_error_append(error, ", %s", tcemu_block_format_at(i)->name);
    return in_field(status, "in_format", error);
}

static tcemu_status check_fields(const tcemu_resolution *self, tcemu_error *error)
{
    const tcemu_request *request = &self->request;
    const tcemu_block_format *const *blocks = self->block_formats;
    const tcemu_format formats[] = {request->acc_format, request->out_format,
                                    request->plain_numbers[0], request->plain_numbers[1]};
    for (size_t i = 0; i < TCEMU_COUNT(formats); i++)
        if (formats[i] && !tcemu_format_describe(formats[i]))
            return TCEMU_FAIL(error, TCEMU_INVALID, "%d is no format", (int)formats[i]);
    if ((unsigned)request->role > TCEMU_ROLE_SCALAR_PART)
        return TCEMU_FAIL(error, TCEMU_INVALID, "%d is no role", (int)request->role);
    if (request->library_rows > INT32_MAX)
        return TCEMU_FAIL(error, TCEMU_INVALID, "a library takes at most %d rows, not %zu",
                          INT32_MAX, request->library_rows);
    if (!blocks[0] != !blocks[1] || (blocks[0] && blocks[0]->scale != blocks[1]->scale))
        return TCEMU_FAIL(error, TCEMU_INVALID,
                          "`in_format`: A and B cannot have different scales. They need scales of "
                          "one kind: both MX, or both NVFP4");
    if (!blocks[0] && (request->scale_rule || request->tensor_scale != 0))
        return TCEMU_FAIL(error, TCEMU_INVALID,
                          "`scale_rule` and `tensor_scale` need a block format as `in_format`");
    bool asks_plain_format = !blocks[0] && (self->asked[0] || self->asked[1]);
    if (request->unit && (request->instruction || asks_plain_format || request->acc_format))
        return TCEMU_FAIL(error, TCEMU_INVALID,
                          "a unit has its own `instruction`, `in_format` and `acc_format`");
    if (!self->card &&
        (request->instruction || self->asks_library || request->role != TCEMU_ROLE_DIRECT))
        return TCEMU_FAIL(error, TCEMU_INVALID, "give `gpu` for the %s",
                          request->instruction ? "instruction" : "library's plan");
    return TCEMU_OK;
}

tcemu_status tcemu_read_request(tcemu_resolution *self, const tcemu_card *card,
                                const tcemu_request *request, tcemu_error *error)
{
    self->card = card;
    self->choice.model = tcemu_card_model(card);
    if (request)
        TCEMU_TRY(tcemu_read_sized(&self->request, sizeof self->request, request,
                                   TCEMU_SIZE_THROUGH(tcemu_request, k_limit), "tcemu_request",
                                   error));
    TCEMU_TRY(tcemu_read_library_options(self->request.switches, &self->switches, error));
    TCEMU_TRY(read_in_format(self, 0, error));
    TCEMU_TRY(read_in_format(self, 1, error));
    TCEMU_TRY(tcemu_change_unit(&self->request, &self->unit, error));
    /* A first pass finds out whether the library has to be asked, and with which switches. */
    TCEMU_TRY(tcemu_change_plan(self, &tcemu_chain_plan, error));
    return check_fields(self, error);
}
