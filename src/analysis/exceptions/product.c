/* The events of the sum, the epilogue and the output cast, found by watching the product run. */
#include "analysis/exceptions/exceptions.h"

#include "analysis/exceptions/screen.h"

#include <math.h>

enum {
    OUTPUT_SITES = TCEMU_SITES - TCEMU_SITE_SUM
};

/* What one thread knows of one tile. The thread's memory holds the screen's scratch, this struct,
 * the follower, and the three arrays, which have an entry for each output. */
typedef struct tile_state {
    tcemu_tracker *tracker;
    tcemu_follower *follower;
    tcemu_events (*seen)[OUTPUT_SITES]; /* So that an output counts once for each event. */
    uint8_t *verdicts;                  /* The screen's, for the latest chain. */
    bool *struck;                       /* Whether a fault may strike that chain. */
    tcemu_last_written latest;
    tcemu_tally tallies[OUTPUT_SITES];
} tile_state;

static size_t state_bytes(void)
{
    return tcemu_round_up(sizeof(tile_state), _Alignof(tcemu_follower));
}

static size_t memory_bytes(const tcemu_tile_product *product)
{
    size_t bytes_an_output = sizeof(tcemu_events[OUTPUT_SITES]) + sizeof(uint8_t) + sizeof(bool);
    return tcemu_screen_bytes(product) + state_bytes() + tcemu_follower_bytes(product) +
           product->tile_rows * product->tile_columns * bytes_an_output;
}

static void begin_tile(tile_state *self, const tcemu_tile_work *work)
{
    size_t outputs = work->tile->rows * work->tile->columns;
    char *follower = (char *)self + state_bytes();
    *self = (tile_state){.tracker = (tcemu_tracker *)work->watch->watcher,
                         .follower = (void *)follower,
                         .seen = (void *)(follower + tcemu_follower_bytes(work->product))};
    self->verdicts = (uint8_t *)(self->seen + outputs);
    self->struck = (bool *)(self->verdicts + outputs);
    memset(self->seen, 0, outputs * sizeof *self->seen);
    tcemu_follower_begin_tile(self->follower, work, self->tracker->faults);
}

static tcemu_event_place place_of(const tcemu_tile *tile, size_t row, size_t column)
{
    return (tcemu_event_place){tile->batch, tile->row + row, tile->column + column, TCEMU_NO_BLOCK};
}

/* Returns those of the events that are new to the output at this site. */
static tcemu_events take_new_events(tile_state *self, size_t output, tcemu_site site,
                                    tcemu_events events)
{
    tcemu_events *seen = &self->seen[output][site - TCEMU_SITE_SUM];
    events = tcemu_without_repeats(events, *seen) & ~*seen;
    *seen |= events;
    return events;
}

static bool follow(tile_state *self, const tcemu_tile_work *work, const tcemu_action *chain,
                   size_t row, size_t column)
{
    size_t output = row * work->tile->columns + column;
    tcemu_follower *follower = self->follower;
    if (!tcemu_follow(follower, work, chain, row, column, self->seen[output][0]))
        return false;
    tcemu_events fresh = follower->output.events & ~self->seen[output][0];
    self->seen[output][0] |= fresh;
    tcemu_event_place at = place_of(work->tile, row, column);
    for (; fresh; fresh &= fresh - 1) {
        int event = __builtin_ctz(fresh);
        at.place = tcemu_follower_place(follower, follower->output.block_of[event]);
        tcemu_tally_add(&self->tallies[0], event, 1, &at);
    }
    return true;
}

/* Some verdicts say just which events an output has. They are counted without the engine, unless
 * this output is the first to have them, since its block is then reported. Returns whether they
 * were. */
static bool count_from_verdict(tile_state *self, const tcemu_tile *tile, size_t row, size_t column)
{
    size_t output = row * tile->columns + column;
    if (self->struck[output] || self->verdicts[output] >= TCEMU_MAY_BE_TINY)
        return false;
    tcemu_events events = self->verdicts[output] == TCEMU_READS_NAN
                              ? TCEMU_KIND(NAN) << TCEMU_PROPAGATED
                              : TCEMU_KIND(SUBNORMAL) | TCEMU_KIND(SUBNORMAL) << TCEMU_DISAPPEARED;
    tcemu_event_place at = place_of(tile, row, column);
    for (tcemu_events rest = events; rest; rest &= rest - 1) {
        if (tcemu_would_be_first(&self->tallies[0], __builtin_ctz(rest), &at))
            return false;
    }
    tcemu_tally_each(&self->tallies[0], take_new_events(self, output, TCEMU_SITE_SUM, events), &at);
    return true;
}

