/* Builds a trace's steps and terms, by watching the plan and observing the engine. */
#include "analysis/trace/trace.h"

#include "analysis/sample.h"
#include "base/error.h"
#include "unit/block.h"

#include <stdlib.h>

enum {
    MOST_ITEMS = 1 << 21
};

/* Which step's result one of the plan's buffers holds. */
typedef struct buffer_contents {
    const void *buffer;
    size_t step;
} buffer_contents;

typedef struct recorder {
    tcemu_watcher watcher;
    const tcemu_gemm_args *args;
    tcemu_faults faults;
    tcemu_trace *trace;
    tcemu_follower *follower;
    tcemu_status status;
    size_t step_room, term_room, buffer_room; /* What each array is allocated for. */
    size_t terms_taken; /* By the steps so far. Any later terms belong to the next step. */

    buffer_contents *buffers;
    size_t buffer_count;
    tcemu_last_written latest;
    tcemu_events seen[TCEMU_SITES];

    tcemu_block_place place;
    size_t c_step;       /* The step whose result is the present c. */
    size_t waiting_step; /* The same for a c that joins after the step. */
    /* The engine names a partial sum by the k of its first product. For each k of the present step,
     * this is what the name stands for now. */
    tcemu_traced_term *by_k;
} recorder;

static const tcemu_traced_term blank = {.k = TCEMU_NOWHERE, .step = TCEMU_NOWHERE, .factor = 1};

static const tcemu_unit *unit_of(const recorder *self)
{
    return self->follower->worker.product->unit;
}

/* Returns the array, with room for one more item unless the status says otherwise. */
static void *grown(recorder *self, void *items, size_t count, size_t *room, size_t size)
{
    if (self->status != TCEMU_OK || count < *room)
        return items;
    size_t larger = tcemu_larger(2 * count, 64);
    void *moved = larger > MOST_ITEMS ? NULL : realloc(items, larger * size);
    if (!moved) {
        self->status = larger > MOST_ITEMS ? TCEMU_UNSUPPORTED : TCEMU_NO_MEMORY;
        return items;
    }
    *room = larger;
    return moved;
}

static void add_term(recorder *self, tcemu_traced_term term, tcemu_value value, tcemu_value kept)
{
    tcemu_trace *trace = self->trace;
    term.value = value;
    term.kept = kept;
    trace->terms = grown(self, trace->terms, trace->term_count, &self->term_room, sizeof term);
    if (self->status == TCEMU_OK)
        trace->terms[trace->term_count++] = term;
}

/* Takes the terms added since the last step. Returns the new step's number. */
static size_t add_step(recorder *self, tcemu_traced_step step)
{
    tcemu_trace *trace = self->trace;
    step.first_term = self->terms_taken;
    step.term_count = trace->term_count - self->terms_taken;
    self->terms_taken = trace->term_count;
    trace->steps = grown(self, trace->steps, trace->step_count, &self->step_room, sizeof step);
    if (self->status == TCEMU_OK)
        trace->steps[trace->step_count++] = step;
    return trace->step_count - 1;
}

static tcemu_traced_term result_of(size_t step)
{
    tcemu_traced_term term = blank;
    term.origin = step == TCEMU_NOWHERE ? TCEMU_FROM_ZERO : TCEMU_FROM_STEP;
    term.step = step;
    return term;
}

static tcemu_traced_term *entry_of(const recorder *self, size_t k)
{
    size_t step = tcemu_step_size(unit_of(self));
    return &self->by_k[step ? k % step : 0];
}

static void on_begin(void *context, const tcemu_block *block, tcemu_value c)
{
    (void)c;
    recorder *self = context;
    self->place = tcemu_follower_place(self->follower, self->follower->output.blocks_done);
    if (block->unit->c_join == TCEMU_C_AFTER_STEP && !block->index) {
        self->waiting_step = self->c_step;
        self->c_step = TCEMU_NOWHERE;
    }
}

