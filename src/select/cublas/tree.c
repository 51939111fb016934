#include "select/cublas/tree.h"

#include "base/error.h"
#include "base/sizes.h"

#include <string.h>

enum {
    WIDEST_LOAD = 8, /* In 16-bit elements. */
    WIDEST_TILE_OF_K = 128,
    MOST_DIGITS = 10
};

/* A test's letter names what it measures. The first ones count tiles of these sides. */
static const char letters[] = "cdefghomnkbpqrlw";
static const struct {
    size_t rows, columns;
} tiles[] = {{32, 32}, {32, 64}, {64, 32}, {64, 64}, {32, 128}, {128, 32}, {1, 1}};

static bool is_digit(char letter)
{
    return letter >= '0' && letter <= '9';
}

/* The largest power of two, up to `most`, that divides a size and its operands' strides. */
static size_t alignment(const tcemu_call *call, int axis, size_t most)
{
    size_t bits = call->sizes[axis] | call->alignments[axis] % WIDEST_LOAD | most;
    return bits & -bits;
}

/* Doubles are exact up to the largest limit, and cannot overflow. */
static double measure(const tcemu_call *call, char letter)
{
    size_t m = call->sizes[TCEMU_SIZE_M], n = call->sizes[TCEMU_SIZE_N];
    size_t k = call->sizes[TCEMU_SIZE_K];
    double batch = (double)call->sizes[TCEMU_SIZE_BATCH];
    size_t index = (size_t)(strchr(letters, letter) - letters);
    if (index < TCEMU_COUNT(tiles))
        return (double)tcemu_divide_up(m, tiles[index].rows) *
               (double)tcemu_divide_up(n, tiles[index].columns) * batch;
    const double others[] = {(double)m,
                             (double)n,
                             (double)k,
                             batch,
                             (double)alignment(call, TCEMU_SIZE_M, WIDEST_LOAD),
                             (double)alignment(call, TCEMU_SIZE_N, WIDEST_LOAD),
                             (double)alignment(call, TCEMU_SIZE_K, WIDEST_TILE_OF_K),
                             (double)(k % 64),
                             (double)m * (double)n * (double)k * batch / 4096};
    return others[index - TCEMU_COUNT(tiles)];
}

/* Returns where the test ends, or NULL if there is none. */
static const char *read_test(const char *text, uint64_t *limit, char *letter)
{
    *limit = 0;
    for (int digits = 0; is_digit(*text) && digits < MOST_DIGITS; digits++)
        *limit = *limit * 10 + (uint64_t)(*text++ - '0');
    *letter = *text;
    return *text && strchr(letters, *text) ? text + 1 : NULL;
}

static const char *read_leaf(const char *text, tcemu_leaf *leaf)
{
    leaf->is_sure = *text == '!';
    return tcemu_read_plan_number(text + leaf->is_sure, &leaf->recipe);
}

tcemu_status tcemu_tree_check(const char *nodes, size_t recipes, tcemu_error *error)
{
    for (size_t missing = 1; missing;) {
        uint64_t limit = 0;
        char letter = 0;
        tcemu_leaf leaf = {0};
        const char *next = nodes + 1;
        if (is_digit(*nodes))
            next = read_test(nodes, &limit, &letter);
        else if (*nodes != '.' && (next = read_leaf(nodes, &leaf)) && leaf.recipe >= recipes)
            next = NULL;
        if (!next)
            return TCEMU_FAIL(error, TCEMU_INVALID, "the tree has no test or plan at '%.20s'",
                              nodes);
        missing = is_digit(*nodes) ? missing + 1 : missing - 1;
        nodes = next;
    }
    return *nodes ? TCEMU_FAIL(error, TCEMU_INVALID, "the tree ends before '%.20s'", nodes)
                  : TCEMU_OK;
}

/* Each node ends with a small letter or a dot, and a test's letter follows a digit. */
static const char *skip_subtree(const char *text)
{
    for (ptrdiff_t missing = 1; missing; text++) {
        if (*text >= 'a' || *text == '.')
            missing += is_digit(text[-1]) ? 1 : -1;
    }
    return text;
}

bool tcemu_tree_walk(const char *nodes, const tcemu_call *call, tcemu_leaf *leaf)
{
    while (is_digit(*nodes)) {
        uint64_t limit = 0;
        char letter = 0;
        nodes = read_test(nodes, &limit, &letter);
        if (measure(call, letter) > (double)limit)
            nodes = skip_subtree(nodes);
    }
    return read_leaf(nodes, leaf);
}
