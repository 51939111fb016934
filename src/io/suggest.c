#include "io/suggest.h"

#include "base/sizes.h"
#include "io/stream.h"

#include <ctype.h>
#include <stdint.h>
#include <string.h>

enum {
    LONGEST = 64 /* Of the wanted name, only the end counts: names in a checkpoint begin alike. */
};

/* The fewest edits that make `wanted` a part of `candidate`, by Myers's bit-parallel method
 * (J. ACM 46(3), 1999): a checkpoint may hold a hundred thousand names. */
static size_t edits_to_fit(const char *wanted, const char *candidate)
{
    wanted += strlen(wanted) - tcemu_smaller(strlen(wanted), LONGEST);
    size_t length = strlen(wanted);
    uint64_t places[256] = {0};
    for (size_t i = 0; i < length; i++)
        places[tolower((unsigned char)wanted[i])] |= UINT64_C(1) << i;
    uint64_t rises = ~UINT64_C(0);
    uint64_t falls = 0;
    size_t edits = length;
    size_t fewest = length;
    for (; length && *candidate; candidate++) {
        uint64_t equal = places[tolower((unsigned char)*candidate)];
        uint64_t same = (((equal & rises) + rises) ^ rises) | equal | falls;
        uint64_t gains = falls | ~(same | rises);
        uint64_t losses = rises & same;
        edits += ((gains >> (length - 1)) & 1) - ((losses >> (length - 1)) & 1);
        fewest = tcemu_smaller(fewest, edits);
        rises = (losses << 1) | ~(same | (gains << 1));
        falls = (gains << 1) & same;
    }
    return fewest;
}

void io_suggest(io_suggestions *near, const char *candidate)
{
    /* Of two that fit equally, the shorter is nearer. */
    size_t distance = near->wanted ? (edits_to_fit(near->wanted, candidate) * 256) +
                                         tcemu_smaller(strlen(candidate), 255)
                                   : 0;
    size_t place = near->count;
    for (; place > 0 && near->distances[place - 1] > distance; place--) {
        if (place < IO_SUGGESTIONS) {
            near->names[place] = near->names[place - 1];
            near->distances[place] = near->distances[place - 1];
        }
    }
    if (place < IO_SUGGESTIONS) {
        near->names[place] = candidate;
        near->distances[place] = distance;
    }
    near->count = tcemu_smaller(near->count + 1, IO_SUGGESTIONS);
}

void io_suggestions_append(const io_suggestions *near, tcemu_error *error)
{
    for (size_t i = 0; i < near->count; i++)
        tcemu_error_append(error, "%s %.200s", i ? "," : "", tcemu_shown(near->names[i]).text);
}