static void ignore_codes(void *context, size_t k, uint64_t *a, uint64_t *b)
{
    (void)context, (void)k, (void)a, (void)b;
}

static void ignore_signal(void *context)
{
    (void)context;
}

static void on_factors(void *context, size_t k, tcemu_value a, tcemu_value b, bool stored)
{
    recorder *self = context;
    const tcemu_gemm_args *args = self->args;
    tcemu_traced_term *entry = entry_of(self, k);
    *entry = blank;
    size_t place = tcemu_follower_k(self->follower, k);
    if (!stored || place == TCEMU_NOWHERE)
        return;
    entry->origin = TCEMU_FROM_PRODUCT;
    entry->k = place;
    entry->a = tcemu_nearest_double(a);
    entry->b = tcemu_nearest_double(b);
    entry->stored_a = tcemu_matrix_number(&args->a, 0, 0, place);
    entry->stored_b = tcemu_matrix_number(&args->b, 0, place, 0);
}

static void on_product(void *context, size_t k, tcemu_value *product)
{
    (void)product;
    recorder *self = context;
    entry_of(self, k)->faulty = self->follower->output.product_changed;
}

static void on_scale(void *context, size_t k, tcemu_value scale)
{
    entry_of(context, k)->factor = tcemu_nearest_double(scale);
}

static void add_engine_term(recorder *self, size_t k, tcemu_value value, tcemu_value kept)
{
    bool in_block = self->follower->output.in_block;
    tcemu_traced_term term;
    if (k == TCEMU_TERM_C) {
        term = result_of(in_block ? self->c_step : self->waiting_step);
    } else if (k == TCEMU_TERM_SUM) {
        term = result_of(self->trace->step_count - 1);
    } else {
        term = *entry_of(self, k);
        /* The next step takes this term, so whoever names its k again means that step's result. */
        *entry_of(self, k) = result_of(self->trace->step_count);
        if (term.origin == TCEMU_FROM_ZERO && tcemu_is_zero(kept))
            return;
    }
    add_term(self, term, value, kept);
}

static void on_term(void *context, size_t k, tcemu_value value)
{
    add_engine_term(context, k, value, value);
}

/* Gives the latest step the events that the follower has found since the one before. */
static void claim_events(recorder *self)
{
    if (self->status == TCEMU_OK)
        self->trace->steps[self->trace->step_count - 1].events |= self->follower->output.unclaimed;
    self->follower->output.unclaimed = 0;
}

static void on_aligned(void *context, const tcemu_term *terms, int count, int exponent,
                       tcemu_value sum)
{
    recorder *self = context;
    for (int i = 0; i < count; i++)
        add_engine_term(self, terms[i].k, terms[i].value,
                        tcemu_value_from_integer(terms[i].aligned, sum.exponent));
    /* Without a floor, zeros have nothing to be aligned to. */
    int shift = exponent == TCEMU_NO_FLOOR && tcemu_is_zero(sum) ? -TCEMU_NO_FLOOR : 0;
    add_step(self, (tcemu_traced_step){
                       TCEMU_STEP_ALIGN, TCEMU_SITE_SUM, self->place, .exponent = exponent + shift,
                       .last_bit = sum.exponent + shift, .rounded = {.exact = sum, .result = sum}});
    claim_events(self);
}

static void on_rounded(void *context, const tcemu_rounded *rounded)
{
    recorder *self = context;
    tcemu_trace *trace = self->trace;
    if (self->status != TCEMU_OK)
        return;
    tcemu_traced_step *last = trace->step_count ? &trace->steps[trace->step_count - 1] : NULL;
    if (last && last->operation == TCEMU_STEP_ALIGN && !last->rounded.format &&
        self->terms_taken == trace->term_count)
        last->rounded = *rounded;
    else
        add_step(self, (tcemu_traced_step){TCEMU_STEP_SUM, TCEMU_SITE_SUM, self->place,
                                           .rounded = *rounded});
    claim_events(self);
    if (!self->follower->output.in_block || unit_of(self)->summation == TCEMU_SUM_FMA)
        self->c_step = trace->step_count - 1;
}

