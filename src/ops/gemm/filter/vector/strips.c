/* The filter's loops. It packs many rows of A, and then one strip of B's columns after another. In
 * a strip it sums and decides a square of outputs at a time, and last emulates what is undecided.
 * Data that is out of the bound's range, or leaves too much undecided, goes to the plain chain. */
#include "ops/gemm/filter/filter.h"
#include "ops/gemm/filter/vector/costs.h"
#include "ops/gemm/filter/vector/decide.h"
#include "ops/gemm/filter/vector/fast_sum.h"
#include "ops/gemm/filter/vector/integers.h"
#include "ops/gemm/filter/vector/undecided.h"

enum {
    MOST_ROWS = 11 * STRIP,
    /* What A's lines and factors may take, unless that is less than one square's. */
    A_BYTES = 6 << 20
};

/* The start of the workspace. The lines and panels follow. */
typedef struct filter_memory {
    fast_sums sums;
    interval_ends ends;
    floats a_norms[MOST_ROWS / LANES], b_norms[STRIP_PANELS];
    lane_marks undecided[STRIP_PANELS * MOST_ROWS];
    uint16_t places[MOST_ROWS * LANES + PLACES_AT_ONCE];
} filter_memory;

/* Up to MOST_ROWS rows of a task. */
typedef struct filtering {
    tcemu_filter_task task;
    const tcemu_tile_product *product;
    filter_memory *memory;
    line_form form;
    line_set a, b;
    pack_source b_source;
    size_t column, columns; /* The strip. */
    /* How many more outputs can be emulated before the plain chain would have been quicker. */
    double credit;
    bool has_given_up;
} filtering;

static size_t bytes_of_lines(const line_form *form, size_t count)
{
    size_t words_a_line = form->line_stride + form->factor_stride + form->remainder_stride;
    return tcemu_round_up(count * words_a_line * sizeof(uint32_t), TCEMU_ALIGNMENT);
}

static size_t rows_at_once(const line_form *form, size_t rows)
{
    size_t squares = A_BYTES / bytes_of_lines(form, STRIP);
    size_t most = tcemu_smaller(tcemu_larger(squares, 1) * STRIP, MOST_ROWS);
    return tcemu_round_up(tcemu_divide_up(rows, tcemu_divide_up(rows, most)), STRIP);
}

static size_t workspace_bytes(const tcemu_tile_product *product)
{
    const line_form form =
        ISA(line_form)(product->unit, tcemu_smaller(product->depth, product->filtered_depth));
    size_t all_rows = bytes_of_lines(&form, tcemu_round_up(product->tile_rows, STRIP));
    size_t most = tcemu_larger(A_BYTES, bytes_of_lines(&form, STRIP));
    return sizeof(filter_memory) + bytes_of_lines(&form, STRIP) + tcemu_smaller(all_rows, most);
}

static double affordable_share(const filtering *self, size_t first, size_t count)
{
    const line_form *form = &self->form;
    double remainders = 0;
    if (form->factors == INTEGER_FACTORS)
        remainders = (double)remainders_at(form, &self->a, first)->count / (double)count +
                     (double)remainders_at(form, &self->b, 0)->count / (double)self->columns;
    return ISA(affordable_share)(form, remainders / (double)words_in_use(form));
}

static bool is_in_range(const line_set *set)
{
    return set->least_exponent > -F32_BIAS && set->most_exponent <= TCEMU_MOST_EXPONENT;
}

static floats *values_at(const filtering *self, size_t row)
{
    return (floats *)(self->task.values + row * self->product->tile_stride + self->column);
}

static size_t strip_panels(const filtering *self)
{
    return tcemu_divide_up(self->columns, LANES);
}

static bool has_c_in_range(const filtering *self, size_t first, size_t count)
{
    const ints least = (ints)powers_of_two(all_ints(TCEMU_LEAST_EXPONENT));
    const ints most = (ints)powers_of_two(all_ints(TCEMU_MOST_C_EXPONENT));
    for (size_t v = 0; v < strip_panels(self); v++) {
        ints outside = {0};
        for (size_t i = 0; i < count; i++) {
            ints size = magnitude_bits(values_at(self, first + i)[v]);
            outside |= (size > most) | ((size < least) & (size != 0));
        }
        if (lane_bits(outside) & lanes_in_use(self->columns, v))
            return false;
    }
    return true;
}

static size_t decide_square(const filtering *self, size_t first, size_t count, const float *c)
{
    filter_memory *memory = self->memory;
    const tcemu_tile *tile = &self->task.tile;
    const summed_square square = {
        .task = &self->task,
        .part = {tile->batch, tile->row + first, tile->column + self->column, count, self->columns},
        .sums = &memory->sums,
        .of_totals = self->form.bound.of_totals,
        .a_norms = (const float *)memory->a_norms + first,
        .b_norms = memory->b_norms,
        .c = c,
        .ends = &memory->ends,
        .marks = memory->undecided + first,
        .mark_stride = MOST_ROWS};
    return ISA(decide)(&square);
}

/* Asks for what the next strip will pack, a share with each square. */
static void prefetch_b(const filtering *self, size_t row)
{
    const pack_source *b = &self->b_source;
    const tcemu_tile *tile = &self->task.tile;
    size_t next = self->column + self->columns;
    size_t lines = tcemu_smaller(STRIP, tile->columns - next);
    size_t share = tcemu_divide_up(self->task.span.count, tcemu_divide_up(tile->rows, STRIP));
    size_t from = row / STRIP * share;
    size_t to = tcemu_smaller(from + share, self->task.span.count);
    size_t bytes = tcemu_format_bytes(b->reader.from);
    size_t start = self->task.span.start;
    for (size_t i = 0; b->k_stride == 1 && i < lines && from < to; i++)
        prefetch_bytes(element_of_line(b, tile->column + next + i, start + from),
                       (to - from) * bytes);
}

