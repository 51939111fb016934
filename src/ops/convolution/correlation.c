#include "ops/convolution/correlation.h"

enum {
    LAST = TCEMU_AXES - 1,
    LOADING_THREADS = 4
};

static size_t phases_along(const tcemu_convolution_args *args, int axis)
{
    return tcemu_smaller((size_t)args->stride[axis], args->x.shape[2 + axis]);
}

size_t tcemu_phase_count(const tcemu_convolution_call *call)
{
    size_t count = 1;
    for (int i = 0; i < TCEMU_AXES && call->args.computes == TCEMU_CONVOLUTION_DATA; i++)
        count *= phases_along(&call->args, i);
    return count;
}

static tcemu_grouped grouped(const tcemu_tensor *tensor, int grouped_axis, int groups)
{
    const ptrdiff_t *strides = tensor->strides;
    ptrdiff_t length = (ptrdiff_t)tensor->shape[grouped_axis] / groups;
    return (tcemu_grouped){tensor->data,
                           strides[grouped_axis] * length,
                           strides[0],
                           strides[1],
                           {strides[2], strides[3], strides[4]}};
}

/* Keeps every `step`th element along an axis, from `first` on. */
static void slice(tcemu_grouped *view, int axis, ptrdiff_t first, ptrdiff_t step, size_t bytes)
{
    if (view->data) /* A choice is made without. */
        view->data += first * view->strides[axis] * (ptrdiff_t)bytes;
    view->strides[axis] *= step;
}

ptrdiff_t tcemu_tap_step(ptrdiff_t stride, ptrdiff_t dilation)
{
    ptrdiff_t divisor = stride;
    while (dilation) {
        ptrdiff_t rest = divisor % dilation;
        divisor = dilation;
        dilation = rest;
    }
    return stride / divisor;
}

/* Turns a forward axis into that of the positions of x from `first` on, a stride apart. */
static void take_phase(tcemu_correlation *self, int index, ptrdiff_t first)
{
    const tcemu_axis forward = self->axes[index];
    ptrdiff_t tap_step = tcemu_tap_step(forward.stride, forward.dilation);
    ptrdiff_t taps = (ptrdiff_t)forward.taps;
    ptrdiff_t tap = 0;
    while (tap < taps && (first - forward.start - tap * forward.dilation) % forward.stride)
        tap++;
    self->axes[index] = (tcemu_axis){
        .size = (ptrdiff_t)forward.windows,
        .start = (first - forward.start - tap * forward.dilation) / forward.stride,
        .stride = 1,
        .dilation = -forward.dilation * tap_step / forward.stride,
        .taps = tcemu_divide_up((size_t)(taps - tap), (size_t)tap_step),
        .windows = tcemu_divide_up((size_t)(forward.size - first), (size_t)forward.stride)};
    size_t bytes = tcemu_format_bytes(self->format);
    slice(&self->filter, index, tap < taps ? tap : 0, tap_step, bytes);
    slice(&self->windows, index, first, forward.stride, bytes);
}

static void transpose(tcemu_correlation *self, const tcemu_convolution_args *args, size_t phase)
{
    const tcemu_correlation forward = *self;
    self->image = forward.windows;
    self->windows = forward.image;
    self->channels = forward.filters;
    self->filters = forward.channels;
    self->filter.outer = forward.filter.inner;
    self->filter.inner = forward.filter.outer;
    for (int i = LAST; i >= 0; i--) {
        take_phase(self, i, (ptrdiff_t)(phase % phases_along(args, i)));
        phase /= phases_along(args, i);
    }
}

static size_t tap_count(const tcemu_correlation *self)
{
    return self->axes[0].taps * self->axes[1].taps * self->axes[2].taps;
}

static size_t window_count(const tcemu_correlation *self)
{
    return self->axes[0].windows * self->axes[1].windows * self->axes[2].windows;
}

