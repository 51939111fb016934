#include "ops/convolution/implicit_product.h"

#include "ops/convolution/warps.h"
#include "ops/gemm/epilogue.h"
#include "ops/gemm/filter/filter.h"
#include "ops/gemm/kernel/kernel.h"

enum {
    /* What the vector paths pack at a time. */
    PANEL_DEPTH = 256
};

/* Where each thing lies in a thread's workspace, after the tiles of values. */
typedef struct layout {
    size_t terms, columns, factors, image, results, packing, end;
} layout;

/* The plan takes this for a worker, whose path and filter gather panels for the real ones. */
typedef struct gatherer {
    tcemu_worker outer, inner;
    const tcemu_implicit_product *product;
    tcemu_part part;
    char *memory;
    layout places;
    bool leaves_out_padding; /* The part is then one column. */
} gatherer;

size_t tcemu_panel_depth(const tcemu_unit *unit, size_t k)
{
    size_t step = tcemu_step_size(unit);
    k = tcemu_larger(k, 1);
    return step ? tcemu_round_up(tcemu_smaller(k, PANEL_DEPTH), step) : k;
}

static size_t after(size_t place, size_t bytes)
{
    return place + tcemu_round_up(bytes, TCEMU_ALIGNMENT);
}

static layout layout_of(const tcemu_implicit_product *product)
{
    const tcemu_tile_product *panels = &product->panels;
    size_t rows = product->transposed ? panels->tile_columns : panels->tile_rows;
    size_t columns = product->transposed ? panels->tile_rows : panels->tile_columns;
    layout places = {.terms = product->buffers * tcemu_tile_bytes(panels)};
    places.columns = after(places.terms, panels->depth * sizeof(tcemu_point));
    places.factors = after(places.columns, columns * sizeof(tcemu_point));
    places.image = after(places.factors, rows * panels->depth * product->element_bytes);
    places.results = after(places.image, columns * panels->depth * product->element_bytes);
    places.packing = after(places.results, rows * columns * product->element_bytes);
    size_t of_warps = product->warps ? tcemu_warps_bytes(rows, columns, product->warps) : 0;
    places.end = after(places.packing, tcemu_larger(tcemu_workspace_bytes(panels), of_warps));
    return places;
}

size_t tcemu_implicit_bytes(const tcemu_implicit_product *product)
{
    return layout_of(product).end;
}

static tcemu_point term_at(const gatherer *self, tcemu_span span, size_t index)
{
    const tcemu_correlation *correlation = self->part.correlation;
    tcemu_point term = tcemu_term_point(correlation, tcemu_span_k(span, index));
    if (self->leaves_out_padding && !tcemu_is_inside(correlation, &term, self->part.columns.list))
        term.is_zero = true;
    return term;
}

/* Lists terms from `*done` on, less the steps that hold only zeros, which change no sum. */
static tcemu_points next_terms(const gatherer *self, tcemu_span span, size_t *done)
{
    const tcemu_tile_product *panels = &self->product->panels;
    size_t step = tcemu_larger(tcemu_step_size(panels->unit), 1);
    tcemu_points terms = {.list = (void *)(self->memory + self->places.terms)};
    while (*done < span.count && terms.elements < panels->depth) {
        size_t end = tcemu_smaller(*done + step, span.count);
        size_t zeros = 0;
        for (size_t index = *done; index < end; index++) {
            const tcemu_point term = term_at(self, span, index);
            if (term.is_zero && zeros == index - *done) {
                zeros++;
                continue;
            }
            for (; zeros; zeros--)
                tcemu_add_term(self->part.correlation, &terms,
                               &(tcemu_point){.count = 1, .is_zero = true});
            tcemu_add_term(self->part.correlation, &terms, &term);
        }
        *done = end;
    }
    return terms;
}

static tcemu_chain_operands gather(const gatherer *self, const tcemu_points *terms)
{
    const tcemu_matrix factors =
        tcemu_gather_factors(&self->part, terms, self->memory + self->places.factors);
    const tcemu_matrix image =
        tcemu_gather_image(&self->part, terms, self->memory + self->places.image);
    if (self->product->transposed)
        return (tcemu_chain_operands){.a = tcemu_transposed(image), .b = tcemu_transposed(factors)};
    return (tcemu_chain_operands){.a = factors, .b = image};
}

static bool gather_and_chain(tcemu_worker *worker, const tcemu_chain_operands *unused,
                             const tcemu_tile *tile, tcemu_span span, void *values, bool from_c)
{
    (void)unused;
    gatherer *self = (gatherer *)worker;
    for (size_t done = 0; done < span.count; from_c = false) {
        const tcemu_points terms = next_terms(self, span, &done);
        if (!terms.elements)
            break;
        const tcemu_chain_operands operands = gather(self, &terms);
        if (!tcemu_tile_chain(&self->inner, &operands, tile, (tcemu_span){.count = terms.elements},
                              values, from_c))
            return false;
    }
    return true;
}

static bool gather_and_filter(const tcemu_filter_task *task)
{
    gatherer *self = (gatherer *)task->worker;
    size_t done = 0;
    const tcemu_points terms = next_terms(self, task->span, &done);
    if (!terms.elements) {
        if (task->from_zero)
            memset(task->values, 0, tcemu_tile_bytes(task->worker->product));
        return true;
    }
    const tcemu_chain_operands operands = gather(self, &terms);
    return tcemu_tile_chain_to_output(&self->inner, &operands, &task->tile,
                                      (tcemu_span){.count = terms.elements}, task->values,
                                      task->from_zero, task->ending);
}

