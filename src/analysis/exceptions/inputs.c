/* The events of the input casts. Each stored element is looked at once, in the order of memory. */
#include "analysis/exceptions/exceptions.h"

#include "analysis/magnitudes.h"
#include "base/error.h"
#include "unit/block.h"

#include <stdlib.h>

enum {
    ELEMENTS_A_TASK = 1 << 16,
    /* For a tcemu_job. */
    WORK_AN_ELEMENT = 2
};

typedef struct operand {
    tcemu_tracker *tracker;
    tcemu_site site;
    const tcemu_matrix *matrix;
    tcemu_format target;
    size_t batch, rows, columns;
    bool by_columns; /* Whether a column's elements lie closer together than a row's. */
    tcemu_key_range ordinary;
} operand;

static tcemu_events events_of(const operand *self, uint64_t code)
{
    const tcemu_unit *unit = self->tracker->unit;
    const tcemu_input_rules *rules = &self->tracker->args.plan->inputs;
    tcemu_format from = self->matrix->format;
    tcemu_format to = self->target;
    tcemu_rounded cast = tcemu_rounded_as_ieee(tcemu_decode(from, code), (tcemu_value){0}, to);
    if (self->site > TCEMU_SITE_B) {
        cast.result =
            tcemu_decode(to, tcemu_recode(code, from, to, TCEMU_NEAREST_EVEN, TCEMU_OVERFLOW_IEEE));
        return tcemu_cast_events(&cast, from);
    }
    code = tcemu_input_code(rules, code, from, to);
    cast.result = tcemu_decode(to, code);
    cast.rounding = to == TCEMU_TF32 ? rules->tf32_rounding : rules->rounding;
    cast.overflow = rules->overflow;
    if (!tcemu_is_zero(cast.result) && tcemu_is_zero(tcemu_read_factor(unit, to, code)))
        return TCEMU_KIND(FLUSHED) | tcemu_flows(tcemu_kind_of(cast.exact, from), 0);
    return tcemu_cast_events(&cast, from);
}

static void scan_piece(const operand *self, tcemu_event_place at, size_t count, tcemu_tally *tally)
{
    const tcemu_matrix *matrix = self->matrix;
    const void *data = tcemu_element(matrix, at.batch, at.row, at.column);
    ptrdiff_t stride = self->by_columns ? matrix->row_stride : matrix->column_stride;
    bool screens = self->tracker->screens && self->ordinary.most;
    int32_t keys[TCEMU_KEYS_AT_ONCE];
    if (screens) {
        tcemu_load_keys(data, matrix->format, stride, count, keys);
        if (tcemu_range_is_ordinary(tcemu_range_of_keys(TCEMU_NO_KEYS, keys, count),
                                    self->ordinary))
            return;
    }
    for (size_t i = 0; i < count; i++) {
        if (screens &&
            tcemu_range_is_ordinary(tcemu_widen_range(TCEMU_NO_KEYS, keys[i]), self->ordinary))
            continue;
        tcemu_event_place element = at;
        *(self->by_columns ? &element.row : &element.column) += i;
        uint64_t code = tcemu_load_code(data, (ptrdiff_t)i * stride, matrix->format);
        tcemu_tally_each(tally, events_of(self, code), &element);
    }
}

static tcemu_status scan_part(void *context, size_t task, tcemu_thread *thread, tcemu_error *error)
{
    (void)thread, (void)error;
    const operand *self = context;
    size_t length = self->by_columns ? self->rows : self->columns;
    size_t lines = self->by_columns ? self->columns : self->rows;
    size_t end = tcemu_smaller((task + 1) * ELEMENTS_A_TASK, self->batch * lines * length);
    tcemu_tally tally = {0};
    for (size_t next = task * ELEMENTS_A_TASK; next < end;) {
        size_t line = next / length;
        size_t along = next % length;
        size_t count = tcemu_smaller(tcemu_smaller(length - along, end - next), TCEMU_KEYS_AT_ONCE);
        tcemu_event_place at = {line / lines, self->by_columns ? along : line % lines,
                                self->by_columns ? line % lines : along, TCEMU_NO_BLOCK};
        scan_piece(self, at, count, &tally);
        next += count;
    }
    tcemu_tracker_merge(self->tracker, self->site, &tally);
    return TCEMU_OK;
}

/* A broadcast element counts once. */
static size_t distinct(size_t count, ptrdiff_t stride)
{
    return stride ? count : tcemu_smaller(count, 1);
}

static tcemu_status scan(operand self, tcemu_error *error)
{
    const tcemu_matrix *matrix = self.matrix;
    const tcemu_gemm_args *args = &self.tracker->args;
    if (!matrix->data || !self.target)
        return TCEMU_OK;
    self.batch = distinct(args->batch, matrix->batch_stride);
    self.rows = distinct(self.rows, matrix->row_stride);
    self.columns = distinct(self.columns, matrix->column_stride);
    size_t count = self.batch * self.rows * self.columns;
    self.tracker->totals[self.site] = count;
    if (!count || (matrix->format == self.target && tcemu_is_integer(self.target)))
        return TCEMU_OK;
    self.by_columns = self.columns == 1 ||
                      (self.rows > 1 && labs(matrix->row_stride) < labs(matrix->column_stride));
    self.ordinary = tcemu_ordinary_keys(matrix->format, self.target);
    /* A normal e5m2fnuz can be a subnormal f16, and be flushed as that. */
    tcemu_format widened = self.tracker->unit->widen_to;
    if (widened && tcemu_ordinary_keys(matrix->format, widened).below > self.ordinary.below)
        self.ordinary.below = tcemu_ordinary_keys(matrix->format, widened).below;
    const tcemu_job job = {.task = scan_part,
                           .context = &self,
                           .task_count = tcemu_divide_up(count, ELEMENTS_A_TASK),
                           .work = (double)count * WORK_AN_ELEMENT};
    const tcemu_run *run = &self.tracker->run;
    TCEMU_TRY(tcemu_run_job(run, &job, tcemu_phase_start(run->whole), NULL, error));
    return tcemu_phase_finish(tcemu_phase_start(run->whole), error);
}

tcemu_status tcemu_track_inputs(tcemu_tracker *tracker, tcemu_error *error)
{
    const tcemu_unit *unit = tracker->unit;
    const tcemu_gemm_args *args = &tracker->args;
    tcemu_format scale = unit->scale_format ? unit->scale_format : TCEMU_F32;
    size_t blocks = tcemu_divide_up(args->k, args->scale_depth ? args->scale_depth : SIZE_MAX);
    const struct {
        const tcemu_matrix *matrix;
        tcemu_format target;
        size_t rows, columns;
    } sites[TCEMU_SITE_SUM] = {
        {&args->a, unit->a_format, args->m, args->k},
        {&args->b, unit->b_format, args->k, args->n},
        {&args->c, tcemu_plan_c_format(args->plan, unit, args), args->m, args->n},
        {&args->bias, tcemu_carrier(unit), args->m, args->n},
        {&args->scale_a, scale, tcemu_divide_up(args->m, args->scale_rows), blocks},
        {&args->scale_b, scale, blocks, tcemu_divide_up(args->n, args->scale_columns)}};
    for (int site = 0; site < TCEMU_SITE_SUM; site++)
        TCEMU_TRY(scan((operand){tracker, (tcemu_site)site, sites[site].matrix, sites[site].target,
                                 .rows = sites[site].rows, .columns = sites[site].columns},
                       error));
    return TCEMU_OK;
}
