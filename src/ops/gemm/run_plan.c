/* Runs a plan on one tile. Each level (splits, lanes, chains) leaves its sum in the buffer that it
 * is given, and may use all the buffers after that one. */
#include "ops/gemm/filter/filter.h"
#include "ops/gemm/plan_cuts.h"
#include "ops/gemm/watch.h"

typedef struct plan_run {
    tcemu_tile_work work;
    const tcemu_gemm_args *args;
    const tcemu_plan *plan;
    tcemu_cuts cuts;
    size_t buffer_bytes;
    bool c_starts_next_chain;
    const char *serial_total; /* What the splits so far have given, once there is one. */
} plan_run;

/* C can start a chain only if nothing multiplies it, or the chain. */
static bool c_starts_chain(const tcemu_plan *plan, const tcemu_unit *unit,
                           const tcemu_gemm_args *args)
{
    return tcemu_reads_c(args) && plan->start == TCEMU_START_FROM_C && args->alpha == 1 &&
           args->beta == 1 && !tcemu_plan_has_scales(unit, args);
}

static bool c_joins_last(const tcemu_plan *plan, const tcemu_unit *unit,
                         const tcemu_gemm_args *args)
{
    return tcemu_reads_c(args) && !c_starts_chain(plan, unit, args);
}

tcemu_format tcemu_plan_c_format(const tcemu_plan *plan, const tcemu_unit *unit,
                                 const tcemu_gemm_args *args)
{
    if (c_starts_chain(plan, unit, args))
        return tcemu_unit_format(unit, TCEMU_OPERAND_C);
    return tcemu_reads_c(args) ? tcemu_carrier(unit) : TCEMU_NO_FORMAT;
}

/* Whether the unit computes all of the result, with no arithmetic around it. */
static bool is_one_chain_alone(const tcemu_plan *plan, const tcemu_unit *unit,
                               const tcemu_gemm_args *args, const tcemu_cuts *cuts)
{
    return cuts->splits == 1 && cuts->lanes == 1 &&
           (!cuts->promotion || cuts->promotion >= cuts->k) && args->alpha == 1 &&
           !args->bias.data && !c_joins_last(plan, unit, args) &&
           !tcemu_plan_has_scales(unit, args);
}

/* How many buffers a reduction of `count` terms needs. */
static size_t terms_held(size_t count, tcemu_reduction reduction)
{
    return tcemu_reduces_in_turn(reduction) ? tcemu_smaller(count, 2) : count;
}

size_t tcemu_plan_buffers(const tcemu_plan *plan, const tcemu_unit *unit,
                          const tcemu_gemm_args *args)
{
    const tcemu_cuts cuts = tcemu_cut(plan, unit, args);
    if (is_one_chain_alone(plan, unit, args, &cuts))
        return 1;
    size_t sums = terms_held(cuts.splits, plan->reduction) +
                  terms_held(cuts.lanes, plan->lane_reduction) - 1 +
                  (cuts.promotion || cuts.scale_depth);
    return tcemu_larger(sums, 2) + tcemu_plan_has_scales(unit, args);
}

/* The buffer that lies `count` after this one. */
static char *after(const plan_run *self, char *buffer, size_t count)
{
    return buffer + count * self->buffer_bytes;
}

static void add(const plan_run *self, char *total, const char *terms)
{
    tcemu_tile_accumulate(&self->work, total, terms, TCEMU_TIMES(1));
}

static void copy(const plan_run *self, char *to, const char *from)
{
    if (to == from)
        return;
    memcpy(to, from, self->buffer_bytes);
    tcemu_watch_after(&self->work, (tcemu_action){TCEMU_ACTION_COPY, to, .terms = from});
}

/* Adds term i to term i mod `ways`, in order. Returns how many terms are left. */
static size_t fold(const plan_run *self, char *terms, size_t count, size_t ways)
{
    for (size_t i = ways; i < count; i++)
        add(self, after(self, terms, i % ways), after(self, terms, i));
    return tcemu_smaller(count, ways);
}

static size_t add_neighbours(const plan_run *self, char *terms, size_t count)
{
    for (size_t i = 0; i < count; i += 2) {
        copy(self, after(self, terms, i / 2), after(self, terms, i));
        if (i + 1 < count)
            add(self, after(self, terms, i / 2), after(self, terms, i + 1));
    }
    return tcemu_divide_up(count, 2);
}

