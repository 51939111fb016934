#include "ops/convolution/gather.h"

#include "base/random.h"
#include "ops/gemm/tile_product.h"
#include "unit/sparse.h"

#include <string.h>

enum {
    LAST = TCEMU_AXES - 1,
    MANY_CHANNELS = 8,
    SAMPLES = 128
};

/* Points of a list whose elements lie evenly, in the image or else in their own tensor. */
typedef struct stretch {
    const tcemu_point *end;
    ptrdiff_t first, stride, elements;
} stretch;

static ptrdiff_t place_of(const tcemu_point *point, bool in_image)
{
    return in_image ? point->in_image : point->offset;
}

/* The longest from `start` on. `step` is the stride within a run. Zeros stand alone. */
static stretch stretch_from(const tcemu_point *start, const tcemu_point *end, bool in_image,
                            ptrdiff_t step)
{
    stretch found = {start + 1, place_of(start, in_image), step, (ptrdiff_t)start->count};
    if (start->count == 1 && found.end < end)
        found.stride = place_of(found.end, in_image) - found.first;
    for (const tcemu_point *next = found.end; next < end && !start->is_zero; found.end = ++next) {
        if (next->is_zero || (next->count > 1 && step != found.stride) ||
            place_of(next, in_image) != found.first + found.elements * found.stride)
            break;
        found.elements += (ptrdiff_t)next->count;
    }
    return found;
}

/* Whether a whole list is one stretch, and so needs no copy. */
static bool lies_evenly(const tcemu_points *points, bool in_image, ptrdiff_t step, stretch *whole)
{
    const tcemu_point *end = points->list + points->length;
    *whole = stretch_from(points->list, end, in_image, step);
    return whole->end == end && !points->list->is_zero;
}

/* The part's rows in the filter or in the windows. A column is a step along the last axis. */
static tcemu_matrix rows_in(const tcemu_part *part, bool of_windows)
{
    const tcemu_correlation *self = part->correlation;
    const tcemu_grouped *view = of_windows ? &self->windows : &self->filter;
    tcemu_matrix rows = {view->data, self->format, of_windows ? view->inner : view->outer,
                         view->strides[LAST], view->group};
    rows.data = tcemu_element(&rows, part->group, part->row, 0);
    return rows;
}

static char *moved(const tcemu_matrix *matrix, ptrdiff_t elements)
{
    return (char *)matrix->data + elements * (ptrdiff_t)tcemu_format_bytes(matrix->format);
}

tcemu_matrix tcemu_gather_factors(const tcemu_part *part, const tcemu_points *terms, void *panel)
{
    const tcemu_matrix rows = rows_in(part, part->correlation->sums_windows);
    const tcemu_point *end = terms->list + terms->length;
    size_t bytes = tcemu_format_bytes(rows.format);
    stretch next;
    if (lies_evenly(terms, false, rows.column_stride, &next) &&
        (next.stride == 1 || rows.row_stride == 1))
        return (tcemu_matrix){moved(&rows, next.first), rows.format, rows.row_stride, next.stride,
                              0};

    const tcemu_matrix dense = {panel, rows.format, (ptrdiff_t)terms->elements, 1, 0};
    memset(panel, 0, part->rows * terms->elements * bytes);
    ptrdiff_t done = 0;
    for (const tcemu_point *point = terms->list; point < end; point = next.end) {
        next = stretch_from(point, end, false, rows.column_stride);
        if (!point->is_zero)
            part->kernel->copy(bytes, &(tcemu_block_copy){moved(&dense, done), dense.row_stride, 1,
                                                          moved(&rows, next.first), rows.row_stride,
                                                          next.stride, (ptrdiff_t)part->rows,
                                                          next.elements});
        done += next.elements;
    }
    return dense;
}

void tcemu_scatter_results(const tcemu_part *part, tcemu_matrix results)
{
    const tcemu_matrix rows = rows_in(part, !part->correlation->sums_windows);
    const tcemu_point *end = part->columns.list + part->columns.length;
    size_t done = 0;
    for (const tcemu_point *point = part->columns.list; point < end;) {
        const stretch next = stretch_from(point, end, false, rows.column_stride);
        part->kernel->copy(tcemu_format_bytes(rows.format),
                           &(tcemu_block_copy){moved(&rows, next.first), rows.row_stride,
                                               next.stride, tcemu_element(&results, 0, 0, done),
                                               results.row_stride, results.column_stride,
                                               (ptrdiff_t)part->rows, next.elements});
        done += (size_t)next.elements;
        point = next.end;
    }
}

/* How many of a list's points are the channels under one tap, in their order. */
static ptrdiff_t channels_from(const tcemu_correlation *self, const tcemu_point *tap,
                               const tcemu_point *end)
{
    ptrdiff_t count = 1;
    while (tap + count < end && tap[count].is_zero == tap->is_zero &&
           !memcmp(tap[count].at, tap->at, sizeof tap->at) &&
           tap[count].in_image == tap->in_image + count * self->image.inner)
        count++;
    return count;
}

static bool meets_image(const tcemu_axis *axes, const tcemu_point *tap, const tcemu_point *run)
{
    return !run->is_zero && (size_t)(tap->at[0] + run->at[0]) < (size_t)axes[0].size &&
           (size_t)(tap->at[1] + run->at[1]) < (size_t)axes[1].size;
}

/* How many runs from `run` on are alike but for their place, and lie evenly in the image. */
static ptrdiff_t runs_alike(const tcemu_axis *axes, const tcemu_point *tap, const tcemu_point *run,
                            const tcemu_point *end)
{
    const tcemu_point *next = run + 1;
    while (next < end && next->count == run->count && next->at[LAST] == run->at[LAST] &&
           next->in_image - next[-1].in_image == run[1].in_image - run->in_image &&
           meets_image(axes, tap, next))
        next++;
    return next - run;
}

