/* The table is text, which validate/pytorch/cudnn_table.py writes. It is searched where it lies:
 *
 *   y 64 128 1 56.3.2.1.1 =: 7 7 9    A layer: its pass, channels, filters, groups and axes. Then a
 *                                     pattern for each format, with channels first and last.
 *   Y 64 128 1 56.1.1.0.1 =: 0 8      The same on an H100. A small letter is for an H200.
 *   b7 1 1 2 2 2 5 5 5                A pattern: the kernel for each batch size, or 0.
 *   k5 confirmed matrix 0 0 0 |..|..  A kernel. The first number is the one that stands in for it
 *                                     in deterministic mode, if it does not repeat.
 *   ty                                A pass's tree follows, in preorder. A letter and a number ask
 *                                     whether that feature is at most so much. A leaf is a space
 *                                     and a kernel. */
#include "select/cudnn/convolution_table.h"

#include "ops/convolution/correlation.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern const char *const tcemu_cudnn_tables[];

enum {
    MULTIPROCESSORS = 132,
    LETTERS = 26,
    FEATURES = 38
};

static const size_t batches[] = {1, 2, 4, 8, 3, 16, 32, 64, 128, 256};
static const char passes[] = "yxw";

/* What follows `start` on the line that begins with it, or NULL. */
static const char *line_after(const char *start)
{
    char wanted[256];
    int length = snprintf(wanted, sizeof wanted, "\n%s", start);
    const char *found = strstr(tcemu_cudnn_tables[0], wanted);
    return found ? found + length : NULL;
}

static const char *numbered_line(char kind, long number)
{
    char start[32];
    snprintf(start, sizeof start, "%c%ld ", kind, number);
    return line_after(start);
}

/* The number at `index` in what is left of a line, or 0. */
static long number_at(const char *text, size_t index)
{
    long number = 0;
    for (size_t i = 0; i <= index; i++) {
        if (!text || *text == '\n')
            return 0;
        char *end = NULL;
        number = strtol(text, &end, 10);
        text = end;
    }
    return number;
}

static size_t format_number(const tcemu_convolution_args *args)
{
    return args->x.format == TCEMU_F32 ? 3U - args->allow_tf32 : args->x.format == TCEMU_BF16;
}

static long recorded_kernel(const tcemu_convolution_call *call, const char *letters)
{
    const tcemu_convolution_args *args = &call->args;
    char key[256];
    char previous[64] = "";
    int length = snprintf(key, sizeof key, "%c %zu %zu %d", letters[args->computes],
                          args->x.shape[1], args->y.shape[1], args->groups);
    for (int i = call->axes == 3 ? 0 : 1; i < TCEMU_AXES; i++) {
        char axis[sizeof previous];
        snprintf(axis, sizeof axis, "%u.%u.%d.%d.%d", (unsigned)args->x.shape[2 + i],
                 (unsigned)args->weight.shape[2 + i], args->stride[i], args->padding[i],
                 args->dilation[i]);
        const char *word = !strcmp(axis, previous) ? "=" : !strcmp(axis, "1.1.1.0.1") ? "-" : axis;
        length += snprintf(key + length, sizeof key - (size_t)length, " %s%s", word,
                           i == TCEMU_AXES - 1 ? ":" : "");
        memcpy(previous, axis, sizeof axis);
    }
    for (size_t i = 0; i < TCEMU_COUNT(batches); i++) {
        if (batches[i] == args->x.shape[0]) {
            size_t column = 2 * format_number(args) + args->channels_last;
            return number_at(numbered_line('b', number_at(line_after(key), column)), i);
        }
    }
    return 0;
}

static size_t positions(const tcemu_tensor *tensor)
{
    return tensor->shape[2] * tensor->shape[3] * tensor->shape[4];
}

tcemu_cudnn_sums tcemu_cudnn_sums_of(const tcemu_convolution_call *call)
{
    const tcemu_convolution_args *args = &call->args;
    size_t images = args->x.shape[0];
    size_t channels = args->weight.shape[1];
    size_t filters = args->weight.shape[0] / (size_t)args->groups;
    size_t taps = positions(&args->weight);
    if (args->computes == TCEMU_CONVOLUTION_FORWARD)
        return (tcemu_cudnn_sums){filters, images * positions(&args->y), channels, taps};
    if (args->computes == TCEMU_CONVOLUTION_WEIGHT)
        return (tcemu_cudnn_sums){filters, channels * taps, images, positions(&args->y)};
    size_t met = 1;
    for (int i = 0; i < TCEMU_AXES; i++)
        met *= tcemu_divide_up(args->weight.shape[2 + i],
                               (size_t)tcemu_tap_step(args->stride[i], args->dilation[i]));
    return (tcemu_cudnn_sums){channels, images * positions(&args->x), filters, met};
}

static size_t alignment(size_t count)
{
    return tcemu_smaller(count & (0 - count), 64);
}

static size_t lacking(size_t count, size_t multiple)
{
    return tcemu_round_up(count, multiple) - count;
}

