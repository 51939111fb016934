/* The path that runs every unit: the engine, one output at a time. */
#include "ops/gemm/kernel/kernel.h"

enum {
    PANEL_DEPTH = 1024,
    PANEL_BYTES = 1 << 20,
    MOST_COLUMNS = 32
};

/* A row of A or a column of B, in the unit's formats, and its scales. */
typedef struct line {
    void *codes;
    uint8_t *scales;
} line;

/* Whole steps and whole scale blocks, or all of k for a unit that takes it at once. */
static size_t panel_depth(const tcemu_tile_product *product)
{
    const tcemu_unit *unit = product->unit;
    size_t grain = tcemu_step_size(unit);
    while (unit->scale_block && grain % (size_t)unit->scale_block)
        grain += tcemu_step_size(unit);
    size_t depth = grain ? tcemu_round_up(PANEL_DEPTH, grain) : SIZE_MAX;
    return tcemu_smaller(depth, product->depth);
}

static size_t line_bytes(const tcemu_tile_product *product)
{
    size_t a_bytes = tcemu_format_bytes(product->unit->a_format);
    size_t b_bytes = tcemu_format_bytes(product->unit->b_format);
    return panel_depth(product) * (tcemu_larger(a_bytes, b_bytes) + 1) + 1;
}

static size_t panel_columns(const tcemu_tile_product *product)
{
    return tcemu_smaller(PANEL_BYTES / line_bytes(product) + 1, MOST_COLUMNS);
}

static size_t workspace_bytes(const tcemu_tile_product *product)
{
    return (1 + panel_columns(product)) * line_bytes(product);
}

static line line_at(const tcemu_worker *worker, size_t index)
{
    uint8_t *start = (uint8_t *)worker->workspace + index * line_bytes(worker->product);
    return (line){start + panel_depth(worker->product), start};
}

static void pack_line(const tcemu_tile_product *product, const tcemu_chain_operands *operands,
                      bool is_a, size_t batch, size_t index, tcemu_span span, size_t first,
                      size_t depth, line packed)
{
    const tcemu_unit *unit = product->unit;

    const tcemu_matrix *matrix = is_a ? &operands->a : &operands->b;
    tcemu_format format = is_a ? unit->a_format : unit->b_format;
    for (size_t l = 0; l < depth; l++) {
        size_t k = tcemu_span_k(span, first + l);
        const void *element =
            is_a ? tcemu_element(matrix, batch, index, k) : tcemu_element(matrix, batch, k, index);
        tcemu_store_code(packed.codes, (ptrdiff_t)l, format,
                         tcemu_input_code(&product->inputs,
                                          tcemu_load_code(element, 0, matrix->format),
                                          matrix->format, format));
        if (unit->scale_format && l % (size_t)unit->scale_block == 0)
            packed.scales[l / (size_t)unit->scale_block] =
                tcemu_scale_code(unit, operands, is_a, batch, index, k);
    }
}

static void run_output(const tcemu_worker *worker, line a, line b, size_t depth, void *value,
                       tcemu_format c_format)
{
    const tcemu_unit *unit = worker->product->unit;
    tcemu_format carrier = tcemu_carrier(unit);
    tcemu_dot_operands dot = {depth, a.codes, b.codes, a.scales, b.scales, worker->observer};
    uint64_t c = tcemu_recode(tcemu_load_code(value, 0, carrier), carrier, c_format,
                              TCEMU_NEAREST_EVEN, TCEMU_OVERFLOW_IEEE);
    tcemu_store_code(value, 0, carrier,
                     tcemu_recode(tcemu_engine_run(unit, &dot, c, c_format), unit->accumulator,
                                  carrier, TCEMU_NEAREST_EVEN, TCEMU_OVERFLOW_IEEE));
}

static bool run_panel(tcemu_worker *worker, const tcemu_chain_operands *operands,
                      const tcemu_tile *tile, tcemu_span span, size_t first, size_t depth,
                      char *values, tcemu_format c_format)
{
    const tcemu_tile_product *product = worker->product;
    size_t bytes = tcemu_format_bytes(tcemu_carrier(product->unit));
    line a = line_at(worker, 0);
    line b[MOST_COLUMNS];
    for (size_t j = 0; j < tile->columns; j++) {
        b[j] = line_at(worker, 1 + j);
        pack_line(product, operands, false, tile->batch, tile->column + j, span, first, depth,
                  b[j]);
    }
    for (size_t i = 0; i < tile->rows; i++) {
        pack_line(product, operands, true, tile->batch, tile->row + i, span, first, depth, a);
        for (size_t j = 0; j < tile->columns; j++)
            run_output(worker, a, b[j], depth, values + (i * product->tile_stride + j) * bytes,
                       c_format);
        worker->counts.scalar++;
        if (!tcemu_worker_advance(worker, tile->columns * depth, TCEMU_SCALAR_WORK))
            return false;
    }
    return true;
}

static bool chain(tcemu_worker *worker, const tcemu_chain_operands *operands,
                  const tcemu_tile *tile, tcemu_span span, void *values, bool from_c)
{
    const tcemu_tile_product *product = worker->product;
    const tcemu_unit *unit = product->unit;
    size_t bytes = tcemu_format_bytes(tcemu_carrier(unit));
    size_t depth = panel_depth(product);
    size_t width = panel_columns(product);
    /* At least once, since the engine defines an empty sum too. */
    size_t first = 0;
    do {
        tcemu_format c_format = (first ? tcemu_narrows_each_step(unit) : from_c)
                                    ? tcemu_unit_format(unit, TCEMU_OPERAND_C)
                                    : unit->accumulator;
        for (size_t j = 0; j < tile->columns; j += width) {
            tcemu_tile part = *tile;
            part.column += j;
            part.columns = tcemu_smaller(width, tile->columns - j);
            if (!run_panel(worker, operands, &part, span, first,
                           tcemu_smaller(depth, span.count - first), (char *)values + j * bytes,
                           c_format))
                return false;
        }
        first += depth;
    } while (first < span.count);
    return true;
}

const tcemu_path tcemu_scalar_path = {.workspace_bytes = workspace_bytes, .chain = chain};

static const tcemu_path *const no_paths[] = {NULL};
const tcemu_gemm_kernel tcemu_scalar_gemm_kernel = {
    .lanes = 1, .paths = no_paths, .fma_row = tcemu_fma_row};
