/* The distance between two calls is the sum of their sizes' distances in octaves, with penalties
 * for another alignment, layout or addend. Distances are integers, so that every machine finds the
 * same neighbour. Their weights were chosen on calls that are in neither the tables nor the
 * hold-out. */
#include "select/cublas/search.h"

#include "select/cublas/tree.h"

enum {
    OCTAVE_BITS = 12,
    OCTAVE = 1 << OCTAVE_BITS, /* The distance from a size to its double. */
    TOO_FAR = 8 * OCTAVE,
    SAME_SPLITS = OCTAVE / 100, /* Another kind of call, which cuBLAS splits in the same way. */
    BY_TREE = 1,                /* A tree is likelier to be right than any other call. */
    OTHER_MODE = OCTAVE,
    OTHER_LAYOUT = 3 * OCTAVE,
    OTHER_ALIGNMENT = 3 * OCTAVE,
    ONE_AGAINST_MANY = 4 * OCTAVE,
    OTHER_REMAINDER = OCTAVE / 10,
    OTHER_COUNT_OF_STEPS = OCTAVE / 4,
    ROW_TILE = 32,
    COLUMN_TILE = 64,
    BYTES_PER_SPLIT = 2560 /* Of 8-bit or 16-bit k. Each such stretch allows one more split. */
};

/* In tenths. A larger size usually has as many tiles as the call's, and a smaller one may not. */
static const uint32_t weight_of_larger[TCEMU_SIZES] = {6, 10, 20, 10};
static const uint32_t weight_of_smaller[TCEMU_SIZES] = {60, 25, 20, 10};

/* Linear between the powers of two. */
static uint32_t logarithm(size_t size)
{
    int top = 63 - __builtin_clzll(size);
    uint64_t normalized = (uint64_t)size << (63 - top);
    return (uint32_t)(top - 1) * OCTAVE + (uint32_t)(normalized >> (63 - OCTAVE_BITS));
}

static bool is_contiguous(int layout, int axis)
{
    if (axis == TCEMU_SIZE_M)
        return layout & TCEMU_A_TRANSPOSED;
    return axis == TCEMU_SIZE_N || layout != TCEMU_A_TRANSPOSED;
}

/* Kernels load 16 bytes, 4 bytes, or one element at a time. */
static int alignment_class(tcemu_format format, size_t alignment)
{
    size_t bytes = alignment * tcemu_format_bytes(format);
    return (bytes % 16 == 0) + (bytes % 4 == 0);
}

/* The choice tends to change just past the multiples of this size. 0 if there is none. */
static size_t step_of(tcemu_format format, int axis)
{
    if (axis != TCEMU_SIZE_K)
        return axis == TCEMU_SIZE_M ? ROW_TILE : COLUMN_TILE;
    size_t bytes = tcemu_format_bytes(format);
    return bytes <= 2 ? BYTES_PER_SPLIT / bytes : 0;
}

static uint32_t size_distance(const tcemu_call *call, int layout, int axis, size_t recorded)
{
    size_t size = call->sizes[axis];
    uint32_t distance = 0;
    if (recorded > size)
        distance = 1 + (logarithm(recorded) - logarithm(size)) * weight_of_larger[axis] / 10;
    else if (recorded < size)
        distance = 1 + (logarithm(size) - logarithm(recorded)) * weight_of_smaller[axis] / 10;
    if ((recorded == 1) != (size == 1))
        distance += ONE_AGAINST_MANY;
    if (axis == TCEMU_SIZE_BATCH)
        return distance;
    tcemu_format format = call->kind.format;
    size_t step = step_of(format, axis);
    if (step && tcemu_divide_up(recorded, step) != tcemu_divide_up(size, step))
        distance += OTHER_COUNT_OF_STEPS;
    if (!is_contiguous(layout, axis))
        return distance + ((recorded % 8 == 0) != (size % 8 == 0) ? OTHER_REMAINDER : 0);
    bool alike =
        alignment_class(format, recorded) == alignment_class(format, size | call->alignments[axis]);
    return distance + (alike ? 0 : OTHER_ALIGNMENT);
}

static uint32_t mode_distance(tcemu_call_mode mode, tcemu_call_mode recorded)
{
    if (mode == recorded)
        return 0;
    /* FP8's modes get the same splits, and so does a product that C is added to. */
    bool alike = (mode >= TCEMU_CALL_FAST && recorded >= TCEMU_CALL_FAST) ||
                 (mode == TCEMU_CALL_ADD && recorded == TCEMU_CALL_PLAIN);
    return alike ? SAME_SPLITS : OTHER_MODE;
}

static uint32_t kind_distance(const tcemu_call *call, const tcemu_call_kind *recorded)
{
    const tcemu_call_kind *kind = &call->kind;
    if (kind->format != recorded->format || kind->scales != recorded->scales)
        return TOO_FAR;
    uint32_t distance = mode_distance(kind->mode, recorded->mode);
    if ((kind->layout ^ recorded->layout) & ~call->open_layout)
        distance += OTHER_LAYOUT;
    if (kind->output != recorded->output)
        distance += tcemu_format_bytes(kind->output) == tcemu_format_bytes(recorded->output)
                        ? SAME_SPLITS
                        : OTHER_MODE;
    return distance;
}