static void butterfly(const plan_run *self, char *terms, size_t count)
{
    for (size_t half = TCEMU_MAX_SPLITS / 2; half; half /= 2)
        count = fold(self, terms, count, half);
}

/* All but the last term meet in the buffers, which are then added to the last. */
static void reduce_through_buffers(const plan_run *self, char *terms, size_t count)
{
    size_t most = self->plan->buffers ? (size_t)self->plan->buffers : tcemu_divide_up(count, 2);
    size_t buffers = fold(self, terms, count - 1, most);
    add(self, terms, after(self, terms, count - 1));
    fold(self, terms, buffers, 1);
}

/* As a block of 128 GPU threads does it: each sums its share of the terms, two halvings follow in
 * shared memory, then four threads add what is left, and then one. */
static void reduce_in_one_block(const plan_run *self, char *terms, size_t count)
{
    static const size_t stages[] = {128, 64, 32, 4, 1};
    for (size_t i = 0; count > 1; i++)
        count = fold(self, terms, count, stages[i]);
}

static void reduce_held_terms(const plan_run *self, tcemu_reduction how, char *terms, size_t count)
{
    if (how == TCEMU_REDUCE_PAIRWISE) {
        while (count > 1)
            count = add_neighbours(self, terms, count);
    } else if (how == TCEMU_REDUCE_BUTTERFLY) {
        butterfly(self, terms, count);
    } else if (how == TCEMU_REDUCE_PAIRED_BUTTERFLY) {
        butterfly(self, terms, add_neighbours(self, terms, count));
    } else if (how == TCEMU_REDUCE_BUFFERED && count > 1) {
        reduce_through_buffers(self, terms, count);
    } else if (how == TCEMU_REDUCE_BLOCK) {
        reduce_in_one_block(self, terms, count);
    }
}

/* Where a level's term is to be computed. */
static char *place_of_term(const plan_run *self, tcemu_reduction how, char *sum, size_t term)
{
    return after(self, sum, terms_held(term + 1, how) - 1);
}

/* Called after each term. After the last, `sum` is complete. */
static void take_term(const plan_run *self, tcemu_reduction how, char *sum, size_t term,
                      size_t count)
{
    if (tcemu_reduces_in_turn(how) && term > 0)
        add(self, sum, after(self, sum, 1));
    else if (term + 1 == count)
        reduce_held_terms(self, how, sum, count);
}

static void clear(const plan_run *self, char *values)
{
    memset(values, 0, self->buffer_bytes);
    tcemu_watch_after(&self->work, (tcemu_action){TCEMU_ACTION_CLEAR, .values = values});
}

static void clear_to_minus_zero(const plan_run *self, char *values)
{
    static const float minus_zero = -0.0F;
    tcemu_tile_load(self->work.product, self->work.tile,
                    &(tcemu_matrix){&minus_zero, TCEMU_F32, 0, 0, 0},
                    tcemu_unit_format(self->work.product->unit, TCEMU_OPERAND_C), values);
    tcemu_watch_after(&self->work, (tcemu_action){TCEMU_ACTION_CLEAR, .values = values});
}

static void load(const plan_run *self, const tcemu_matrix *matrix, tcemu_format format,
                 char *values)
{
    tcemu_tile_load(self->work.product, self->work.tile, matrix, format, values);
    tcemu_watch_after(
        &self->work, (tcemu_action){TCEMU_ACTION_LOAD, values, .format = format, .matrix = matrix});
}

static tcemu_factor factor_of_sum(const plan_run *self)
{
    bool scaled = tcemu_plan_has_scales(self->work.product->unit, self->args);
    return (tcemu_factor){self->args->alpha, scaled && !self->cuts.scale_depth && self->cuts.k, 0};
}

static void join_matrix(const plan_run *self, tcemu_addend_join how, char *sum, tcemu_factor factor,
                        const tcemu_matrix *matrix, double beta)
{
    char *addend = after(self, sum, 1);
    load(self, matrix, tcemu_carrier(self->work.product->unit), addend);
    copy(self, sum, tcemu_tile_join(&self->work, how, sum, factor, addend, beta));
}