static bool see_chain(tile_state *self, const tcemu_tile_work *work, const tcemu_action *chain)
{
    const tcemu_tile *tile = work->tile;
    size_t outputs = tile->rows * tile->columns;
    if (!chain->span.count)
        return true;
    tcemu_follower_begin_chain(self->follower, chain->span);
    if (!self->tracker->screens)
        memset(self->verdicts, TCEMU_MAY_BE_ANYTHING, outputs);
    else if (!tcemu_screen(work, chain, work->watch->memory, self->verdicts))
        return false;
    memset(self->struck, false, outputs);
    tcemu_faults_mark(self->tracker->faults, tile, chain->span, self->struck);

    for (size_t output = 0; output < outputs; output++) {
        if (self->verdicts[output] == TCEMU_NO_EVENT && !self->struck[output])
            continue;
        size_t row = output / tile->columns;
        size_t column = output % tile->columns;
        if (!count_from_verdict(self, tile, row, column) && !follow(self, work, chain, row, column))
            return false;
    }
    return true;
}

/* The magnitudes that are normal in two formats, and within the range of the second. */
typedef struct normal_range {
    double least, most;
} normal_range;

static double least_normal(tcemu_format format)
{
    return tcemu_is_integer(format) ? 0 : ldexp(1, tcemu_min_exponent(format));
}

static normal_range range_of(tcemu_format source, tcemu_format target)
{
    const tcemu_format_info *info = &tcemu_formats[target];
    double most =
        tcemu_is_integer(target) ? ldexp(1, info->fraction_bits) - 1 : tcemu_largest_value(target);
    return (normal_range){fmax(least_normal(source), least_normal(target)),
                          info->sign_bits ? most : 0};
}

static bool is_ordinary(double number, normal_range range)
{
    return number == 0 || (fabs(number) >= range.least && fabs(number) <= range.most);
}

/* A cast of an ordinary number has no event. Nor has arithmetic that reads and gives ordinary
 * numbers, unless it makes zero of something else, or an integer wraps. */
static bool surely_has_no_event(const tcemu_tile_work *work, const tcemu_action *action,
                                normal_range range, size_t at)
{
    tcemu_format carrier = tcemu_carrier(work->product->unit);
    double after = tcemu_tile_number(action->values, carrier, at);
    if (action->kind == TCEMU_ACTION_STORE)
        return is_ordinary(after, range);
    double before = tcemu_tile_number(work->watch->before, carrier, at);
    double term = action->terms ? tcemu_tile_number(action->terms, carrier, at) : 0;
    if (carrier == TCEMU_S32)
        return after == before + term;
    return is_ordinary(before, range) && is_ordinary(term, range) && is_ordinary(after, range) &&
           (after != 0 || (before == 0 && term == 0));
}

static void see_values(tile_state *self, const tcemu_tile_work *work, const tcemu_action *action)
{
    const tcemu_tile *tile = work->tile;
    tcemu_site site = tcemu_action_site(action);
    tcemu_format source = tcemu_action_source(work->product, self->latest, action);
    normal_range range = range_of(source, tcemu_action_target(work, action));
    size_t blocks = tcemu_follower_blocks(self->follower);
    tcemu_block_place place = TCEMU_NO_BLOCK;
    if (site == TCEMU_SITE_SUM && blocks)
        place = tcemu_follower_place(self->follower, blocks - 1);
    for (size_t i = 0; i < tile->rows; i++) {
        for (size_t j = 0; j < tile->columns; j++) {
            if (self->tracker->screens &&
                surely_has_no_event(work, action, range, i * work->product->tile_stride + j))
                continue;
            tcemu_events events = tcemu_action_outcome(work, action, source, i, j).events;
            tcemu_event_place at = place_of(tile, i, j);
            at.place = place;
            tcemu_tally_each(&self->tallies[site - TCEMU_SITE_SUM],
                             take_new_events(self, i * tile->columns + j, site, events), &at);
        }
    }
}

static bool see(const tcemu_tile_work *work, const tcemu_action *action)
{
    tile_state *self =
        (tile_state *)((char *)work->watch->memory + tcemu_screen_bytes(work->product));
    bool going = true;
    if (action->kind == TCEMU_ACTION_BEGIN)
        begin_tile(self, work);
    else if (action->kind == TCEMU_ACTION_CHAIN)
        going = see_chain(self, work, action);
    else if (action->kind > TCEMU_ACTION_CHAIN)
        see_values(self, work, action);
    self->latest = tcemu_last_written_after(work, self->latest, action);
    for (int i = 0; action->kind == TCEMU_ACTION_STORE && i < OUTPUT_SITES; i++)
        tcemu_tracker_merge(self->tracker, (tcemu_site)(TCEMU_SITE_SUM + i), &self->tallies[i]);
    return going;
}

tcemu_status tcemu_track_product(tcemu_tracker *tracker, tcemu_error *error)
{
    const tcemu_gemm_args *args = &tracker->args;
    for (int site = TCEMU_SITE_SUM; site < TCEMU_SITES; site++)
        tracker->totals[site] = args->batch * args->m * args->n;
    tracker->watcher = (tcemu_watcher){memory_bytes, see};
    return tcemu_gemm_watched(tracker->unit, args, &tracker->watcher, error);
}
