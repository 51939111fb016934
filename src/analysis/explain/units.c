#include "analysis/explain/units.h"

#include "analysis/sample.h"
#include "base/error.h"

#include <stdlib.h>

/* Sets of formats, for A and for B: those worth trying, and those that hold every element. */
typedef struct operand_formats {
    uint64_t tried[2], lossless[2];
} operand_formats;

static bool holds(tcemu_format format, tcemu_value value)
{
    tcemu_value held =
        tcemu_decode(format, tcemu_encode(value, format, TCEMU_NEAREST_EVEN, TCEMU_OVERFLOW_IEEE));
    if (value.kind != TCEMU_FINITE || held.kind != TCEMU_FINITE)
        return held.kind == value.kind;
    held.negative = !held.negative;
    return tcemu_is_zero(tcemu_add(value, held, TCEMU_NEAREST_EVEN));
}

static uint64_t keep_those_holding(uint64_t formats, tcemu_value value)
{
    for (uint64_t rest = formats; rest; rest &= rest - 1) {
        tcemu_format format = (tcemu_format)__builtin_ctzll(rest);
        if (!holds(format, value))
            formats &= ~TCEMU_FORMAT_BIT(format);
    }
    return formats;
}

/* The others of `formats` that hold all of `narrow`. */
static uint64_t wider_than(tcemu_format narrow, uint64_t formats)
{
    uint64_t wider = 0;
    for (tcemu_format wide = 1; tcemu_format_describe(wide); wide++) {
        if (wide != narrow && !tcemu_is_integer(wide) && !tcemu_is_integer(narrow) &&
            tcemu_format_holds(wide, narrow))
            wider |= TCEMU_FORMAT_BIT(wide);
    }
    return wider & formats;
}

uint64_t tcemu_formats_holding(const tcemu_matrix *matrix, size_t batch, size_t rows,
                               size_t columns)
{
    uint64_t certain = TCEMU_FORMAT_BIT(matrix->format) | wider_than(matrix->format, UINT64_MAX);
    uint64_t open = 0;
    for (tcemu_format format = 1; tcemu_format_describe(format); format++)
        open |= TCEMU_FORMAT_BIT(format) & ~certain;
    for (size_t p = 0; p < (matrix->batch_stride ? batch : 1); p++) {
        for (size_t i = 0; open && i < rows; i++) {
            for (size_t j = 0; open && j < columns; j++)
                open = keep_those_holding(
                    open, tcemu_decode(matrix->format, tcemu_matrix_code(matrix, p, i, j)));
        }
    }
    return certain | open;
}

/* Narrow data is often saved in a wider format, and f32 data is often narrowed on its way in. */
static uint64_t plausible_formats(tcemu_format stored, uint64_t lossless)
{
    uint64_t formats = TCEMU_FORMAT_BIT(stored);
    if (tcemu_format_bytes(stored) >= 4)
        formats |= TCEMU_FORMAT_BIT(TCEMU_F32) | TCEMU_FORMAT_BIT(TCEMU_TF32) |
                   TCEMU_FORMAT_BIT(TCEMU_F16) | TCEMU_FORMAT_BIT(TCEMU_BF16);
    for (tcemu_format format = 1; tcemu_format_describe(format); format++) {
        if (tcemu_format_bytes(format) < tcemu_format_bytes(stored))
            formats |= lossless & TCEMU_FORMAT_BIT(format);
    }
    return formats;
}

static operand_formats formats_of(const tcemu_gemm_args *args, const tcemu_explain_options *options)
{
    operand_formats found = {
        .lossless = {tcemu_formats_holding(&args->a, args->batch, args->m, args->k),
                     tcemu_formats_holding(&args->b, args->batch, args->k, args->n)}};
    const tcemu_format stated[] = {options->a, options->b};
    const tcemu_format stored[] = {args->a.format, args->b.format};
    for (int i = 0; i < 2; i++) {
        /* Operands in two formats may have been brought to either, or to f32. */
        uint64_t common = stored[0] == stored[1]
                              ? 0
                              : TCEMU_FORMAT_BIT(stored[1 - i]) | TCEMU_FORMAT_BIT(TCEMU_F32);
        found.tried[i] = stated[i] ? TCEMU_FORMAT_BIT(stated[i])
                                   : plausible_formats(stored[i], found.lossless[i]) | common;
        /* Where a library has no use for TF32, it falls back on f32. */
        if (stated[i] == TCEMU_TF32)
            found.tried[i] |= TCEMU_FORMAT_BIT(TCEMU_F32);
    }
    return found;
}

static bool has_both(const uint64_t formats[2], const tcemu_unit *unit)
{
    return (formats[0] & TCEMU_FORMAT_BIT(unit->a_format)) &&
           (formats[1] & TCEMU_FORMAT_BIT(unit->b_format));
}

static bool is_wanted(const tcemu_unit *unit, const tcemu_gemm_args *args,
                      const tcemu_explain_options *options, const operand_formats *formats)
{
    if (options->accumulator && unit->accumulator != options->accumulator)
        return false;
    if (unit->scale_format && (!args->scale_a.data || !args->scale_b.data ||
                               args->scale_depth != (size_t)unit->scale_block))
        return false;
    return has_both(formats->tried, unit);
}

