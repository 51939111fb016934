#include "ops/gemm/kernel/vector/slice_reader.h"

#include <fenv.h>

enum {
    /* The prepared slices of A are read again for each WIDTH columns, and should stay in cache. */
    MOST_A_BYTES = 400 << 10,
    /* Far below any exponent that the kernels meet. */
    HIGHEST_FLOOR = -120
};

typedef struct sliced_chain {
    tcemu_worker *worker;
    const slice_kernel *kernel;
    const tcemu_tile *tile;
    slice_reader a_reader, b_reader;
    tcemu_span span;
    float *values;
    void *rules, *b;
    char *a; /* Slice after slice along k, and within one, from the first rows to the last. */
} sliced_chain;

/* Where a kernel gave up: at `k` of the columns from `column` on, within the span `panel`. */
typedef struct stopping_place {
    tcemu_span panel;
    size_t column, k;
} stopping_place;

static bool is_small_float(tcemu_format format)
{
    const tcemu_format_info *info = &tcemu_formats[format];
    return info->bytes == 1 && info->sign_bits && !tcemu_is_integer(format) &&
           info->specials != TCEMU_SPECIALS_NAN_NEGATIVE_ZERO;
}

static bool divides_a_slice(int length)
{
    return length >= 16 && SLICE_DEPTH % length == 0;
}

bool ISA(can_slice)(const tcemu_unit *unit)
{
    return unit->summation == TCEMU_SUM_FUSED && is_small_float(unit->a_format) &&
           is_small_float(unit->b_format) && !unit->widen_to && unit->accumulator == TCEMU_F32 &&
           unit->rounding == TCEMU_TOWARD_ZERO && unit->term_rounding == TCEMU_TOWARD_ZERO &&
           unit->carry_bits == TCEMU_UNLIMITED && unit->c_join == TCEMU_C_WITH_PRODUCTS &&
           !unit->normalize_products && !unit->flush_inputs &&
           unit->exponent_floor <= HIGHEST_FLOOR && unit->blocks_per_step == 1 &&
           divides_a_slice(unit->block_size) &&
           (!unit->scale_format || divides_a_slice(unit->scale_block));
}

/* The bytes of one slice of all of a tile's rows. */
static size_t a_pitch(const slice_kernel *kernel, size_t rows)
{
    return tcemu_divide_up(rows, LANES) * kernel->a_bytes;
}

/* A panel is the k for which A is prepared at a time. */
static size_t slices_in_a_panel(const tcemu_tile_product *product)
{
    size_t pitch = a_pitch(product->path->details, tcemu_larger(product->tile_rows, 1));
    return tcemu_larger(
        tcemu_smaller(MOST_A_BYTES / pitch, tcemu_divide_up(product->depth, SLICE_DEPTH)), 1);
}

static tcemu_tile_product general_product(const tcemu_tile_product *product)
{
    tcemu_tile_product general = *product;
    general.path = ((const slice_kernel *)product->path->details)->general;
    return general;
}

size_t ISA(sliced_workspace_bytes)(const tcemu_tile_product *product)
{
    const slice_kernel *kernel = product->path->details;
    const tcemu_tile_product general = general_product(product);
    return tcemu_larger(tcemu_round_up(kernel->rules_bytes, TCEMU_ALIGNMENT) + kernel->b_bytes +
                            slices_in_a_panel(product) * a_pitch(kernel, product->tile_rows),
                        general.path->workspace_bytes(&general));
}

/* Runs the tile's columns from `first` up to `end` on the general path, from `k` up to `k_end`. */
static bool run_generally(const sliced_chain *self, size_t first, size_t end, size_t k,
                          size_t k_end)
{
    if (first >= end || k >= k_end)
        return true;
    const tcemu_tile_product *own = self->worker->product;
    const tcemu_tile_product general = general_product(own);
    tcemu_tile part = *self->tile;
    part.column += first;
    part.columns = end - first;
    tcemu_span span = self->span;
    span.start = k;
    span.count = k_end - k;
    self->worker->product = &general;
    bool going = tcemu_tile_chain(self->worker, self->a_reader.source.operands, &part, span,
                                  self->values + first, false);
    self->worker->product = own;
    return going;
}

static bool hand_over(const sliced_chain *self, stopping_place at)
{
    size_t columns = self->tile->columns;
    size_t next = at.k == at.panel.start ? at.column : tcemu_smaller(at.column + WIDTH, columns);
    size_t panel_end = next ? at.panel.start + at.panel.count : at.panel.start;
    return run_generally(self, at.column, next, at.k, panel_end) &&
           run_generally(self, next, columns, at.panel.start, panel_end) &&
           run_generally(self, 0, columns, panel_end, self->span.start + self->span.count);
}

