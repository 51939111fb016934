/* The filter's loops. It packs many rows of A, and then one strip of B's columns after another. In
 * a strip it sums and decides a group of rows at a time, and last emulates what is undecided. Data
 * that is out of the bound's range, or leaves too much undecided, goes to the plain chain. */
#include "ops/gemm/filter/filter.h"
#include "ops/gemm/filter/vector/fast_sum.h"
#include "ops/gemm/filter/vector/undecided.h"

enum {
    GROUP_ROWS = 32,
    MOST_ROWS = 16 * GROUP_ROWS,
    /* What A's lines and panels may take, unless that is less than one group's. */
    A_BYTES = 2 << 20
};

/* The two ends of a group's intervals, each as a tile that a second one follows. */
typedef floats interval_ends[2][2 * GROUP_ROWS][STRIP_VECTORS];

/* The start of the workspace. The lines and panels follow. */
typedef struct filter_memory {
    fast_row rows[GROUP_ROWS];
    interval_ends ends;
    floats a_norms[MOST_ROWS / LANES], b_norms[STRIP_VECTORS];
    uint32_t places[MOST_ROWS * STRIP];
    float values[MOST_ROWS * STRIP];
} filter_memory;

/* Up to MOST_ROWS rows of a task. */
typedef struct filtering {
    tcemu_filter_task task;
    const tcemu_tile_product *product;
    filter_memory *memory;
    line_form form;
    line_set a, b;
    undecided_list undecided;
    size_t column, columns; /* The strip. */
    /* How many more outputs can be emulated before the plain chain would have been quicker. */
    double credit;
} filtering;

static size_t bytes_of_lines(const line_form *form, size_t count)
{
    return tcemu_round_up(count * (form->line_stride + form->panel_stride) * sizeof(uint32_t),
                          TCEMU_ALIGNMENT);
}

static size_t rows_at_once(const line_form *form, size_t rows)
{
    size_t groups = A_BYTES / bytes_of_lines(form, GROUP_ROWS);
    size_t most = tcemu_smaller(tcemu_larger(groups, 1) * GROUP_ROWS, MOST_ROWS);
    return tcemu_round_up(tcemu_divide_up(rows, tcemu_divide_up(rows, most)), GROUP_ROWS);
}

static size_t workspace_bytes(const tcemu_tile_product *product)
{
    const line_form form =
        ISA(line_form)(product->unit, tcemu_smaller(product->depth, product->filtered_depth));
    size_t all_rows = bytes_of_lines(&form, tcemu_round_up(product->tile_rows, GROUP_ROWS));
    size_t most = tcemu_larger(A_BYTES, bytes_of_lines(&form, GROUP_ROWS));
    return sizeof(filter_memory) + bytes_of_lines(&form, STRIP) + tcemu_smaller(all_rows, most);
}

static line_set set_at(const line_form *form, char *memory, size_t count, floats *norms)
{
    uint32_t *lines = (uint32_t *)memory;
    return (line_set){lines, (words *)(lines + count * form->line_stride), .norms = norms};
}

/* The share of undecided outputs at which the filter takes as long as the plain chain. */
static double affordable_share(const line_form *form)
{
    return form->panels_have_pairs ? 0.35 : form->has_pairs ? 0.28 : 0.2;
}

static bool is_in_range(const line_set *set)
{
    return set->least_exponent > -F32_BIAS && set->most_exponent <= TCEMU_MOST_EXPONENT;
}

static floats *values_at(const filtering *self, size_t row)
{
    return (floats *)(self->task.values + row * self->product->tile_stride + self->column);
}

static size_t strip_vectors(const filtering *self)
{
    return tcemu_divide_up(self->columns, LANES);
}

static uint64_t columns_in_use(const filtering *self)
{
    return (UINT64_C(1) << self->columns) - 1;
}