static void measure(tcemu_correlation *self)
{
    const tcemu_convolution_plan *plan = self->plan;
    size_t outer = self->sums_windows ? self->images : self->channels;
    size_t inner = self->sums_windows ? window_count(self) : tap_count(self);
    self->columns =
        self->sums_windows ? self->channels * tap_count(self) : self->images * window_count(self);
    for (const tcemu_axis *axis = self->axes; axis < self->axes + TCEMU_AXES; axis++) {
        ptrdiff_t taps = ((ptrdiff_t)axis->taps - 1) * axis->dilation;
        ptrdiff_t last = axis->start + ((ptrdiff_t)axis->windows - 1) * axis->stride;
        self->has_padding |=
            axis->start + (taps < 0 ? taps : 0) < 0 || last + (taps > 0 ? taps : 0) >= axis->size;
    }
    self->chunk = plan->chunk ? (size_t)plan->chunk : tcemu_larger(outer, 1);
    self->row = self->sums_windows ? self->axes[LAST].windows : self->axes[LAST].taps;
    self->filled_row = tcemu_round_up(self->row, (size_t)plan->row_grain);
    if (inner)
        inner = inner / self->row * self->filled_row;
    self->chunk_terms = self->chunk * tcemu_round_up(inner, (size_t)plan->tap_grain);
    self->k = tcemu_divide_up(outer, self->chunk) * self->chunk_terms;
    if (plan->load)
        self->k = tcemu_round_up(self->k, LOADING_THREADS * (size_t)plan->load);
}

tcemu_correlation tcemu_correlation_of(const tcemu_convolution_call *call,
                                       const tcemu_convolution_plan *plan, size_t phase)
{
    const tcemu_convolution_args *args = &call->args;
    tcemu_correlation self = {.plan = plan,
                              .format = args->x.format,
                              .images = args->x.shape[0],
                              .channels = args->weight.shape[1],
                              .filters = args->weight.shape[0] / (size_t)args->groups,
                              .image = grouped(&args->x, 1, args->groups),
                              .filter = grouped(&args->weight, 0, args->groups),
                              .windows = grouped(&args->y, 1, args->groups),
                              .sums_windows = args->computes == TCEMU_CONVOLUTION_WEIGHT};
    for (int i = 0; i < TCEMU_AXES; i++)
        self.axes[i] = (tcemu_axis){.size = (ptrdiff_t)args->x.shape[2 + i],
                                    .start = -args->padding[i],
                                    .stride = args->stride[i],
                                    .dilation = args->dilation[i],
                                    .taps = args->weight.shape[2 + i],
                                    .windows = args->y.shape[2 + i]};
    if (args->computes == TCEMU_CONVOLUTION_DATA)
        transpose(&self, args, phase);
    measure(&self);
    return self;
}

tcemu_plan tcemu_correlation_plan(const tcemu_correlation *self)
{
    tcemu_plan sum = self->plan->sum;
    sum.start = self->plan->bias == TCEMU_BIAS_FIRST ? TCEMU_START_FROM_C : TCEMU_START_FROM_ZERO;
    sum.bias_join =
        self->plan->bias == TCEMU_BIAS_AFTER_ROUNDING ? TCEMU_ADD_ROUNDED : TCEMU_ADD_SUM_FUSED;
    if (sum.splits_interleave && !sum.split_grain && self->plan->chunk)
        sum.split_grain = (int)tcemu_smaller(self->chunk_terms, INT32_MAX);
    return sum;
}

tcemu_matrix tcemu_group_bias(const tcemu_convolution_call *call, const tcemu_correlation *self,
                              size_t group)
{
    const tcemu_tensor *given = &call->args.bias;
    if (!given->format)
        return (tcemu_matrix){0};
    tcemu_matrix bias = {given->data, given->format, given->strides[0], 0, 0};
    bias.data = tcemu_element(&bias, 0, group * self->filters, 0);
    return bias;
}

static tcemu_point tap_point(const tcemu_correlation *self, size_t channel, size_t tap)
{
    tcemu_point point = {.in_image = (ptrdiff_t)channel * self->image.inner,
                         .offset = (ptrdiff_t)channel * self->filter.inner,
                         .count = 1};
    for (int i = LAST; tap; tap /= self->axes[i--].taps) {
        ptrdiff_t index = (ptrdiff_t)(tap % self->axes[i].taps);
        point.at[i] = index * self->axes[i].dilation;
        point.in_image += point.at[i] * self->image.strides[i];
        point.offset += index * self->filter.strides[i];
    }
    return point;
}

