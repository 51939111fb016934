#include "report/json.h"

#include "base/fields.h"
#include "report/words.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <tcemu/exceptions.h>

/* Keys are the library's own, and need no escaping. */
static void put(tcemu_text *json, const char *key, const char *value)
{
    const char *comma = json->length && !strchr("{[", json->data[json->length - 1]) ? "," : "";
    if (key)
        tcemu_text_add(json, "%s\"%s\":%s", comma, key, value);
    else
        tcemu_text_add(json, "%s%s", comma, value);
}

void tcemu_json_open(tcemu_text *json, const char *key, char bracket)
{
    put(json, key, (const char[]){bracket, '\0'});
}

void tcemu_json_close(tcemu_text *json, char bracket)
{
    tcemu_text_add(json, "%c", bracket);
}

void tcemu_json_null(tcemu_text *json, const char *key)
{
    put(json, key, "null");
}

void tcemu_json_bool(tcemu_text *json, const char *key, bool value)
{
    put(json, key, value ? "true" : "false");
}

void tcemu_json_integer(tcemu_text *json, const char *key, long long value)
{
    put(json, key, tcemu_phrase_of("%lld", value).text);
}

/* Two f64 values can be more ULPs apart than the signed integers of many parsers reach. Those
 * parsers take such a count as a real number. */
void tcemu_json_count(tcemu_text *json, const char *key, uint64_t count)
{
    put(json, key, tcemu_phrase_of("%" PRIu64 "%s", count, count > INT64_MAX ? ".0" : "").text);
}

void tcemu_json_real(tcemu_text *json, const char *key, double value)
{
    if (isnan(value)) {
        put(json, key, "\"nan\"");
    } else if (isinf(value)) {
        put(json, key, value < 0 ? "\"-inf\"" : "\"inf\"");
    } else {
        /* Without a point it would be read as an integer, and -0 would lose its sign. */
        tcemu_phrase digits = tcemu_phrase_of("%.17g", value);
        if (!strpbrk(digits.text, ".e"))
            tcemu_phrase_add(&digits, ".0");
        put(json, key, digits.text);
    }
}

void tcemu_json_index(tcemu_text *json, const char *key, size_t index)
{
    if (index == TCEMU_NOWHERE)
        tcemu_json_null(json, key);
    else
        tcemu_json_count(json, key, index);
}

void tcemu_json_string(tcemu_text *json, const char *key, const char *text)
{
    put(json, key, text ? "\"" : "null");
    if (!text)
        return;
    const char *unwritten = text;
    for (tcemu_character next; *text; text += next.length) {
        next = tcemu_first_character(text);
        bool not_utf8 = next.code == '?' && *text != '?';
        if (not_utf8 || *text == '"' || *text == '\\' || tcemu_steers_terminal(next.code)) {
            tcemu_text_add(json, "%.*s\\u%04" PRIx32, (int)(text - unwritten), unwritten,
                           next.code);
            unwritten = text + next.length;
        }
    }
    tcemu_text_add(json, "%s\"", unwritten);
}

/* Of whichever of `unit` and `plan` is not NULL. */
static void put_settings(tcemu_text *json, const char *key, const tcemu_unit *unit,
                         const tcemu_plan *plan)
{
    if (!unit && !plan) {
        tcemu_json_null(json, key);
        return;
    }
    tcemu_json_open(json, key, '{');
    tcemu_json_integer(json, "version", TCEMU_SETTINGS_VERSION);
    const tcemu_parameter *each = NULL;
    for (size_t i = 0; (each = unit ? tcemu_unit_parameter(i) : tcemu_plan_parameter(i)); i++) {
        char value[TCEMU_VALUE_SIZE] = "";
        if (unit)
            tcemu_unit_get(unit, each->name, value, NULL);
        else
            tcemu_plan_get(plan, each->name, value, NULL);
        bool is_integer = !value[strspn(value, "-0123456789")];
        if (is_integer || strcmp(value, "true") == 0 || strcmp(value, "false") == 0)
            put(json, each->name, value);
        else
            tcemu_json_string(json, each->name, value);
    }
    tcemu_json_close(json, '}');
}

void tcemu_json_unit(tcemu_text *json, const char *key, const tcemu_unit *unit)
{
    put_settings(json, key, unit, NULL);
}

void tcemu_json_plan(tcemu_text *json, const char *key, const tcemu_plan *plan)
{
    put_settings(json, key, NULL, plan);
}

void tcemu_json_place(tcemu_text *json, size_t batch, size_t row, size_t column)
{
    tcemu_json_count(json, "batch", batch);
    tcemu_json_count(json, "row", row);
    tcemu_json_count(json, "column", column);
}

void tcemu_json_code(tcemu_text *json, tcemu_format format, uint64_t code)
{
    tcemu_json_real(json, "value", tcemu_code_to_double(format, code));
    tcemu_json_string(json, "bits", tcemu_code_text(format, code).text);
}