/* Starts each total as its c. False if one is out of the bound's range. */
static bool start_rows(const filtering *self, size_t first, size_t count)
{
    const ints least = (ints)powers_of_two(all_ints(TCEMU_LEAST_EXPONENT));
    const ints most = (ints)powers_of_two(all_ints(TCEMU_MOST_C_EXPONENT));
    fast_row *rows = self->memory->rows;
    uint64_t outside = 0;
    memset(rows, 0, tcemu_round_up(count, SUM_ROWS) * sizeof *rows);
    for (size_t i = 0; !self->task.from_zero && i < count; i++) {
        for (size_t v = 0; v < strip_vectors(self); v++) {
            rows[i].totals[v] = values_at(self, first + i)[v];
            ints size = magnitude_bits(rows[i].totals[v]);
            rows[i].sizes[v] = (floats)size;
            outside |= (uint64_t)lane_bits((size > most) | ((size < least) & (size != 0)))
                       << (v * LANES);
        }
    }
    return !(outside & columns_in_use(self));
}

static void find_ends(const filtering *self, size_t first, size_t count)
{
    filter_memory *memory = self->memory;
    const floats of_totals = all_floats(self->form.bound.of_totals);
    for (size_t i = 0; i < count; i++) {
        floats a_norm = all_floats(((const float *)self->a.norms)[first + i]);
        UNROLLED_FOR (size_t v = 0; v < STRIP_VECTORS; v++) {
            floats bound =
                fma_floats(memory->rows[i].sizes[v], of_totals, a_norm * self->b.norms[v]);
            memory->ends[0][i][v] = memory->rows[i].totals[v] - bound;
            memory->ends[1][i][v] = memory->rows[i].totals[v] + bound;
        }
    }
    const tcemu_ending *ending = self->task.ending;
    if (!ending)
        return;
    const tcemu_tile *tile = &self->task.tile;
    const tcemu_tile part = {tile->batch, tile->row + first, tile->column + self->column, count,
                             self->columns};
    tcemu_tile_product layout = *self->product;
    layout.tile_rows = GROUP_ROWS;
    layout.tile_columns = layout.tile_stride = STRIP;
    ending->apply(ending->context, &layout, &part, memory->ends[0]);
    ending->apply(ending->context, &layout, &part, memory->ends[1]);
}

/* The bits of an f32 that has been rounded to the output's format. A NaN's are of no account. */
INLINE words rounded(floats values, tcemu_format output)
{
    if (output == TCEMU_BF16)
        return round_fraction((words)values, 16, false);
    uint16_t codes[LANES];
    store_f16(codes, values);
    return (words)load_f16(codes);
}

/* Gives each row a bit for each undecided column. Returns how many bits there are. */
INLINE size_t compare_ends(const filtering *self, size_t count, tcemu_format output,
                           uint64_t undecided[GROUP_ROWS])
{
    const uint64_t in_use = columns_in_use(self);
    const filter_memory *memory = self->memory;
    size_t total = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = 0;
        UNROLLED_FOR (size_t v = 0; v < STRIP_VECTORS; v++) {
            floats low = memory->ends[0][i][v];
            floats high = memory->ends[1][i][v];
            ints finite = max_ints(exponent_bits(low), exponent_bits(high)) < (int32_t)F32_EXPONENT;
            ints agree = rounded(low, output) == rounded(high, output);
            bits |= (uint64_t)lane_bits(finite & agree) << (v * LANES);
        }
        undecided[i] = ~bits & in_use;
        total += (size_t)__builtin_popcountll(undecided[i]);
    }
    return total;
}

/* Lists the undecided outputs with their c, and puts the totals in the tile. */
static void keep_group(filtering *self, size_t first, size_t count, const uint64_t *undecided)
{
    undecided_list list = self->undecided;
    const size_t vectors = strip_vectors(self);
    for (size_t i = 0; i < count; i++) {
        floats *values = values_at(self, first + i);
        for (uint64_t bits = undecided[i]; bits; bits &= bits - 1) {
            uint32_t column = (uint32_t)__builtin_ctzll(bits);
            list.places[list.count] = (uint32_t)(first + i) << 16 | column;
            list.values[list.count++] = self->task.from_zero ? 0 : ((float *)values)[column];
        }
        UNROLLED_FOR (size_t v = 0; v < STRIP_VECTORS; v++) {
            if (v < vectors)
                values[v] = self->memory->rows[i].totals[v];
        }
    }
    self->undecided = list;
}

