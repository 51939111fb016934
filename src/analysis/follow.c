#include "analysis/follow.h"

#include "ops/gemm/kernel/kernel.h"
#include "unit/block.h"

static const tcemu_unit *unit_of(const tcemu_follower *self)
{
    return self->worker.product->unit;
}

static size_t step_size(const tcemu_follower *self)
{
    size_t step = tcemu_step_size(unit_of(self));
    return tcemu_larger(step ? step : self->span.count, 1);
}

size_t tcemu_follower_blocks(const tcemu_follower *follower)
{
    return tcemu_divide_up(follower->span.count, step_size(follower)) *
           (size_t)unit_of(follower)->blocks_per_step;
}

tcemu_block_place tcemu_follower_place(const tcemu_follower *follower, size_t block)
{
    const tcemu_unit *unit = unit_of(follower);
    size_t blocks = (size_t)unit->blocks_per_step;
    size_t count = follower->span.count;
    if (unit->block_size == TCEMU_ALL_OF_K)
        return (tcemu_block_place){follower->blocks_before, follower->span.start,
                                   tcemu_span_k(follower->span, count - 1)};
    const tcemu_block at = {.unit = unit,
                            .step_start = block / blocks * step_size(follower),
                            .index = (int)(block % blocks)};
    size_t last = (size_t)unit->block_size - 1;
    while (last && tcemu_block_k(&at, last) >= count)
        last--;
    tcemu_block_place place = {follower->blocks_before + block, TCEMU_NOWHERE, TCEMU_NOWHERE};
    if (tcemu_block_k(&at, 0) < count) {
        place.first_k = tcemu_span_k(follower->span, tcemu_block_k(&at, 0));
        place.last_k = tcemu_span_k(follower->span, tcemu_block_k(&at, last));
    }
    return place;
}

size_t tcemu_follower_k(const tcemu_follower *follower, size_t k)
{
    k += follower->output.panel_start;
    return k < follower->span.count ? tcemu_span_k(follower->span, k) : TCEMU_NOWHERE;
}

static void note_in(tcemu_follower *self, size_t block, tcemu_events events)
{
    struct tcemu_followed *output = &self->output;
    events = tcemu_without_repeats(events, output->earlier | output->events);
    for (tcemu_events fresh = events & ~output->events; fresh; fresh &= fresh - 1)
        output->block_of[__builtin_ctz(fresh)] = block;
    output->events |= events;
    output->unclaimed |= events;
}

static void note(tcemu_follower *self, tcemu_events events)
{
    note_in(self, self->output.blocks_done, events);
}

static void read_factor(tcemu_follower *self, tcemu_value factor)
{
    self->output.read |= tcemu_kind_of(factor, TCEMU_NO_FORMAT);
    if (factor.kind == TCEMU_NAN && self->output.nan_read_at == TCEMU_NOWHERE)
        self->output.nan_read_at = self->output.blocks_done;
}

static void on_begin(void *context, const tcemu_block *block, tcemu_value c)
{
    tcemu_follower *self = context;
    struct tcemu_followed *output = &self->output;
    size_t steps_done = output->blocks_done / (size_t)block->unit->blocks_per_step;
    output->panel_start = steps_done * step_size(self) - block->step_start;
    output->read = tcemu_kind_of(c, block->unit->accumulator);
    output->in_block = true;
    output->has_terms = !tcemu_is_zero(c);
    output->terms_vanished = false;
    TCEMU_OBSERVE(self->next, begin, block, c);
}

static void on_codes(void *context, size_t k, uint64_t *a, uint64_t *b)
{
    tcemu_follower *self = context;
    self->output.product_changed = false;
    size_t place = self->output.fault_count ? tcemu_follower_k(self, k) : TCEMU_NOWHERE;
    for (size_t i = 0; place != TCEMU_NOWHERE && i < self->output.fault_count; i++) {
        const tcemu_fault *fault = self->striking[i];
        if (!tcemu_fault_names(fault->k, place))
            continue;
        if (fault->target == TCEMU_FAULT_ACCUMULATOR)
            self->due[i] = true;
        else if (fault->target != TCEMU_FAULT_PRODUCT)
            self->output.product_changed |=
                tcemu_fault_code(fault, fault->target == TCEMU_FAULT_A ? a : b);
    }
    TCEMU_OBSERVE(self->next, codes, k, a, b);
}

