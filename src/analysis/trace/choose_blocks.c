#include "analysis/trace/choose_blocks.h"

#include "base/error.h"

#include <stdlib.h>

enum {
    /* So many blocks are all drawn unless asked otherwise. */
    FEW_BLOCKS = 4
};

static void choose_by_default(const tcemu_trace *trace, tcemu_block_choice *choice)
{
    const tcemu_events grave = TCEMU_KIND(OVERFLOW) | TCEMU_KIND(FLUSHED) | TCEMU_KIND(NAN);
    choice->plan = trace->blocks <= FEW_BLOCKS;
    memset(choice->blocks, choice->plan, trace->blocks);
    for (const tcemu_traced_step *step = trace->steps; step < trace->steps + trace->step_count;
         step++) {
        if (step->place.block != TCEMU_NOWHERE &&
            ((step->events & grave) || tcemu_step_has_fault(trace, step))) {
            choice->blocks[step->place.block] = true;
            return;
        }
    }
    choice->blocks[0] = true;
}

static bool read_block(const char **text, size_t *block)
{
    if (**text < '0' || **text > '9')
        return false;
    char *end = NULL;
    *block = strtoull(*text, &end, 10);
    *text = end;
    return true;
}

static tcemu_status choose_listed(size_t count, const char *blocks, tcemu_block_choice *choice,
                                  tcemu_error *error)
{
    choice->plan = strcmp(blocks, "all") == 0;
    memset(choice->blocks, choice->plan, count);
    if (choice->plan || strcmp(blocks, "none") == 0)
        return TCEMU_OK;
    for (const char *next = blocks;; next++) {
        size_t first = 0;
        bool valid = read_block(&next, &first);
        size_t last = first;
        if (valid && *next == '-') {
            next++;
            valid = read_block(&next, &last);
        }
        if (!valid || last < first || (*next && *next != ','))
            return TCEMU_FAIL(error, TCEMU_INVALID,
                              "'%.100s' names no blocks: give all, none, or a list such as 0-3,7",
                              blocks);
        if (last >= count)
            return TCEMU_FAIL(error, TCEMU_INVALID,
                              "there is no block %zu: this output has blocks 0 to %zu", last,
                              count - 1);
        memset(choice->blocks + first, true, last - first + 1);
        if (!*next)
            return TCEMU_OK;
    }
}

tcemu_status tcemu_choose_blocks(const tcemu_trace *trace, const char *text,
                                 tcemu_block_choice *choice, tcemu_error *error)
{
    choice->blocks = calloc(trace->blocks, sizeof *choice->blocks);
    if (!choice->blocks)
        return TCEMU_OUT_OF_MEMORY(error);
    if (text)
        return choose_listed(trace->blocks, text, choice, error);
    choose_by_default(trace, choice);
    return TCEMU_OK;
}