/* PyTorch adds the bias in a kernel of its own, to results that have been stored. */
static void add_bias(gatherer *self, const tcemu_gemm_args *args, const tcemu_tile *tile,
                     const tcemu_matrix *bias)
{
    const tcemu_tile_product *product = self->outer.product;
    const tcemu_tile_work work = {.args = args, .product = product, .tile = tile};
    const tcemu_matrix results = tcemu_as_matrix(&args->d);
    char *addends = self->memory + tcemu_tile_bytes(product);
    tcemu_tile_load(product, tile, &results, tcemu_carrier(product->unit), self->memory);
    tcemu_tile_load(product, tile, bias, tcemu_carrier(product->unit), addends);
    tcemu_tile_accumulate(&work, self->memory, addends, TCEMU_TIMES(1));
    tcemu_tile_settle_nans(&work, self->memory);
    tcemu_tile_store(product, tile, self->memory, &args->d, TCEMU_OVERFLOW_IEEE);
}

static bool run_columns(gatherer *self, const tcemu_plan *plan, tcemu_matrix bias, size_t first,
                        size_t count)
{
    const tcemu_correlation *correlation = self->part.correlation;
    self->part.columns = (tcemu_points){.list = (void *)(self->memory + self->places.columns)};
    tcemu_add_columns(correlation, &self->part.columns, first, count);
    char *results = self->memory + self->places.results;
    tcemu_tile tile = {.rows = self->part.rows, .columns = count};
    tcemu_gemm_args args = {.k = correlation->k,
                            .d = {results, correlation->format, (ptrdiff_t)count, 1, 0},
                            .alpha = 1,
                            .beta = 1,
                            .plan = plan};
    if (self->product->transposed) {
        tile = (tcemu_tile){.rows = count, .columns = self->part.rows};
        args.d.row_stride = (ptrdiff_t)self->part.rows;
        bias = tcemu_transposed(bias);
    }
    tcemu_convolution_bias join = correlation->plan->bias;
    if (join != TCEMU_BIAS_AFTER_ROUNDING)
        *(join == TCEMU_BIAS_FIRST ? &args.c : &args.bias) = bias;
    bool by_warps = self->product->warps && !self->leaves_out_padding;
    if (!(by_warps ? tcemu_sum_by_warps(&self->part, self->product->isa, self->inner.workspace,
                                        results, self->inner.thread)
                   : tcemu_plan_run(&args, &self->outer, &tile, self->memory, NULL)))
        return false;
    if (bias.data && join == TCEMU_BIAS_AFTER_ROUNDING)
        add_bias(self, &args, &tile, &bias);
    const tcemu_matrix made = tcemu_as_matrix(&args.d);
    tcemu_scatter_results(&self->part, self->product->transposed ? tcemu_transposed(made) : made);
    return true;
}

/* Whether any of the last results is a NaN. Nothing but a NaN has a larger code than infinity. */
static bool made_nan(const gatherer *self)
{
    tcemu_format format = self->part.correlation->format;
    const char *results = self->memory + self->places.results;
    size_t count = self->part.rows * self->part.columns.elements;
    uint64_t mask = UINT64_MAX >> (65 - 8 * tcemu_format_bytes(format)); /* All but the sign. */
    uint64_t largest = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t code = tcemu_load_code(results, (ptrdiff_t)i, format) & mask;
        largest = code > largest ? code : largest;
    }
    return tcemu_decode(format, largest).kind == TCEMU_NAN;
}

/* Whether the first or the last term of a column, along some axis, lies in the padding. */
static bool meets_padding(const tcemu_correlation *self, size_t index)
{
    const tcemu_point column = tcemu_column_point(self, index);
    tcemu_point first = {0};
    tcemu_point last = {0};
    for (int i = 0; i < TCEMU_AXES; i++) {
        const tcemu_axis *axis = &self->axes[i];
        first.at[i] = self->sums_windows ? axis->start : 0;
        last.at[i] = self->sums_windows
                         ? axis->start + ((ptrdiff_t)axis->windows - 1) * axis->stride
                         : ((ptrdiff_t)axis->taps - 1) * axis->dilation;
    }
    return !tcemu_is_inside(self, &first, &column) || !tcemu_is_inside(self, &last, &column);
}

bool tcemu_implicit_run(const tcemu_implicit_product *product, const tcemu_correlation *correlation,
                        const tcemu_plan *plan, tcemu_matrix bias, const tcemu_tile *tile,
                        tcemu_thread *thread)
{
    static const tcemu_path gathering = {.chain = gather_and_chain};
    static const tcemu_filter gathering_filter = {.run = gather_and_filter};
    tcemu_gemm_kernel kernel = *product->panels.kernel;
    kernel.filter = &gathering_filter;
    tcemu_tile_product implicit = product->panels;
    implicit.path = &gathering;
    implicit.kernel = &kernel;
    gatherer self = {.outer = {.product = &implicit},
                     .product = product,
                     .part = {correlation,
                              tcemu_convolution_kernel_for(product->isa),
                              tile->batch,
                              tile->row,
                              tile->rows,
                              {0}},
                     .memory = thread->workspace,
                     .places = layout_of(product)};
    /* The job counts tiles, and no products. */
    self.inner = (tcemu_worker){&product->panels, self.memory + self.places.packing,
                                .thread = thread, .is_rerun = true};
    if (bias.data)
        bias.data = tcemu_element(&bias, 0, tile->row, 0);
    if (!run_columns(&self, plan, bias, tile->column, tile->columns))
        return false;

    /* Padding only shows where it meets an infinity or a NaN, so it is left out only then. */
    self.leaves_out_padding =
        correlation->plan->skips_padding && correlation->has_padding && made_nan(&self);
    for (size_t i = 0; i < tile->columns && self.leaves_out_padding; i++) {
        if (meets_padding(correlation, tile->column + i) &&
            !run_columns(&self, plan, bias, tile->column + i, 1))
            return false;
    }
    return true;
}