static void on_factors(void *context, size_t k, tcemu_value a, tcemu_value b, bool stored)
{
    tcemu_follower *self = context;
    self->output.product_exists = stored;
    if (!stored) {
        self->output.product_changed = false;
        note(self, tcemu_flows(tcemu_kind_of(b, TCEMU_NO_FORMAT), 0));
    } else if (!self->output.product_changed) {
        read_factor(self, a);
        read_factor(self, b);
    }
    TCEMU_OBSERVE(self->next, factors, k, a, b, stored);
}

static void on_product(void *context, size_t k, tcemu_value *product)
{
    tcemu_follower *self = context;
    struct tcemu_followed *output = &self->output;
    size_t place =
        output->fault_count && output->product_exists ? tcemu_follower_k(self, k) : TCEMU_NOWHERE;
    for (size_t i = 0; place != TCEMU_NOWHERE && i < output->fault_count; i++) {
        const tcemu_fault *fault = self->striking[i];
        if (fault->target == TCEMU_FAULT_PRODUCT && tcemu_fault_names(fault->k, place))
            output->product_changed |= tcemu_fault_product(fault, unit_of(self), product);
    }
    output->changed |= output->product_changed;
    output->has_terms |= !tcemu_is_zero(*product);
    TCEMU_OBSERVE(self->next, product, k, product);
}

static void on_scale(void *context, size_t k, tcemu_value scale)
{
    tcemu_follower *self = context;
    read_factor(self, scale);
    TCEMU_OBSERVE(self->next, scale, k, scale);
}

static void on_term(void *context, size_t k, tcemu_value value)
{
    tcemu_follower *self = context;
    if (!self->output.in_block)
        self->output.read |= tcemu_kind_of(value, unit_of(self)->accumulator);
    TCEMU_OBSERVE(self->next, term, k, value);
}

/* Terms below an exponent floor are lost whole before any rounding can see them. */
static void on_aligned(void *context, const tcemu_term *terms, int count, int exponent,
                       tcemu_value sum)
{
    tcemu_follower *self = context;
    bool lost_one = false;
    bool all_lost = tcemu_is_zero(sum);
    for (int i = 0; i < count && all_lost; i++) {
        bool tiny = tcemu_is_subnormal(terms[i].value, unit_of(self)->accumulator);
        lost_one = lost_one || (tiny && terms[i].takes_part);
        all_lost = !terms[i].aligned && (tiny || tcemu_is_zero(terms[i].value));
    }
    self->output.terms_vanished |= lost_one && all_lost;
    TCEMU_OBSERVE(self->next, aligned, terms, count, exponent, sum);
}

static void on_rounded(void *context, const tcemu_rounded *rounded)
{
    tcemu_follower *self = context;
    struct tcemu_followed *output = &self->output;
    tcemu_events given = tcemu_kind_of(rounded->result, rounded->format);
    if (!output->in_block) {
        note_in(self, output->blocks_done - 1,
                tcemu_rounding_events(rounded) | tcemu_flows(output->read, given));
        output->read = 0;
    } else if (rounded->format) {
        /* A ones' complement adder makes a tiny sum even of zeros, and loses nothing with it. */
        note(self,
             (output->has_terms ? tcemu_rounding_events(rounded) : 0) | (given & ~output->read));
        output->read |= given;
    }
    TCEMU_OBSERVE(self->next, rounded, rounded);
}

static void on_flushed(void *context)
{
    tcemu_follower *self = context;
    self->output.read &= ~TCEMU_KIND(SUBNORMAL);
    note(self, TCEMU_FLUSH_EVENTS);
    TCEMU_SIGNAL(self->next, flushed);
}

