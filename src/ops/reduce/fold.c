#include "ops/reduce/fold.h"

#include "base/sizes.h"
#include "format/formats.h"

#include <stdlib.h>

enum {
    CACHED_VALUES = 4096, /* Accumulators that stay in the nearest cache. */
    FEW_COLUMNS = 8,
    SHORT_ROW = 128,
    SPARE_VALUES = 16 /* The widest vector. */
};

/* The card's threads, for `columns` results at once. Accumulator k of thread t is at
 * t * thread_step + k * accumulator_step, in units of `columns` values. */
typedef struct tile {
    const tcemu_fold *fold;
    ptrdiff_t x_offset;
    size_t columns;
    size_t threads, thread_step, accumulator_step;
    char *state, *totals, *values;
} tile;

static size_t threads_of(const tcemu_reduce_plan *plan)
{
    return (size_t)plan->width * (size_t)plan->height;
}

size_t tcemu_fold_prepare(tcemu_fold *fold)
{
    const tcemu_reduce_layout *layout = &fold->layout;
    const int kept = layout->reduced_rank;
    const size_t slots = threads_of(&fold->plan) * (size_t)fold->plan.accumulators;
    /* Vectors run across the results where a result's own elements are few or far apart. */
    bool across = !fold->plan.vectorized && kept < layout->rank &&
                  layout->shape[kept] >= FEW_COLUMNS &&
                  (layout->length < SHORT_ROW ||
                   llabs(layout->x_strides[kept]) < llabs(layout->x_strides[0]));
    size_t wanted = tcemu_larger(CACHED_VALUES / slots, 4 * (size_t)SPARE_VALUES);
    fold->columns = across ? tcemu_smaller(wanted, layout->shape[kept]) : 1;
    fold->rule.plane = (slots + threads_of(&fold->plan)) * fold->columns;
    return (4 * fold->rule.plane + SPARE_VALUES) * fold->kernel->bytes;
}

static char *slot(const tile *self, char *array, size_t index)
{
    return array + index * self->columns * self->fold->kernel->bytes;
}

/* A 16-bit code goes to the top of an f32, where it compares as its value does. */
static void load(const tcemu_fold *fold, ptrdiff_t offset, ptrdiff_t stride, size_t count,
                 char *values)
{
    const tcemu_format format = fold->args.x.format;
    const ptrdiff_t bytes = (ptrdiff_t)tcemu_format_bytes(format);
    const char *source = (const char *)fold->args.x.data + offset * bytes;
    if (fold->floats) {
        fold->floats->load(source, format, stride, count, (float *)values);
        return;
    }
    for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++) {
        uint64_t code = tcemu_load_code(source, i * stride, format);
        tcemu_store_code(values, i, bytes == 8 ? TCEMU_F64 : TCEMU_F32,
                         bytes == 2 ? code << 16 : code);
    }
}

static void store(const tcemu_fold *fold, const char *values, size_t count,
                  const tcemu_tensor *tensor, ptrdiff_t offset)
{
    const ptrdiff_t stride = count > 1 ? fold->layout.y_strides[fold->layout.reduced_rank] : 1;
    const ptrdiff_t bytes = (ptrdiff_t)tcemu_format_bytes(tensor->format);
    char *destination = (char *)tensor->data + offset * bytes;
    if (fold->floats) {
        fold->floats->store((const float *)values, count, destination, tensor->format, stride);
        return;
    }
    for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++) {
        uint64_t code = tcemu_load_code(values, i, bytes == 8 ? TCEMU_F64 : TCEMU_F32);
        tcemu_store_code(destination, i * stride, tensor->format, bytes == 2 ? code >> 16 : code);
    }
}

/* Gives `count` elements from number `first` on to the accumulators from `place` on. */
static void take(const tile *self, size_t place, size_t first, size_t count)
{
    const tcemu_fold *fold = self->fold;
    const tcemu_reduce_layout *layout = &fold->layout;
    const int kept = layout->reduced_rank;
    for (size_t done = 0, run = 1; done < count; done += run) {
        ptrdiff_t offset =
            self->x_offset + tcemu_reduce_offset(layout, layout->x_strides, 0, kept, first + done);
        char *values = slot(self, self->values, done);
        if (self->columns > 1) {
            load(fold, offset, layout->x_strides[kept], self->columns, values);
            continue;
        }
        run = count - done;
        if (kept > 1)
            run = tcemu_smaller(run, layout->shape[0] - (first + done) % layout->shape[0]);
        load(fold, offset, layout->x_strides[0], run, values);
    }
    fold->kernel->take(&fold->rule, slot(self, self->state, place), self->values,
                       count * self->columns);
}

/* `count` accumulators, `step` apart from `into` on, take in those that are `distance` further. */
static void merge(const tile *self, char *into, size_t distance, size_t count, size_t step)
{
    const tcemu_fold *fold = self->fold;
    if (self->columns == 1 || step == 1) {
        fold->kernel->merge(&fold->rule, into, slot(self, into, distance), count * self->columns,
                            step);
        return;
    }
    for (size_t i = 0; i < count; i++)
        fold->kernel->merge(&fold->rule, slot(self, into, i * step),
                            slot(self, into, i * step + distance), self->columns, 1);
}

