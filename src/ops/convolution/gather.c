#include "ops/convolution/gather.h"

#include <string.h>

enum {
    LAST = TCEMU_AXES - 1,
    /* All rows visit so many elements before the next, which keeps their lines in the cache. */
    BLOCK = 64
};

#define INLINE static inline __attribute__((always_inline))

/* Each function is compiled for each width of element, so that a copy is one load and one store. */
#define BY_WIDTH(bytes, function, ...)                                                             \
    ((bytes) == 2   ? function(2, __VA_ARGS__)                                                     \
     : (bytes) == 4 ? function(4, __VA_ARGS__)                                                     \
                    : function(8, __VA_ARGS__))

INLINE void copy(ptrdiff_t bytes, char *to, ptrdiff_t to_step, const char *from,
                 ptrdiff_t from_step, ptrdiff_t count)
{
    if (count == 1) {
        memcpy(to, from, (size_t)bytes);
    } else if (to_step == 1 && from_step == 1) {
        memcpy(to, from, (size_t)(count * bytes));
    } else {
        for (ptrdiff_t i = 0; i < count; i++)
            memcpy(to + i * to_step * bytes, from + i * from_step * bytes, (size_t)bytes);
    }
}

/* A matrix whose rows lie evenly in a tensor, and whose columns are a list of its points. */
typedef struct listed {
    char *data;
    ptrdiff_t row_stride, step;
    size_t rows;
    const tcemu_points *points;
} listed;

static listed listed_in(const tcemu_part *part, bool of_windows, const tcemu_points *points)
{
    const tcemu_correlation *self = part->correlation;
    const tcemu_grouped *view = of_windows ? &self->windows : &self->filter;
    ptrdiff_t row_stride = of_windows ? view->inner : view->outer;
    ptrdiff_t first = (ptrdiff_t)part->group * view->group + (ptrdiff_t)part->row * row_stride;
    return (listed){view->data + first * (ptrdiff_t)tcemu_format_bytes(self->format), row_stride,
                    view->strides[LAST], part->rows, points};
}

INLINE void move(ptrdiff_t bytes, listed matrix, char *dense, bool to_dense)
{
    const tcemu_point *list = matrix.points->list;
    ptrdiff_t width = (ptrdiff_t)matrix.points->elements;
    for (size_t first = 0, end = 0; first < matrix.points->length; first = end) {
        size_t elements = 0;
        while (end < matrix.points->length && elements < BLOCK)
            elements += list[end++].count;
        for (ptrdiff_t row = 0; row < (ptrdiff_t)matrix.rows; row++) {
            char *place = dense + row * width * bytes;
            char *line = matrix.data + row * matrix.row_stride * bytes;
            for (const tcemu_point *point = list + first; point < list + end; point++) {
                ptrdiff_t count = (ptrdiff_t)point->count;
                if (!to_dense)
                    copy(bytes, line + point->offset * bytes, matrix.step, place, 1, count);
                else if (point->is_zero)
                    memset(place, 0, (size_t)(count * bytes));
                else
                    copy(bytes, place, 1, line + point->offset * bytes, matrix.step, count);
                place += count * bytes;
            }
        }
        dense += (ptrdiff_t)elements * bytes;
    }
}

/* Whether the elements of a list lie evenly, in the image or else in their own tensor, so that they
 * need no copy. `*stride` is that within a run, and becomes that of the whole list. */
static bool lie_evenly(const tcemu_points *points, bool in_image, ptrdiff_t *stride)
{
    const tcemu_point *list = points->list;
    ptrdiff_t step = *stride;
    ptrdiff_t first = in_image ? list->in_image : list->offset;
    if (list->count == 1 && points->length > 1)
        *stride = (in_image ? list[1].in_image : list[1].offset) - first;
    for (const tcemu_point *point = list; point < list + points->length; point++) {
        if (point->is_zero || (in_image ? point->in_image : point->offset) != first ||
            (point->count > 1 && step != *stride))
            return false;
        first += (ptrdiff_t)point->count * *stride;
    }
    return true;
}