/* Leaves the totals in the tile, but the c of each undecided output. False if the filter gives up,
 * and has left these rows as they were. */
static bool filter_square(filtering *self, size_t first, size_t count)
{
    const float *c = self->task.from_zero ? NULL : (const float *)values_at(self, first);
    if (c && !has_c_in_range(self, first, count))
        return false;
    const size_t panels = strip_panels(self);
    fast_sums *sums = &self->memory->sums;
    prefetch_b(self, first);
    for (size_t i = 0; i < count; i++)
        prefetch_bytes((const char *)values_at(self, first + i), panels * VECTOR_BYTES);
    ISA(find_fast_sums)
    (&self->form, &self->a, first, count, &self->b, panels, c, self->product->tile_stride, sums);
    size_t undecided = decide_square(self, first, count, c);
    self->credit +=
        affordable_share(self, first, count) * (double)(count * self->columns) - (double)undecided;
    if (self->credit < 0)
        return false;
    for (size_t i = 0; i < count; i++) {
        floats *values = values_at(self, first + i);
        UNROLLED_FOR (size_t v = 0; v < STRIP_PANELS; v++) {
            if (v < panels)
                values[v] = sums->totals[i][v];
        }
    }
    self->task.worker->counts.decided += count * self->columns - undecided;
    return true;
}

static void emulate_strip(const filtering *self, size_t rows)
{
    filter_memory *memory = self->memory;
    for (; rows % MARKS_AT_ONCE; rows++) {
        for (size_t v = 0; v < STRIP_PANELS; v++)
            memory->undecided[v * MOST_ROWS + rows] = 0;
    }
    const undecided_outputs outputs = {.panels = strip_panels(self),
                                       .rows = rows,
                                       .marks = memory->undecided,
                                       .mark_stride = MOST_ROWS,
                                       .places = memory->places,
                                       .values = (float *)values_at(self, 0),
                                       .value_stride = self->product->tile_stride,
                                       .from_zero = self->task.from_zero};
    ISA(emulate_undecided)(&self->form, &self->a, &self->b, &outputs);
}

/* Returns how many of the strip's rows are done. */
static size_t filter_strip(filtering *self)
{
    const tcemu_tile *tile = &self->task.tile;
    ISA(pack_lines)
    (&self->form, &self->b_source, self->task.span, tile->column + self->column, self->columns,
     &self->b);
    if (!is_in_range(&self->b) ||
        self->a.least_exponent + self->b.least_exponent < TCEMU_LEAST_EXPONENT)
        return 0;
    size_t done = 0;
    while (done < tile->rows && filter_square(self, done, tcemu_smaller(STRIP, tile->rows - done)))
        done = tcemu_smaller(done + STRIP, tile->rows);
    emulate_strip(self, done);
    self->task.worker->counts.in_32_bits += done;
    return done;
}

static bool filter_rows(filtering *self)
{
    const tcemu_filter_task *task = &self->task;
    const tcemu_tile *tile = &task->tile;
    const pack_source a = ISA(pack_source)(self->product, task->operands, tile->batch, true);
    self->b_source = ISA(pack_source)(self->product, task->operands, tile->batch, false);
    ISA(pack_lines)(&self->form, &a, task->span, tile->row, tile->rows, &self->a);
    /* So that a few hard rows at the start do not decide for all. */
    self->credit = 0.01 * (double)(tile->rows * tile->columns);
    for (; self->column < tile->columns; self->column += STRIP) {
        self->columns = tcemu_smaller(STRIP, tile->columns - self->column);
        size_t done = is_in_range(&self->a) ? filter_strip(self) : 0;
        if (!tcemu_worker_advance(task->worker, done * self->columns * task->span.count, 1))
            return false;
        self->has_given_up = done < tile->rows;
        if (self->has_given_up)
            return tcemu_filter_give_up(task, done, self->column, tile->rows - done,
                                        tile->columns - self->column) &&
                   tcemu_filter_give_up(task, 0, self->column + self->columns, done,
                                        tile->columns - self->column - self->columns);
    }
    return true;
}

static bool run(const tcemu_filter_task *task)
{
    const tcemu_tile_product *product = task->worker->product;
    const line_form form = ISA(line_form)(product->unit, task->span.count);
    filter_memory *memory = task->worker->workspace;
    size_t at_once = rows_at_once(&form, task->tile.rows);
    /* A's lines pass through B's panels. */
    line_set b = {(words *)(memory + 1), .norms = memory->b_norms};
    b.factors = b.panels + STRIP_PANELS * form.line_stride;
    b.remainders = (uint32_t *)(b.factors + STRIP_PANELS * form.factor_stride);
    line_set a = {b.panels, (uint32_t *)((char *)b.panels + bytes_of_lines(&form, STRIP)),
                  .norms = memory->a_norms};
    a.factors = (words *)(a.lines + at_once * form.line_stride);
    a.remainders = (uint32_t *)a.factors + at_once * form.factor_stride;
    for (size_t row = 0; row < task->tile.rows; row += at_once) {
        filtering self = {*task, product, memory, form, a, .b = b};
        self.task.tile.row += row;
        self.task.tile.rows = tcemu_smaller(at_once, task->tile.rows - row);
        self.task.values += row * product->tile_stride;
        if (!filter_rows(&self))
            return false;
        /* The rows that follow are likely to be as hard, and the plain chain is quicker on many. */
        const size_t done = row + self.task.tile.rows;
        if (self.has_given_up)
            return tcemu_filter_give_up(task, done, 0, task->tile.rows - done, task->tile.columns);
    }
    return true;
}

const tcemu_filter ISA(filter) = {ISA(longest_chain), workspace_bytes, run};