/* What the trees ask about. */
static void describe_call(const tcemu_convolution_call *call, uint64_t features[FEATURES])
{
    static const size_t sides[][2] = {{64, 64}, {64, 128}, {128, 128}, {128, 256}};
    const tcemu_convolution_args *args = &call->args;
    const tcemu_cudnn_sums sums = tcemu_cudnn_sums_of(call);
    size_t images = args->x.shape[0];
    size_t groups = (size_t)args->groups;
    size_t channels = args->weight.shape[1];
    size_t filters = args->weight.shape[0] / groups;
    size_t windows = positions(&args->y);
    size_t taps = positions(&args->weight);
    size_t depth = sums.channels * sums.taps;
    size_t results = sums.columns * sums.filters * groups;
    size_t tiles[TCEMU_COUNT(sides)];
    for (size_t i = 0; i < TCEMU_COUNT(sides); i++)
        tiles[i] = tcemu_divide_up(sums.filters, sides[i][0]) *
                   tcemu_divide_up(sums.columns, sides[i][1]) * groups;
    /* clang-format off */
    const uint64_t values[] = {
        format_number(args), args->channels_last, call->axes == 3 ? 3 : 2, images, channels, filters,
        groups, args->x.shape[3], args->x.shape[4], windows, taps, args->weight.shape[4],
        (size_t)args->stride[2], (size_t)args->padding[2], (size_t)args->dilation[2],
        sums.columns, depth, images * positions(&args->x) * channels * groups, results,
        channels * filters * taps * groups, results * depth >> 10,
        alignment(channels), alignment(filters), alignment(windows),
        lacking(sums.channels, 64), lacking(sums.filters, 64), lacking(sums.filters, 128),
        tiles[0], tiles[1], tiles[2], tiles[3],
        lacking(tiles[0], MULTIPROCESSORS), lacking(tiles[1], MULTIPROCESSORS),
        lacking(tiles[2], MULTIPROCESSORS), lacking(tiles[3], MULTIPROCESSORS),
        16 * depth / tcemu_larger(tiles[0], 1), 16 * channels / filters,
        16 * sums.columns / sums.filters};
    /* clang-format on */
    _Static_assert(TCEMU_COUNT(values) == FEATURES, "a feature is missing");
    memcpy(features, values, sizeof values);
}

static const char *skip_tree(const char *text)
{
    for (size_t open = 1; open; text++) {
        if (*text >= 'A')
            open++;
        else if (*text == ' ')
            open--;
    }
    return text + strspn(text, "0123456789");
}

static long inferred_kernel(const tcemu_convolution_call *call)
{
    uint64_t features[FEATURES];
    describe_call(call, features);
    const char *node = line_after((const char[]){'t', passes[call->args.computes], '\n', '\0'});
    for (;;) {
        node += *node == '\n';
        char *next = NULL;
        uint64_t number = strtoull(node + 1, &next, 10);
        if (*node == ' ')
            return (long)number;
        int feature = *node < 'a' ? *node - 'A' : *node - 'a' + LETTERS;
        node = features[feature] <= number ? next : skip_tree(next);
    }
}

/* Copies up to one of `ends`, and returns what follows that. */
static const char *take(const char *text, const char *ends, char *to, size_t size)
{
    size_t length = strcspn(text, ends);
    snprintf(to, size, "%.*s", (int)length, text);
    return text + length + 1;
}

/* Returns the number of the kernel that stands in for it. */
static long read_kernel(long number, tcemu_cudnn_kernel *kernel)
{
    const char *text = numbered_line('k', number);
    text = take(text, " ", kernel->knowledge, sizeof kernel->knowledge);
    text = take(text, " ", kernel->instruction, sizeof kernel->instruction);
    long instead = number_at(text, 0);
    kernel->varies = instead != 0;
    kernel->wave = (int)number_at(text, 1);
    kernel->saving = (int)number_at(text, 2);
    text = take(strchr(text, '|') + 1, "|", kernel->words, sizeof kernel->words);
    take(text, "\n", kernel->remark, sizeof kernel->remark);
    return instead;
}

tcemu_cudnn_kernel tcemu_cudnn_convolution_kernel(const tcemu_convolution_call *call,
                                                  const char *card)
{
    bool is_h200 = strcmp(card, "NVIDIA H200") == 0;
    long own = recorded_kernel(call, is_h200 ? "yxw" : "YXW");
    long number = own ? own : recorded_kernel(call, is_h200 ? "YXW" : "yxw");
    tcemu_cudnn_kernel kernel = {
        .surveyed_on = !number                 ? NULL
                       : is_h200 == (own != 0) ? "H200"
                                               : "H100",
        .is_recorded = own && (is_h200 || strcmp(card, "NVIDIA H100 80GB HBM3") == 0)};
    long instead = read_kernel(number ? number : inferred_kernel(call), &kernel);
    if (instead && call->args.deterministic)
        read_kernel(instead, &kernel);
    return kernel;
}
