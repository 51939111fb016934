#include "report/units.h"

#include "unit/unit.h"

#include <string.h>

void tcemu_write_unit(tcemu_text *text, const tcemu_unit *unit)
{
    tcemu_unit *plain = NULL;
    text->failed = text->failed || tcemu_unit_create(NULL, &plain, NULL) != TCEMU_OK;
    const char *space = "";
    const tcemu_parameter *each = NULL;
    for (size_t i = 0; plain && (each = tcemu_unit_parameter(i)); i++) {
        char value[TCEMU_VALUE_SIZE] = "";
        char usual[TCEMU_VALUE_SIZE] = "";
        tcemu_unit_get(unit, each->name, value, NULL);
        tcemu_unit_get(plain, each->name, usual, NULL);
        if (strcmp(value, usual) != 0 || strcmp(each->name, "block_size") == 0 ||
            (strcmp(each->name, "fraction_bits") == 0 && tcemu_unit_aligns(unit))) {
            tcemu_text_add(text, "%s%s=%s", space, each->name, value);
            space = " ";
        }
    }
    tcemu_text_add(text, "\n");
    tcemu_unit_free(plain);
}

void tcemu_json_closest(tcemu_text *json, const tcemu_unit *closest, size_t results,
                        size_t mismatches)
{
    tcemu_json_count(json, "results", results);
    tcemu_json_count(json, "mismatches", mismatches);
    tcemu_json_unit(json, "unit", mismatches ? NULL : closest);
    tcemu_json_unit(json, "closest", mismatches ? closest : NULL);
}

void tcemu_json_widths(tcemu_text *json, int block_size, int fraction_bits)
{
    tcemu_json_index(json, "block_size", block_size < 0 ? TCEMU_NOWHERE : (size_t)block_size);
    tcemu_json_index(json, "fraction_bits",
                     fraction_bits < 0 ? TCEMU_NOWHERE : (size_t)fraction_bits);
}
