#include "format/number_text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

tcemu_phrase tcemu_shortest(double value)
{
    /* strtod reads the caller's locale, so the digits are tried in that. */
    int digits = 15;
    for (char tried[32]; digits < 17; digits++) {
        snprintf(tried, sizeof tried, "%.*g", digits, value);
        if (strtod(tried, NULL) == value)
            break;
    }
    return tcemu_phrase_of("%.*g", digits, value);
}

tcemu_phrase tcemu_code_text(tcemu_format format, uint64_t code)
{
    return tcemu_phrase_of("0x%0*" PRIx64, 2 * tcemu_format_describe(format)->bytes, code);
}