static void apply_epilogue(const plan_run *self, char *sum)
{
    const tcemu_gemm_args *args = self->args;
    tcemu_factor factor = factor_of_sum(self);
    if (c_joins_last(self->plan, self->work.product->unit, args)) {
        join_matrix(self, self->plan->c_join, sum, factor, &args->c, args->beta);
        factor = TCEMU_TIMES(1);
    }
    if (args->bias.data)
        join_matrix(self, self->plan->bias_join, sum, factor, &args->bias, 1);
    else
        tcemu_tile_multiply(&self->work, sum, factor);
}

/* Each serial split is a GEMM of its own, which takes the D of the one before as its C. Returns the
 * buffer that holds the result. */
static char *join_serial_total(const plan_run *self, char *sum, char *total)
{
    tcemu_tile_round_to_output(&self->work, total);
    return tcemu_tile_join(&self->work, self->plan->c_join, sum, factor_of_sum(self), total, 1);
}

static bool rounds_partials(const tcemu_plan *plan)
{
    return plan->partials_as_output && (plan->splits > 1 || plan->split_chunk);
}

/* Whether a chain's sum meets no other chain's before it is rounded to D's format. */
static bool can_filter(const plan_run *self)
{
    const tcemu_cuts *cuts = &self->cuts;
    return self->work.product->filtered_depth && cuts->lanes == 1 && !cuts->scale_depth &&
           (!cuts->promotion || cuts->promotion >= cuts->k) &&
           (cuts->splits == 1 || rounds_partials(self->plan) ||
            self->plan->reduction == TCEMU_REDUCE_SERIAL);
}

/* A tcemu_ending: all that happens to such a sum until then. */
static void end_part(void *context, const tcemu_tile_product *layout, const tcemu_tile *part,
                     void *values)
{
    const plan_run *whole = context;
    plan_run self = *whole;
    self.work.product = layout;
    self.work.tile = part;
    self.buffer_bytes = tcemu_tile_bytes(layout);
    if (!self.serial_total) {
        apply_epilogue(&self, values);
        return;
    }
    size_t stride = whole->work.product->tile_stride;
    const float *from = (const float *)self.serial_total +
                        (part->row - whole->work.tile->row) * stride +
                        (part->column - whole->work.tile->column);
    float *total = (float *)after(&self, values, 1);
    for (size_t i = 0; i < part->rows; i++)
        memcpy(total + i * layout->tile_stride, from + i * stride, part->columns * sizeof *from);
    copy(&self, values, join_serial_total(&self, values, (char *)total));
}

static bool run_filtered_span(plan_run *self, tcemu_span span, char *sum, bool from_zero)
{
    const tcemu_tile_work *work = &self->work;
    bool only_rounds = rounds_partials(self->plan) ||
                       is_one_chain_alone(self->plan, work->product->unit, self->args, &self->cuts);
    return tcemu_tile_chain_to_output(work->worker, &work->operands, work->tile, span, sum,
                                      from_zero,
                                      only_rounds ? NULL : &(tcemu_ending){end_part, self});
}

static bool run_span(const plan_run *self, tcemu_span span, char *sum, bool from_c)
{
    tcemu_watch_before(&self->work, sum);
    return tcemu_tile_chain(self->work.worker, &self->work.operands, self->work.tile, span, sum,
                            from_c) &&
           tcemu_watch_after(&self->work, (tcemu_action){TCEMU_ACTION_CHAIN, sum, .span = span,
                                                         .from_c = from_c});
}

static void round_as_d(const plan_run *self, tcemu_format format, char *sum)
{
    tcemu_watch_before(&self->work, sum);
    tcemu_tile_round(self->work.product, self->work.tile, format, sum);
    tcemu_watch_after(&self->work, (tcemu_action){TCEMU_ACTION_ROUND_D, sum, .format = format});
}