static void on_overflowed(void *context)
{
    tcemu_follower *self = context;
    note(self, TCEMU_KIND(OVERFLOW));
    TCEMU_SIGNAL(self->next, overflowed);
}

static void on_end(void *context, tcemu_value *accumulator)
{
    tcemu_follower *self = context;
    struct tcemu_followed *output = &self->output;
    if (output->terms_vanished && tcemu_is_zero(*accumulator))
        note(self, TCEMU_KIND(UNDERFLOW));
    output->result_before_faults = *accumulator;
    output->result_changed = false;
    for (size_t i = 0; i < output->fault_count; i++) {
        if (self->due[i])
            output->result_changed |=
                tcemu_fault_accumulator(self->striking[i], unit_of(self), accumulator);
        self->due[i] = false;
    }
    output->changed |= output->result_changed;
    note(self, tcemu_flows(output->read, tcemu_kind_of(*accumulator, unit_of(self)->accumulator)));
    TCEMU_OBSERVE(self->next, end, accumulator);
    output->read = 0;
    output->in_block = false;
    output->blocks_done++;
}

size_t tcemu_follower_bytes(const tcemu_tile_product *product)
{
    return sizeof(tcemu_follower) +
           tcemu_round_up(tcemu_scalar_path.workspace_bytes(product), _Alignof(tcemu_follower));
}

void tcemu_follower_begin_tile(tcemu_follower *follower, const tcemu_tile_work *work,
                               tcemu_faults faults)
{
    follower->worker = (tcemu_worker){.product = work->product,
                                      .workspace = follower + 1,
                                      .thread = work->worker->thread,
                                      .is_rerun = true};
    follower->faults = faults;
    follower->next = NULL;
    follower->span = (tcemu_span){0};
    follower->blocks_before = 0;
}

void tcemu_follower_begin_chain(tcemu_follower *follower, tcemu_span span)
{
    follower->blocks_before += tcemu_follower_blocks(follower);
    follower->span = span;
}

bool tcemu_follow(tcemu_follower *follower, const tcemu_tile_work *work, const tcemu_action *chain,
                  size_t row, size_t column, tcemu_events earlier)
{
    const tcemu_tile one = {work->tile->batch, work->tile->row + row, work->tile->column + column,
                            1, 1};
    struct tcemu_followed *output = &follower->output;
    *output = (struct tcemu_followed){.earlier = earlier, .nan_read_at = TCEMU_NOWHERE};
    for (size_t i = 0; i < follower->faults.count; i++) {
        if (tcemu_fault_strikes(&follower->faults.items[i], one.batch, one.row, one.column)) {
            follower->due[output->fault_count] = false;
            follower->striking[output->fault_count++] = &follower->faults.items[i];
        }
    }

    tcemu_format carrier = tcemu_carrier(unit_of(follower));
    ptrdiff_t at = (ptrdiff_t)(row * work->product->tile_stride + column);
    uint64_t value = 0;
    tcemu_store_code(&value, 0, carrier, tcemu_load_code(work->watch->before, at, carrier));
    if (tcemu_tile_value(work->product, &value, 0, 0).kind == TCEMU_NAN)
        output->nan_read_at = 0;

    const tcemu_observer observer = {follower,   on_begin,   on_codes,      on_factors,
                                     on_product, on_scale,   on_term,       on_aligned,
                                     on_rounded, on_flushed, on_overflowed, on_end};
    follower->worker.observer = &observer;
    bool going = tcemu_scalar_path.chain(&follower->worker, &work->operands, &one, chain->span,
                                         &value, chain->from_c);
    follower->worker.observer = NULL;
    work->worker->counts.scalar++;

    if (output->changed) {
        tcemu_store_code(chain->values, at, carrier, tcemu_load_code(&value, 0, carrier));
    } else if (output->nan_read_at != TCEMU_NOWHERE) {
        /* The result is NaN whatever else happens, so nothing else counts. */
        output->events = 0;
        note_in(follower, output->nan_read_at, TCEMU_KIND(NAN) << TCEMU_PROPAGATED);
    }
    return going;
}