/* Copies what some channels under one tap read in such runs, but for the padding. A block has a row
 * for each channel or, if they are few, for each run. */
static void read_runs(const tcemu_part *part, const tcemu_matrix *image, const tcemu_point *tap,
                      ptrdiff_t channels, const tcemu_point *run, ptrdiff_t runs,
                      const tcemu_matrix *to)
{
    const tcemu_axis *axis = &part->correlation->axes[LAST];
    const ptrdiff_t bytes = (ptrdiff_t)tcemu_format_bytes(image->format);
    ptrdiff_t at = tap->at[LAST] + run->at[LAST];
    ptrdiff_t first = 0;
    ptrdiff_t end = (ptrdiff_t)run->count;
    while (first < end && at + first * axis->stride < 0)
        first++;
    while (first < end && at + (end - 1) * axis->stride >= axis->size)
        end--;
    if (first == end)
        return;
    const struct {
        ptrdiff_t count, to, from;
    } steps[] = {{channels, to->row_stride, image->row_stride},
                 {runs, (ptrdiff_t)run->count * to->column_stride,
                  runs > 1 ? run[1].in_image - run->in_image : 0}},
      *rows = &steps[channels < MANY_CHANNELS && runs > channels], *blocks = &steps[rows == steps];
    char *target = moved(to, first * to->column_stride);
    const char *source = moved(image, tap->in_image + run->in_image + first * image->column_stride);
    for (ptrdiff_t i = 0; i < blocks->count; i++)
        part->kernel->copy((size_t)bytes,
                           &(tcemu_block_copy){target + i * blocks->to * bytes, rows->to,
                                               to->column_stride, source + i * blocks->from * bytes,
                                               rows->from, image->column_stride, rows->count,
                                               end - first});
}

static void read_tap(const tcemu_part *part, const tcemu_matrix *image, const tcemu_point *tap,
                     ptrdiff_t channels, const tcemu_points *runs, tcemu_matrix to)
{
    const tcemu_axis *axes = part->correlation->axes;
    const tcemu_point *end = runs->list + runs->length;
    for (const tcemu_point *run = runs->list; run < end;) {
        ptrdiff_t alike = 1;
        if (meets_image(axes, tap, run)) {
            alike = runs_alike(axes, tap, run, end);
            read_runs(part, image, tap, channels, run, alike, &to);
        }
        to.data = moved(&to, alike * (ptrdiff_t)run->count * to.column_stride);
        run += alike;
    }
}

/* Returns a row for each tap. The copy lies as the image does, with or without its channels last.
 */
static tcemu_matrix read_image(const tcemu_part *part, const tcemu_matrix *image,
                               const tcemu_points *taps, const tcemu_points *runs, void *panel)
{
    const tcemu_point *end = taps->list + taps->length;
    tcemu_matrix dense = {panel, image->format, (ptrdiff_t)runs->elements, 1, 0};
    if (image->row_stride == 1 && part->correlation->channels >= MANY_CHANNELS)
        dense = (tcemu_matrix){panel, image->format, 1, (ptrdiff_t)taps->length, 0};
    memset(panel, 0, taps->length * runs->elements * tcemu_format_bytes(image->format));
    for (const tcemu_point *tap = taps->list; tap < end;) {
        ptrdiff_t channels = channels_from(part->correlation, tap, end);
        tcemu_matrix to = dense;
        to.data = moved(&dense, (tap - taps->list) * dense.row_stride);
        if (!tap->is_zero)
            read_tap(part, image, tap, channels, runs, to);
        tap += channels;
    }
    return dense;
}

tcemu_matrix tcemu_gather_image(const tcemu_part *part, const tcemu_points *terms, void *panel)
{
    const tcemu_correlation *self = part->correlation;
    const tcemu_points *taps = self->sums_windows ? &part->columns : terms;
    const tcemu_points *runs = self->sums_windows ? terms : &part->columns;
    /* A row for each channel, and a column for each window along the last axis. */
    tcemu_matrix image = {self->image.data, self->format, self->image.inner,
                          self->axes[LAST].stride * self->image.strides[LAST], self->image.group};
    image.data = tcemu_element(&image, part->group, 0, 0);
    stretch down;
    stretch across;
    if (!self->has_padding && lies_evenly(taps, true, 1, &down) &&
        lies_evenly(runs, true, image.column_stride, &across) &&
        (down.stride == 1 || across.stride == 1))
        image = (tcemu_matrix){moved(&image, down.first + across.first), image.format, down.stride,
                               across.stride, 0};
    else
        image = read_image(part, &image, taps, runs, panel);
    return self->sums_windows ? tcemu_transposed(image) : image;
}

bool tcemu_image_has_many_zeros(const tcemu_correlation *self)
{
    const uint64_t telling = tcemu_nonzero_bits(self->format);
    if (!self->images || !self->channels || !self->axes[0].size || !self->axes[1].size ||
        !self->axes[LAST].size)
        return false;
    uint64_t state = 0;
    size_t zeros = 0;
    for (size_t i = 0; i < SAMPLES; i++) {
        ptrdiff_t index =
            (ptrdiff_t)(i % self->images) * self->image.outer +
            (ptrdiff_t)(tcemu_random_bits(&state) % self->channels) * self->image.inner;
        for (int axis = 0; axis < TCEMU_AXES; axis++)
            index += (ptrdiff_t)(tcemu_random_bits(&state) % (size_t)self->axes[axis].size) *
                     self->image.strides[axis];
        zeros += !(tcemu_load_code(self->image.data, index, self->format) & telling);
    }
    return 100 * zeros >= (size_t)TCEMU_PERCENT_WORTH_SKIPPING * SAMPLES;
}