static void on_end(void *context, tcemu_value *accumulator)
{
    recorder *self = context;
    const struct tcemu_followed *output = &self->follower->output;
    /* A fused block makes +0 of -0 after its rounding. */
    if (self->status == TCEMU_OK)
        self->trace->steps[self->trace->step_count - 1].rounded.result =
            output->result_before_faults;
    if (output->result_changed) {
        add_term(self, result_of(self->trace->step_count - 1), output->result_before_faults,
                 output->result_before_faults);
        add_step(self, (tcemu_traced_step){TCEMU_STEP_FAULT, TCEMU_SITE_SUM, self->place,
                                           .rounded = tcemu_rounded_as_ieee(
                                               output->result_before_faults, *accumulator,
                                               unit_of(self)->accumulator)});
    }
    claim_events(self);
    self->c_step = self->trace->step_count - 1;
}

static buffer_contents *contents_of(recorder *self, const void *buffer)
{
    for (size_t i = self->buffer_count; i--;) {
        if (self->buffers[i].buffer == buffer)
            return &self->buffers[i];
    }
    return NULL;
}

static size_t step_in(recorder *self, const void *buffer)
{
    const buffer_contents *held = contents_of(self, buffer);
    return held ? held->step : TCEMU_NOWHERE;
}

static void note_contents(recorder *self, const void *buffer, size_t step)
{
    buffer_contents *held = contents_of(self, buffer);
    if (!held) {
        self->buffers =
            grown(self, self->buffers, self->buffer_count, &self->buffer_room, sizeof *held);
        if (self->status != TCEMU_OK)
            return;
        held = &self->buffers[self->buffer_count++];
    }
    *held = (buffer_contents){buffer, step};
}

static bool see_chain(recorder *self, const tcemu_tile_work *work, const tcemu_action *chain)
{
    const tcemu_observer observer = {self,       on_begin,      ignore_codes,  on_factors,
                                     on_product, on_scale,      on_term,       on_aligned,
                                     on_rounded, ignore_signal, ignore_signal, on_end};
    tcemu_follower *follower = self->follower;
    if (!chain->span.count)
        return true;
    tcemu_follower_begin_chain(follower, chain->span);
    self->c_step = step_in(self, chain->values);
    follower->next = &observer;
    bool going = tcemu_follow(follower, work, chain, 0, 0, self->seen[TCEMU_SITE_SUM]);
    follower->next = NULL;
    self->seen[TCEMU_SITE_SUM] |= follower->output.events;
    self->trace->blocks += tcemu_follower_blocks(follower);
    note_contents(self, chain->values, self->c_step);
    return going && self->status == TCEMU_OK;
}

static size_t see_load(recorder *self, const tcemu_tile_work *work, const tcemu_action *load)
{
    const tcemu_matrix *matrix = load->matrix;
    bool is_c = matrix == &work->args->c;
    tcemu_rounded cast =
        tcemu_rounded_as_ieee(tcemu_decode(matrix->format, tcemu_matrix_code(matrix, 0, 0, 0)),
                              tcemu_tile_value(work->product, load->values, 0, 0), load->format);
    tcemu_traced_term term = blank;
    term.origin = is_c ? TCEMU_FROM_C : TCEMU_FROM_BIAS;
    add_term(self, term, cast.exact, cast.exact);
    return add_step(self,
                    (tcemu_traced_step){TCEMU_STEP_LOAD, is_c ? TCEMU_SITE_C : TCEMU_SITE_BIAS,
                                        TCEMU_NO_BLOCK, .rounded = cast,
                                        .events = tcemu_cast_events(&cast, matrix->format)});
}

static tcemu_value add_multiple(recorder *self, size_t step, tcemu_value value, tcemu_value factor)
{
    tcemu_traced_term term = result_of(step);
    term.factor = tcemu_nearest_double(factor);
    value = tcemu_multiply(value, factor);
    add_term(self, term, value, value);
    return value;
}