/* False if the filter gives up, and has left these rows as they were. */
static bool filter_group(filtering *self, size_t first, size_t count)
{
    if (!start_rows(self, first, count))
        return false;
    for (size_t i = 0; i < count; i += SUM_ROWS)
        ISA(add_fast_sums)
    (&self->form, &self->a, first + i, &self->b, strip_vectors(self), self->memory->rows + i);
    find_ends(self, first, count);
    uint64_t undecided[GROUP_ROWS];
    size_t total = self->product->filtered_output == TCEMU_BF16
                       ? compare_ends(self, count, TCEMU_BF16, undecided)
                       : compare_ends(self, count, TCEMU_F16, undecided);
    self->credit += affordable_share(&self->form) * (double)(count * self->columns) - (double)total;
    if (self->credit < 0)
        return false;
    keep_group(self, first, count, undecided);
    return true;
}

/* Returns how many of the strip's rows are done. */
static size_t filter_strip(filtering *self, const pack_source *b)
{
    const tcemu_tile *tile = &self->task.tile;
    memset(self->b.norms, 0, sizeof self->memory->b_norms);
    ISA(pack_lines)
    (&self->form, b, self->task.span, tile->column + self->column, self->columns, &self->b);
    if (!is_in_range(&self->b) ||
        self->a.least_exponent + self->b.least_exponent < TCEMU_LEAST_EXPONENT)
        return 0;
    size_t done = 0;
    undecided_list *list = &self->undecided;
    list->count = 0;
    while (done < tile->rows &&
           filter_group(self, done, tcemu_smaller(GROUP_ROWS, tile->rows - done)))
        done = tcemu_smaller(done + GROUP_ROWS, tile->rows);
    ISA(emulate_undecided)(&self->form, &self->a, &self->b, list);
    for (size_t i = 0; i < list->count; i++)
        ((float *)values_at(self, list->places[i] >> 16))[list->places[i] & 0xFFFF] =
            list->values[i];
    self->task.worker->counts.in_32_bits += done;
    self->task.worker->counts.decided += done * self->columns - list->count;
    return done;
}

static bool filter_rows(filtering *self)
{
    const tcemu_filter_task *task = &self->task;
    const tcemu_tile *tile = &task->tile;
    const pack_source a = ISA(pack_source)(self->product, task->operands, tile->batch, true);
    const pack_source b = ISA(pack_source)(self->product, task->operands, tile->batch, false);
    ISA(pack_lines)(&self->form, &a, task->span, tile->row, tile->rows, &self->a);
    for (; self->column < tile->columns; self->column += STRIP) {
        self->columns = tcemu_smaller(STRIP, tile->columns - self->column);
        size_t done = is_in_range(&self->a) ? filter_strip(self, &b) : 0;
        if (!tcemu_worker_advance(task->worker, done * self->columns * task->span.count, 1))
            return false;
        if (done < tile->rows)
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
    char *b_memory = (char *)(memory + 1);
    char *a_memory = b_memory + bytes_of_lines(&form, STRIP);
    size_t at_once = rows_at_once(&form, task->tile.rows);
    for (size_t row = 0; row < task->tile.rows; row += at_once) {
        filtering self = {*task,
                          product,
                          memory,
                          form,
                          set_at(&form, a_memory, at_once, memory->a_norms),
                          set_at(&form, b_memory, STRIP, memory->b_norms),
                          .undecided = {0, memory->places, memory->values}};
        self.task.tile.row += row;
        self.task.tile.rows = tcemu_smaller(at_once, task->tile.rows - row);
        self.task.values += row * product->tile_stride;
        if (!filter_rows(&self))
            return false;
    }
    return true;
}

const tcemu_filter ISA(filter) = {workspace_bytes, run};