/* IEEE arithmetic reads values, whatever their format, so long as none is rounded on its way in. */
static bool adds_alike(const tcemu_unit_class *class, tcemu_unit unit, bool rounds_inputs)
{
    bool ieee = unit.summation == TCEMU_SUM_FMA || unit.summation == TCEMU_SUM_EXACT;
    if (ieee && !unit.flush_inputs && unit.nan != TCEMU_NAN_PROPAGATE && !rounds_inputs &&
        !class->rounds_inputs) {
        unit.a_format = class->unit.a_format;
        unit.b_format = class->unit.b_format;
    }
    return memcmp(&class->unit, &unit, sizeof unit) == 0;
}

static tcemu_unit_class *class_for(tcemu_unit_classes *classes, const tcemu_unit *unit,
                                   bool rounds_inputs)
{
    for (size_t i = 0; i < classes->count; i++) {
        if (adds_alike(&classes->items[i], *unit, rounds_inputs))
            return &classes->items[i];
    }
    tcemu_unit_class *items = realloc(classes->items, (classes->count + 1) * sizeof *items);
    if (!items)
        return NULL;
    classes->items = items;
    items[classes->count] = (tcemu_unit_class){.unit = *unit, .rounds_inputs = rounds_inputs};
    return &items[classes->count++];
}

static bool join_class(tcemu_unit_class *class, const tcemu_model *model,
                       const tcemu_instruction *instruction)
{
    size_t bytes = (class->count + 1) * sizeof(void *);
    void *instructions = realloc((void *)class->instructions, bytes);
    if (!instructions)
        return false;
    class->instructions = (const tcemu_instruction **)instructions;
    void *models = realloc((void *)class->models, bytes);
    if (!models)
        return false;
    class->models = (const tcemu_model **)models;
    class->instructions[class->count] = instruction;
    class->models[class->count++] = model;
    return true;
}

const tcemu_model *tcemu_searched_as(const tcemu_model *model)
{
    if (model->like)
        tcemu_model_find(model->like, &model, NULL);
    return model;
}

bool tcemu_is_searched(const tcemu_model *model, const tcemu_model *const *models)
{
    while (models && *models && tcemu_searched_as(*models) != model)
        models++;
    return !models || *models;
}

static bool add_model(const tcemu_model *model, const tcemu_gemm_args *args,
                      const tcemu_explain_options *options, const operand_formats *formats,
                      tcemu_unit_classes *classes)
{
    const tcemu_instruction *instruction = NULL;
    for (size_t i = 0; (instruction = tcemu_model_instruction(model, i)); i++) {
        tcemu_unit unit = *instruction->unit;
        /* Any GPU can also sum without its matrix unit. */
        bool on_hand = tcemu_is_searched(model, options->models) ||
                       (!*model->cards && tcemu_is_scalar_code(&unit));
        if (!on_hand || !is_wanted(&unit, args, options, formats))
            continue;
        if (unit.d_format == unit.accumulator)
            unit.d_format = TCEMU_NO_FORMAT;
        if (unit.c_format == unit.accumulator || (!args->c.data && !unit.d_format)) {
            unit.c_format = TCEMU_NO_FORMAT;
            unit.widen_c = false;
        }
        tcemu_unit_class *class = class_for(classes, &unit, !has_both(formats->lossless, &unit));
        if (!class || !join_class(class, model, instruction))
            return false;
    }
    return true;
}

tcemu_status tcemu_find_unit_classes(const tcemu_gemm_args *args,
                                     const tcemu_explain_options *options,
                                     tcemu_unit_classes *classes, tcemu_error *error)
{
    operand_formats formats = formats_of(args, options);
    const tcemu_model *model = NULL;
    for (size_t i = 0; (model = tcemu_model_at(i)); i++) {
        if (!add_model(model, args, options, &formats, classes))
            return TCEMU_OUT_OF_MEMORY(error);
    }
    if (classes->count)
        return TCEMU_OK;
    tcemu_error_set(error, "none of these GPUs multiplies %s by %s",
                    tcemu_format_names[options->a ? options->a : args->a.format],
                    tcemu_format_names[options->b ? options->b : args->b.format]);
    if (options->accumulator)
        tcemu_error_append(error, " into %s", tcemu_format_names[options->accumulator]);
    return TCEMU_UNSUPPORTED;
}

bool tcemu_class_has(const tcemu_unit_class *class, const tcemu_model *model,
                     const tcemu_instruction *instruction)
{
    for (size_t i = 0; i < class->count; i++) {
        if ((!model || class->models[i] == model) &&
            (!instruction || class->instructions[i] == instruction))
            return true;
    }
    return false;
}

void tcemu_unit_classes_free(tcemu_unit_classes *classes)
{
    for (size_t i = 0; i < classes->count; i++) {
        free((void *)classes->items[i].instructions);
        free((void *)classes->items[i].models);
    }
    free(classes->items);
    *classes = (tcemu_unit_classes){0};
}