/* The first half takes in the second, until one is left. */
static void halve(const tile *self, char *array, size_t count, size_t step)
{
    for (size_t half = count / 2; half; half /= 2)
        merge(self, array, half * step, half, step);
}

static void halve_rows_then_column(const tile *self, char *array, size_t step)
{
    const size_t width = (size_t)self->fold->plan.width;
    for (size_t first = 0; width > 1 && first < self->threads; first += width)
        halve(self, slot(self, array, first * step), width, step);
    halve(self, array, self->threads / width, width * step);
}

/* The elements from `head` to before `tail` are whole vectors. Those outside go one each to the
 * first threads of block 0. The block's result is left at the start of the state. */
static void fold_block(const tile *self, size_t block, size_t head, size_t tail)
{
    const tcemu_reduce_plan *plan = &self->fold->plan;
    const size_t accumulators = (size_t)plan->accumulators;
    const size_t span = self->threads * self->thread_step;
    const size_t chunk = (size_t)plan->chunk;
    const size_t begin = head + block * (chunk ? chunk : span);
    const size_t end = chunk ? tcemu_smaller(begin + chunk, tail) : tail;
    const size_t step = chunk ? span : span * (size_t)plan->blocks;

    self->fold->kernel->clear(&self->fold->rule, self->state,
                              self->threads * accumulators * self->columns);
    for (size_t i = 0; block == 0 && i < head; i++)
        take(self, (accumulators - head + i) * accumulators, i, 1);
    for (size_t first = begin, turn = 0; first < end; first += step, turn++)
        take(self, plan->vectorized ? 0 : turn % accumulators * span, first,
             tcemu_smaller(span, end - first));
    for (size_t i = tail; block == 0 && i < self->fold->layout.length; i++)
        take(self, (i - tail) * accumulators, i, 1);

    for (size_t k = 1; k < accumulators; k++)
        merge(self, self->state, k * self->accumulator_step, self->threads, self->thread_step);
    halve_rows_then_column(self, self->state, self->thread_step);
}

/* Returns where the results are, or NULL if the job is stopping. */
static const char *fold_blocks(const tile *self, tcemu_thread *thread)
{
    const tcemu_fold *fold = self->fold;
    const tcemu_reduce_plan *plan = &fold->plan;
    const size_t length = fold->layout.length;
    const ptrdiff_t vector = (ptrdiff_t)self->thread_step;
    const ptrdiff_t shift = ((self->x_offset + plan->misalignment) % vector + vector) % vector;
    const size_t head = tcemu_smaller((size_t)((vector - shift) % vector), length);
    const size_t tail = length - (length - head) % self->thread_step;
    const size_t span = self->threads * self->thread_step;
    const size_t blocks = plan->chunk
                              ? tcemu_divide_up(length, (size_t)plan->chunk)
                              : tcemu_smaller((size_t)plan->blocks, tcemu_divide_up(length, span));
    if (blocks == 1) {
        fold_block(self, 0, head, tail);
        return self->state;
    }
    /* The last block to finish reduces the blocks' results, which its threads take in turn. */
    fold->kernel->clear(&fold->rule, self->totals, self->threads * self->columns);
    for (size_t block = 0; block < blocks; block++) {
        fold_block(self, block, head, tail);
        fold->kernel->merge(&fold->rule, slot(self, self->totals, block % self->threads),
                            self->state, self->columns, 1);
        if (!tcemu_thread_poll(thread, (double)(length * self->columns) / (double)blocks))
            return NULL;
    }
    if (plan->chunk)
        halve_rows_then_column(self, self->totals, 1);
    else
        halve(self, self->totals, self->threads, 1);
    return self->totals;
}

void tcemu_fold_results(const tcemu_fold *fold, size_t first, size_t columns, tcemu_thread *thread)
{
    const tcemu_reduce_layout *layout = &fold->layout;
    const int kept = layout->reduced_rank;
    const size_t threads = threads_of(&fold->plan);
    const size_t accumulators = (size_t)fold->plan.accumulators;
    tile self = {.fold = fold,
                 .x_offset =
                     tcemu_reduce_offset(layout, layout->x_strides, kept, layout->rank, first),
                 .columns = columns,
                 .threads = threads,
                 .thread_step = fold->plan.vectorized ? accumulators : 1,
                 .accumulator_step = fold->plan.vectorized ? 1 : threads,
                 .state = thread->workspace,
                 .values = (char *)thread->workspace + 3 * fold->rule.plane * fold->kernel->bytes};
    self.totals = slot(&self, self.state, threads * accumulators);

    const char *results = fold_blocks(&self, thread);
    if (!results)
        return;
    ptrdiff_t y_offset = tcemu_reduce_offset(layout, layout->y_strides, kept, layout->rank, first);
    fold->kernel->finish(&fold->rule, results, self.values, columns);
    store(fold, self.values, columns, &fold->args.y, y_offset);
    if (fold->args.mean.format)
        store(fold, results, columns, &fold->args.mean, y_offset);
}
