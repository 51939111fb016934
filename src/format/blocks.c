#include "format/blocks.h"

#include "base/error.h"
#include "base/fields.h"
#include "base/sized.h"

static const tcemu_block_format block_formats[] = {
    {"mxfp8-e4m3", TCEMU_E4M3, TCEMU_UE8M0, 32}, {"mxfp8-e5m2", TCEMU_E5M2, TCEMU_UE8M0, 32},
    {"mxfp6-e2m3", TCEMU_E2M3, TCEMU_UE8M0, 32}, {"mxfp6-e3m2", TCEMU_E3M2, TCEMU_UE8M0, 32},
    {"mxfp4", TCEMU_E2M1, TCEMU_UE8M0, 32},      {"nvfp4", TCEMU_E2M1, TCEMU_UE4M3, 16},
};

const tcemu_block_format *tcemu_block_format_at(size_t index)
{
    return index < TCEMU_COUNT(block_formats) ? &block_formats[index] : NULL;
}

tcemu_status tcemu_block_format_find(const char *name, const tcemu_block_format **format,
                                     tcemu_error *error)
{
    const char *names[TCEMU_COUNT(block_formats) + 2] = {"mxfp8"};
    for (size_t i = 0; i < TCEMU_COUNT(block_formats); i++)
        names[i + 1] = block_formats[i].name;
    int index = 0;
    TCEMU_TRY(tcemu_choose("block format", names, name, &index, error));
    *format = &block_formats[index ? index - 1 : 0];
    return TCEMU_OK;
}

tcemu_status tcemu_scale_rule_parse(const char *name, tcemu_scale_rule *rule, tcemu_error *error)
{
    static const char *const names[] = {"default", "floor", "ceil", "even", "rceil", NULL};
    int index = 0;
    TCEMU_TRY(tcemu_choose("scale rule", names, name, &index, error));
    *rule = (tcemu_scale_rule)index;
    return TCEMU_OK;
}

static tcemu_status check_format(const tcemu_block_format *format, tcemu_error *error)
{
    const tcemu_format_info *element = tcemu_format_describe(format->element);
    if (!element || element->bytes != 1 || tcemu_is_integer(format->element) || !element->sign_bits)
        return TCEMU_FAIL(error, TCEMU_INVALID,
                          "%s is not a signed floating-point format of up to 8 bits",
                          element ? element->name : "the elements' format");
    if (format->scale != TCEMU_UE8M0 && format->scale != TCEMU_UE4M3 && format->scale != TCEMU_F32)
        return TCEMU_FAIL(error, TCEMU_INVALID, "a block's scale is ue8m0, ue4m3 or f32");
    if (format->block < 0 || format->block % TCEMU_BLOCK_GRAIN)
        return TCEMU_FAIL(error, TCEMU_INVALID,
                          "a block's length is a multiple of %d, or 0 for a whole row, not %d",
                          TCEMU_BLOCK_GRAIN, format->block);
    return TCEMU_OK;
}

/* The addresses of an array's first byte and of the one after its last. */
typedef struct extent {
    uintptr_t low, high;
} extent;

static bool overlap(extent left, extent right)
{
    return left.low < right.high && right.low < left.high;
}

/* False if the axis leaves the address space. */
static bool stretch(extent *bytes, size_t length, ptrdiff_t stride, tcemu_format format)
{
    ptrdiff_t reach = 0;
    uintptr_t *end = stride < 0 ? &bytes->low : &bytes->high;
    return !__builtin_mul_overflow(length - 1, stride, &reach) &&
           !__builtin_mul_overflow(reach, tcemu_format_bytes(format), &reach) &&
           !__builtin_add_overflow(*end, reach, end);
}

static tcemu_status check_memory(const tcemu_block_grid *grid, const void *values,
                                 tcemu_format format, tcemu_error *error)
{
    const tcemu_blocks *blocks = &grid->blocks;
    if (!values || !blocks->elements || !blocks->scales)
        return TCEMU_FAIL(error, TCEMU_INVALID, "the values, the elements or the scales are NULL");
    extent of_values = {(uintptr_t)values, (uintptr_t)values + tcemu_format_bytes(format)};
    if (!stretch(&of_values, blocks->rows, blocks->row_stride, format) ||
        !stretch(&of_values, blocks->columns, blocks->column_stride, format))
        return TCEMU_FAIL(error, TCEMU_INVALID, "the values' strides leave the address space");
    extent elements = {(uintptr_t)blocks->elements,
                       (uintptr_t)blocks->elements + blocks->rows * blocks->columns};
    extent scales = {(uintptr_t)blocks->scales,
                     (uintptr_t)blocks->scales +
                         grid->down * grid->across * tcemu_format_bytes(blocks->format->scale)};
    if (overlap(of_values, elements) || overlap(of_values, scales) || overlap(elements, scales))
        return TCEMU_FAIL(error, TCEMU_INVALID, "the values, the elements and the scales overlap");
    return TCEMU_OK;
}

tcemu_status tcemu_read_blocks(const tcemu_blocks *given, const void *values, tcemu_format format,
                               bool has_strides, tcemu_block_grid *grid, tcemu_error *error)
{
    *grid = (tcemu_block_grid){0};
    tcemu_blocks *blocks = &grid->blocks;
    TCEMU_TRY(tcemu_read_sized(blocks, sizeof *blocks, given,
                               TCEMU_SIZE_THROUGH(tcemu_blocks, tensor_scale), "tcemu_blocks",
                               error));
    if (!blocks->format || !tcemu_format_describe(format))
        return TCEMU_FAIL(error, TCEMU_INVALID, "unknown block format or format of the values");
    TCEMU_TRY(check_format(blocks->format, error));
    ptrdiff_t count = 0;
    ptrdiff_t bytes = 0;
    if (__builtin_mul_overflow(blocks->rows, blocks->columns, &count) ||
        __builtin_mul_overflow(count, tcemu_format_bytes(format), &bytes))
        return TCEMU_FAIL(error, TCEMU_INVALID, "%zu x %zu elements are too many", blocks->rows,
                          blocks->columns);
    if (!count)
        return TCEMU_OK;

    if (!has_strides || (!blocks->row_stride && !blocks->column_stride)) {
        blocks->row_stride = (ptrdiff_t)blocks->columns;
        blocks->column_stride = 1;
    }
    size_t whole_row = tcemu_round_up(blocks->columns, TCEMU_BLOCK_GRAIN);
    grid->rows = tcemu_smaller(tcemu_larger(blocks->block_rows, 1), blocks->rows);
    grid->columns =
        blocks->format->block ? tcemu_smaller((size_t)blocks->format->block, whole_row) : whole_row;
    grid->down = tcemu_divide_up(blocks->rows, grid->rows);
    grid->across = tcemu_divide_up(blocks->columns, grid->columns);
    return check_memory(grid, values, format, error);
}