tcemu_point tcemu_window_point(const tcemu_correlation *self, size_t image, size_t window)
{
    tcemu_point point = {.in_image = (ptrdiff_t)image * self->image.outer,
                         .offset = (ptrdiff_t)image * self->windows.outer,
                         .count = 1};
    for (int i = LAST; i >= 0; window /= self->axes[i--].windows) {
        ptrdiff_t index = (ptrdiff_t)(window % self->axes[i].windows);
        point.at[i] = self->axes[i].start + index * self->axes[i].stride;
        point.in_image += point.at[i] * self->image.strides[i];
        point.offset += index * self->windows.strides[i];
    }
    return point;
}

/* Each thread loads `load` consecutive terms, and gives half of them to each of two steps. */
static size_t loaded_term(size_t k, size_t load)
{
    size_t half = load / 2;
    size_t within = k % (LOADING_THREADS * load);
    size_t step = within / (LOADING_THREADS * half);
    size_t thread = within / half % LOADING_THREADS;
    return k - within + thread * load + step * half + within % half;
}

tcemu_point tcemu_term_point(const tcemu_correlation *self, size_t k)
{
    if (self->plan->load)
        k = loaded_term(k, (size_t)self->plan->load);
    size_t within = k % self->chunk_terms;
    size_t outer = k / self->chunk_terms * self->chunk + within % self->chunk;
    size_t inner = within / self->chunk;
    size_t inner_count = self->sums_windows ? window_count(self) : tap_count(self);
    if (self->filled_row != self->row) {
        size_t along = inner % self->filled_row;
        inner = along < self->row ? inner / self->filled_row * self->row + along : inner_count;
    }
    if (inner >= inner_count || outer >= (self->sums_windows ? self->images : self->channels))
        return (tcemu_point){.count = 1, .is_zero = true};
    if (self->plan->taps_reversed)
        inner = inner_count - 1 - inner;
    return self->sums_windows ? tcemu_window_point(self, outer, inner)
                              : tap_point(self, outer, inner);
}

tcemu_point tcemu_column_point(const tcemu_correlation *self, size_t index)
{
    if (self->sums_windows)
        return tap_point(self, index % self->channels, index / self->channels);
    return tcemu_window_point(self, index / window_count(self), index % window_count(self));
}

bool tcemu_is_inside(const tcemu_correlation *self, const tcemu_point *term,
                     const tcemu_point *column)
{
    for (int i = 0; i < TCEMU_AXES; i++) {
        ptrdiff_t at = term->at[i] + column->at[i];
        if (at < 0 || at >= self->axes[i].size)
            return false;
    }
    return true;
}

/* Whether a window is the next after a run of them, along the last axis. */
static bool follows(const tcemu_correlation *self, const tcemu_point *run, const tcemu_point *next)
{
    if (run->is_zero || next->is_zero)
        return run->is_zero && next->is_zero;
    ptrdiff_t count = (ptrdiff_t)run->count;
    ptrdiff_t distance = count * self->axes[LAST].stride;
    return next->at[0] == run->at[0] && next->at[1] == run->at[1] &&
           next->at[LAST] == run->at[LAST] + distance &&
           next->in_image == run->in_image + distance * self->image.strides[LAST] &&
           next->offset == run->offset + count * self->windows.strides[LAST];
}

void tcemu_add_term(const tcemu_correlation *self, tcemu_points *terms, const tcemu_point *term)
{
    if (self->sums_windows && terms->length && follows(self, &terms->list[terms->length - 1], term))
        terms->list[terms->length - 1].count++;
    else
        terms->list[terms->length++] = *term;
    terms->elements++;
}

void tcemu_add_columns(const tcemu_correlation *self, tcemu_points *columns, size_t first,
                       size_t count)
{
    size_t row = self->sums_windows ? 1 : self->axes[LAST].windows;
    for (size_t index = first; index < first + count;) {
        tcemu_point *run = &columns->list[columns->length++];
        *run = tcemu_column_point(self, index);
        run->count = tcemu_smaller(row - index % row, first + count - index);
        index += run->count;
    }
    columns->elements += count;
}