tcemu_matrix tcemu_gather_factors(const tcemu_part *part, const tcemu_points *terms, void *panel)
{
    const tcemu_correlation *self = part->correlation;
    const listed factors = listed_in(part, self->sums_windows, terms);
    ptrdiff_t bytes = (ptrdiff_t)tcemu_format_bytes(self->format);
    ptrdiff_t stride = factors.step;
    if (lie_evenly(terms, false, &stride) && (stride == 1 || factors.row_stride == 1))
        return (tcemu_matrix){factors.data + terms->list->offset * bytes, self->format,
                              factors.row_stride, stride, 0};
    BY_WIDTH(bytes, move, factors, panel, true);
    return (tcemu_matrix){panel, self->format, (ptrdiff_t)terms->elements, 1, 0};
}

void tcemu_scatter_results(const tcemu_part *part, void *results)
{
    const tcemu_correlation *self = part->correlation;
    const listed places = listed_in(part, !self->sums_windows, &part->columns);
    BY_WIDTH(tcemu_format_bytes(self->format), move, places, results, false);
}

/* Writes what one tap reads in a run of windows, over zeros. */
INLINE void read_run(ptrdiff_t bytes, const tcemu_correlation *self, const char *image,
                     const tcemu_point *tap, const tcemu_point *run, char *to)
{
    const tcemu_axis *axes = self->axes;
    if (run->is_zero || (size_t)(tap->at[0] + run->at[0]) >= (size_t)axes[0].size ||
        (size_t)(tap->at[1] + run->at[1]) >= (size_t)axes[1].size)
        return;
    ptrdiff_t stride = axes[LAST].stride;
    ptrdiff_t at = tap->at[LAST] + run->at[LAST];
    ptrdiff_t first = 0;
    ptrdiff_t end = (ptrdiff_t)run->count;
    while (first < end && at + first * stride < 0)
        first++;
    while (first < end && at + (end - 1) * stride >= axes[LAST].size)
        end--;
    ptrdiff_t step = stride * self->image.strides[LAST];
    if (first < end)
        copy(bytes, to + first * bytes, 1,
             image + (tap->in_image + run->in_image + first * step) * bytes, step, end - first);
}

/* The panel has a row for each tap. */
INLINE void read_image(ptrdiff_t bytes, const tcemu_part *part, const tcemu_points *taps,
                       const tcemu_points *runs, char *panel)
{
    const tcemu_correlation self = *part->correlation;
    const char *image = self.image.data + (ptrdiff_t)part->group * self.image.group * bytes;
    size_t row_bytes = runs->elements * (size_t)bytes;
    for (size_t i = 0; i < taps->length; i++) {
        const tcemu_point tap = taps->list[i];
        char *to = memset(panel + i * row_bytes, 0, row_bytes);
        for (size_t j = 0; j < runs->length && !tap.is_zero; j++) {
            read_run(bytes, &self, image, &tap, &runs->list[j], to);
            to += (ptrdiff_t)runs->list[j].count * bytes;
        }
    }
}

tcemu_matrix tcemu_gather_image(const tcemu_part *part, const tcemu_points *terms, void *panel)
{
    const tcemu_correlation *self = part->correlation;
    const tcemu_points *taps = self->sums_windows ? &part->columns : terms;
    const tcemu_points *runs = self->sums_windows ? terms : &part->columns;
    ptrdiff_t bytes = (ptrdiff_t)tcemu_format_bytes(self->format);
    ptrdiff_t tap_stride = 1;
    ptrdiff_t stride = self->axes[LAST].stride * self->image.strides[LAST];
    if (!self->has_padding && lie_evenly(taps, true, &tap_stride) &&
        lie_evenly(runs, true, &stride) && (stride == 1 || tap_stride == 1)) {
        ptrdiff_t first = taps->list->in_image + runs->list->in_image;
        panel = self->image.data + ((ptrdiff_t)part->group * self->image.group + first) * bytes;
    } else {
        BY_WIDTH(bytes, read_image, part, taps, runs, panel);
        tap_stride = (ptrdiff_t)runs->elements;
        stride = 1;
    }
    return self->sums_windows ? (tcemu_matrix){panel, self->format, stride, tap_stride, 0}
                              : (tcemu_matrix){panel, self->format, tap_stride, stride, 0};
}