static bool run_chain(plan_run *self, tcemu_span span, char *sum)
{
    const tcemu_unit *unit = self->work.product->unit;
    size_t leftover = self->plan->leftover_first ? span.count % (size_t)self->plan->tile : 0;
    bool filters = can_filter(self);
    if (filters && !leftover && !self->c_starts_next_chain &&
        self->plan->start != TCEMU_START_FROM_MINUS_ZERO)
        return run_filtered_span(self, span, sum, true);

    if (self->c_starts_next_chain)
        load(self, &self->args->c, tcemu_unit_format(unit, TCEMU_OPERAND_C), sum);
    else if (self->plan->start == TCEMU_START_FROM_MINUS_ZERO)
        clear_to_minus_zero(self, sum);
    else
        clear(self, sum);
    self->c_starts_next_chain = false;

    if (leftover && !run_span(self, (tcemu_span){span.start, leftover, 0, 0}, sum, true))
        return false;
    span.start += leftover;
    span.count -= leftover;
    if (filters)
        return run_filtered_span(self, span, sum, false);
    if (!run_span(self, span, sum, !leftover))
        return false;
    if (unit->d_format)
        round_as_d(self, unit->d_format, sum);
    return true;
}

static bool run_lane(plan_run *self, tcemu_span lane, char *sum)
{
    size_t depth = self->cuts.scale_depth;
    size_t done = 0;
    if (depth)
        clear(self, sum);
    do {
        tcemu_span span = tcemu_next_chain(&self->cuts, lane, done);
        char *chain = after(self, sum, depth || done);
        if (!run_chain(self, span, chain))
            return false;
        if (chain != sum && span.count)
            tcemu_tile_accumulate(&self->work, sum, chain,
                                  (tcemu_factor){1, depth > 0, depth ? span.start / depth : 0});
        done += span.count;
    } while (done < lane.count);
    return true;
}

static bool run_split(plan_run *self, size_t split, char *sum)
{
    tcemu_reduction how = self->plan->lane_reduction;
    tcemu_span span = tcemu_split_span(&self->cuts, split);
    for (size_t lane = 0; lane < self->cuts.lanes; lane++) {
        if (!run_lane(self, tcemu_lane_span(&self->cuts, span, lane),
                      place_of_term(self, how, sum, lane)))
            return false;
        take_term(self, how, sum, lane, self->cuts.lanes);
    }
    if (rounds_partials(self->plan))
        tcemu_tile_round_to_output(&self->work, sum);
    return true;
}

static bool run_splits_side_by_side(plan_run *self, char *sum)
{
    tcemu_reduction how = self->plan->reduction;
    for (size_t split = 0; split < self->cuts.splits; split++) {
        if (!run_split(self, split, place_of_term(self, how, sum, split)))
            return false;
        take_term(self, how, sum, split, self->cuts.splits);
    }
    apply_epilogue(self, sum);
    return true;
}

static bool run_splits_serially(plan_run *self, char *total)
{
    if (!run_split(self, 0, total))
        return false;
    apply_epilogue(self, total);
    self->serial_total = total;
    for (size_t split = 1; split < self->cuts.splits; split++) {
        char *sum = after(self, total, 1);
        if (!run_split(self, split, sum))
            return false;
        copy(self, total, join_serial_total(self, sum, total));
    }
    return true;
}

bool tcemu_plan_run(const tcemu_gemm_args *args, tcemu_worker *worker, const tcemu_tile *tile,
                    void *buffers, const tcemu_watch *watch)
{
    const tcemu_tile_product *product = worker->product;
    const tcemu_plan *plan = args->plan;
    plan_run self = {.work = {args, tcemu_operands_of(args), product, tile, buffers, worker, watch},
                     .args = args,
                     .plan = plan,
                     .cuts = tcemu_cut(plan, product->unit, args),
                     .buffer_bytes = tcemu_tile_bytes(product),
                     .c_starts_next_chain = c_starts_chain(plan, product->unit, args)};
    char *result = after(&self, buffers, tcemu_plan_has_scales(product->unit, args));
    bool serial = plan->reduction == TCEMU_REDUCE_SERIAL;
    tcemu_watch_after(&self.work, (tcemu_action){.kind = TCEMU_ACTION_BEGIN});
    if (!(serial ? run_splits_serially : run_splits_side_by_side)(&self, result))
        return false;
    if (!is_one_chain_alone(plan, product->unit, args, &self.cuts))
        tcemu_tile_settle_nans(&self.work, result);
    tcemu_tile_store(product, tile, result, &args->d, plan->output_overflow);
    tcemu_watch_after(&self.work, (tcemu_action){TCEMU_ACTION_STORE, .values = result});
    return true;
}