static size_t see_arithmetic(recorder *self, const tcemu_tile_work *work,
                             const tcemu_action *action)
{
    static const tcemu_operation operations[] = {[TCEMU_ACTION_ROUND_D] = TCEMU_STEP_ROUND,
                                                 [TCEMU_ACTION_ROUND] = TCEMU_STEP_ROUND,
                                                 [TCEMU_ACTION_MULTIPLY] = TCEMU_STEP_MULTIPLY,
                                                 [TCEMU_ACTION_ADD] = TCEMU_STEP_ADD,
                                                 [TCEMU_ACTION_STORE] = TCEMU_STEP_STORE};
    tcemu_site site = tcemu_action_site(action);
    tcemu_outcome outcome = tcemu_action_outcome(
        work, action, tcemu_action_source(work->product, self->latest, action), 0, 0);
    bool adds = action->kind == TCEMU_ACTION_ADD;
    size_t source = step_in(self, adds ? action->terms : action->values);
    if (tcemu_nearest_double(outcome.early_factor) != 1) {
        tcemu_value exact = add_multiple(self, source, outcome.unscaled, outcome.early_factor);
        source =
            add_step(self, (tcemu_traced_step){TCEMU_STEP_MULTIPLY, site, TCEMU_NO_BLOCK,
                                               .rounded = tcemu_rounded_as_ieee(
                                                   exact, outcome.term, outcome.rounded.format)});
    }
    if (adds)
        add_term(self, result_of(step_in(self, action->values)), outcome.total, outcome.total);
    add_multiple(self, source, outcome.term, outcome.factor);
    tcemu_events events = tcemu_without_repeats(outcome.events, self->seen[site]);
    self->seen[site] |= events;
    return add_step(self, (tcemu_traced_step){operations[action->kind], site, TCEMU_NO_BLOCK,
                                              .rounded = outcome.rounded, .events = events});
}

static bool see(const tcemu_tile_work *work, const tcemu_action *action)
{
    recorder *self = (recorder *)work->watch->watcher;
    bool going = true;
    switch (action->kind) {
    case TCEMU_ACTION_BEGIN:
        self->follower = work->watch->memory;
        self->by_k = (void *)((char *)self->follower + tcemu_follower_bytes(work->product));
        tcemu_follower_begin_tile(self->follower, work, self->faults);
        break;
    case TCEMU_ACTION_CLEAR:
        note_contents(self, action->values, TCEMU_NOWHERE);
        break;
    case TCEMU_ACTION_COPY:
        note_contents(self, action->values, step_in(self, action->terms));
        break;
    case TCEMU_ACTION_LOAD:
        note_contents(self, action->values, see_load(self, work, action));
        break;
    case TCEMU_ACTION_CHAIN:
        going = see_chain(self, work, action);
        break;
    default:
        note_contents(self, action->values, see_arithmetic(self, work, action));
    }
    self->latest = tcemu_last_written_after(work, self->latest, action);
    return going;
}

static size_t memory_bytes(const tcemu_tile_product *product)
{
    return tcemu_follower_bytes(product) +
           tcemu_larger(tcemu_step_size(product->unit), 1) * sizeof(tcemu_traced_term);
}

tcemu_status tcemu_trace_record(const tcemu_unit *unit, const tcemu_gemm_args *args,
                                tcemu_faults faults, tcemu_trace *trace, tcemu_error *error)
{
    recorder self = {
        .watcher = {memory_bytes, see}, .args = args, .faults = faults, .trace = trace};
    tcemu_status status = tcemu_gemm_watched(unit, args, &self.watcher, error);
    free(self.buffers);
    if (self.status == TCEMU_UNSUPPORTED)
        return TCEMU_FAIL(error, TCEMU_UNSUPPORTED,
                          "this output takes more than %d steps or terms, which is a trace's limit",
                          MOST_ITEMS);
    return self.status == TCEMU_OK ? status : TCEMU_OUT_OF_MEMORY(error);
}