static size_t depth_from(tcemu_span part, size_t k)
{
    return tcemu_smaller(SLICE_DEPTH, part.start + part.count - k);
}

static bool prepare_a(const sliced_chain *self, tcemu_span part)
{
    const tcemu_tile *tile = self->tile;
    char *next = self->a;
    for (size_t k = part.start; k < part.start + part.count; k += SLICE_DEPTH) {
        for (size_t row = 0; row < tile->rows; row += LANES, next += self->kernel->a_bytes) {
            slice codes;
            ISA(read_slices)
            (&self->a_reader, tile->row + row, tcemu_smaller(LANES, tile->rows - row), k,
             depth_from(part, k), &codes);
            if (!self->kernel->prepare_a(self->rules, &codes, next))
                return false;
        }
    }
    return true;
}

static bool prepare_b(const sliced_chain *self, size_t column, size_t k, size_t depth)
{
    const tcemu_tile *tile = self->tile;
    const size_t lanes = tcemu_smaller(WIDTH, tile->columns - column);
    slice codes[VECTORS];
    if (self->b_reader.converts)
        fesetround(FE_TONEAREST);
    ISA(read_slices)(&self->b_reader, tile->column + column, lanes, k, depth, codes);
    if (self->b_reader.converts)
        fesetround(FE_TOWARDZERO);
    return self->kernel->prepare_b(self->rules, codes, self->b);
}

/* Takes WIDTH columns through a panel. Returns false if the kernel gives up, at `at->k`. */
static bool run_columns(const sliced_chain *self, stopping_place *at)
{
    const slice_kernel *kernel = self->kernel;
    const size_t rows = self->tile->rows;
    const size_t stride = self->worker->product->tile_stride;
    float *values = self->values + at->column;
    slice_tile work = {self->rules, self->a, self->b, rows, 0, values, stride};
    at->k = at->panel.start;
    if (at->k == self->span.start && kernel->takes_c && !kernel->takes_c(&work))
        return false;
    for (; at->k < at->panel.start + at->panel.count; at->k += SLICE_DEPTH) {
        work.depth = depth_from(at->panel, at->k);
        if (!prepare_b(self, at->column, at->k, work.depth))
            return false;
        size_t wide_rows = 0;
        for (size_t row = 0; row < rows; row += LANES) {
            work.rows = tcemu_smaller(LANES, rows - row);
            work.values = values + row * stride;
            wide_rows += kernel->run(&work);
            work.a = (const char *)work.a + kernel->a_bytes;
        }
        self->worker->counts.in_32_bits += rows - wide_rows;
        self->worker->counts.in_64_bits += wide_rows;
    }
    return true;
}

bool ISA(sliced_chain)(tcemu_worker *worker, const tcemu_chain_operands *operands,
                       const tcemu_tile *tile, tcemu_span span, void *values, bool from_c)
{
    (void)from_c;
    const tcemu_tile_product *product = worker->product;
    const slice_kernel *kernel = product->path->details;
    char *b = (char *)worker->workspace + tcemu_round_up(kernel->rules_bytes, TCEMU_ALIGNMENT);
    sliced_chain self = {.worker = worker,
                         .kernel = kernel,
                         .tile = tile,
                         .span = span,
                         .values = values,
                         .rules = worker->workspace,
                         .b = b,
                         .a = b + kernel->b_bytes};
    ISA(open_slices)(&self.a_reader, product, operands, tile->batch, true);
    ISA(open_slices)(&self.b_reader, product, operands, tile->batch, false);
    kernel->set_up(product->unit, self.rules);
    ISA(clear_margin)(product, tile, values);

    const size_t at_once = slices_in_a_panel(product) * SLICE_DEPTH;
    for (size_t done = 0; done < span.count; done += at_once) {
        stopping_place at = {{span.start + done, tcemu_smaller(at_once, span.count - done), 0, 0},
                             0,
                             span.start + done};
        if (span.run || !prepare_a(&self, at.panel))
            return hand_over(&self, at);
        for (; at.column < tile->columns; at.column += WIDTH) {
            fesetround(FE_TOWARDZERO);
            bool taken = run_columns(&self, &at);
            fesetround(FE_TONEAREST);
            if (!taken)
                return hand_over(&self, at);
            size_t outputs = tile->rows * tcemu_smaller(WIDTH, tile->columns - at.column);
            if (!tcemu_worker_advance(worker, outputs * at.panel.count, 1))
                return false;
        }
    }
    return true;
}