/* `candidate` holds the table, the kind and the kind's distance. */
static void search_line(const tcemu_call *call, const tcemu_table_line *line,
                        const tcemu_neighbour *candidate, tcemu_neighbour *nearest)
{
    const tcemu_plan_table *table = candidate->table;
    int layout = candidate->kind.layout;
    uint32_t fixed = candidate->distance;
    for (int axis = 0; axis < TCEMU_SIZES && fixed < nearest->distance; axis++)
        fixed += line->sizes[axis] ? size_distance(call, layout, axis, line->sizes[axis]) : 0;

    tcemu_range list = table->point_lists.items[line->point_list];
    for (size_t i = 0; i < list.count && fixed < nearest->distance; i++) {
        uint32_t point = table->points.items[list.first + i];
        uint32_t distance = fixed;
        for (int axis = 0; axis < TCEMU_SIZES; axis++)
            distance += line->sizes[axis] ? 0 : size_distance(call, layout, axis, point);
        /* A lone call tells nothing about its surroundings. */
        if (distance >= nearest->distance || (list.count == 1 && distance > 0))
            continue;
        *nearest = *candidate;
        nearest->distance = distance;
        nearest->recipe = tcemu_plan_table_recipe(table, line, i);
        for (int axis = 0; axis < TCEMU_SIZES; axis++)
            nearest->sizes[axis] = line->sizes[axis] ? line->sizes[axis] : point;
    }
}

/* The section's kind that is nearest to the call's. */
static tcemu_neighbour nearest_kind(const tcemu_call *call, const tcemu_plan_table *table,
                                    const tcemu_table_section *section)
{
    tcemu_neighbour candidate = {.table = table, .distance = TOO_FAR};
    for (size_t i = 0; i < section->kinds.count; i++) {
        const tcemu_call_kind *kind = &table->kinds.items[section->kinds.first + i];
        uint32_t distance = kind_distance(call, kind);
        if (distance < candidate.distance) {
            candidate.distance = distance;
            candidate.kind = *kind;
        }
    }
    return candidate;
}

static void search_lines(const tcemu_call *call, const tcemu_plan_table *table,
                         const tcemu_table_section *section, tcemu_neighbour *nearest)
{
    const tcemu_neighbour candidate = nearest_kind(call, table, section);
    for (size_t i = 0; i < section->lines.count && candidate.distance < nearest->distance; i++)
        search_line(call, &table->lines.items[section->lines.first + i], &candidate, nearest);
}

static void search_trees(const tcemu_call *call, const tcemu_plan_table *table,
                         const tcemu_table_section *section, tcemu_neighbour *nearest)
{
    const tcemu_neighbour candidate = nearest_kind(call, table, section);
    if (candidate.distance > SAME_SPLITS || candidate.kind.layout != call->kind.layout)
        return;
    for (size_t i = 0; i < section->trees.count; i++) {
        const tcemu_table_tree *tree = &table->trees.items[section->trees.first + i];
        tcemu_leaf leaf;
        if (!tcemu_tree_walk(tree->nodes, call, &leaf))
            continue;
        const tcemu_recipe *recipe = &table->recipes.items[leaf.recipe];
        uint32_t distance = candidate.distance + (leaf.is_sure ? 0 : BY_TREE);
        if (distance < nearest->distance)
            *nearest = (tcemu_neighbour){table, recipe, candidate.kind, .distance = distance,
                                         .tree = tree->note};
    }
}

/* The trees go first, as their answer spares most of the search. A line as near then beats it. */
static void search_table(const tcemu_call *call, const tcemu_plan_table *table,
                         tcemu_neighbour *nearest)
{
    tcemu_neighbour by_tree = *nearest;
    for (size_t i = 0; i < table->sections.count; i++)
        search_trees(call, table, &table->sections.items[i], &by_tree);
    if (by_tree.distance < nearest->distance)
        nearest->distance = by_tree.distance + 1;
    for (size_t i = 0; i < table->sections.count; i++)
        search_lines(call, table, &table->sections.items[i], nearest);
    /* A line may know only that a call runs stream-K, and the tree with which blocks. */
    bool knows_more = by_tree.tree && by_tree.recipe->plan.wave && nearest->recipe &&
                      nearest->recipe->evidence == TCEMU_ASSUMED && !nearest->recipe->plan.wave;
    if (by_tree.distance < nearest->distance || knows_more)
        *nearest = by_tree;
}

bool tcemu_nearest_call(const tcemu_plan_table *newest, const tcemu_call *call,
                        tcemu_neighbour *nearest)
{
    *nearest = (tcemu_neighbour){.distance = TOO_FAR};
    for (const tcemu_plan_table *table = newest; table; table = table->older)
        search_table(call, table, nearest);
    return nearest->recipe;
}
