/* A local search on a sample of the cases. When the sample is reproduced, all the cases are run,
 * and those that fail join it. A search that is stuck tries ever larger changes. */
#include "analysis/fit/search.h"

#include "base/error.h"
#include "base/random.h"
#include "format/value.h"

#include <limits.h>
#include <stdlib.h>

enum {
    FIRST_SAMPLE = 160,
    SAMPLE_ROOM = 640,
    FAILURES_ADDED = 24,
    /* A change that has gained nothing on so many failing cases is not tried on the rest. */
    EARLY_VERDICT = 20,
    /* The first so many of `escapes` are tried before any other summation is. */
    CHEAP_ESCAPES = 3,
    PRODUCT_BUDGET = 80000000
};

/* A unit, and how far it is from each case of the sample. */
typedef struct position {
    tcemu_unit unit;
    int total;
    unsigned char costs[SAMPLE_ROOM];
} position;

typedef struct search {
    const tcemu_space *space;
    const tcemu_case *sample[SAMPLE_ROOM];
    size_t sample_count;
    position here;
    size_t products; /* Run so far. */
    uint64_t random;
    const tcemu_axis *held; /* A descent leaves this parameter alone. */
    bool same_kind;         /* The summation and the accumulator must stay. */
} search;

/* A wrong result costs much the same however wrong, but near misses do show the way. */
static unsigned char cost_of(search *state, const tcemu_unit *unit, size_t index)
{
    const tcemu_case *item = state->sample[index];
    state->products += item->k > tcemu_step_size(unit) ? item->k : tcemu_step_size(unit);
    uint64_t d = tcemu_case_run(unit, item);
    if (d == item->d)
        return 0;
    int distance = tcemu_bit_length(d > item->d ? d - item->d : item->d - d);
    return (unsigned char)(16 + tcemu_min(distance, 24));
}

static bool searching(const search *state)
{
    return state->here.total > 0 && state->products < PRODUCT_BUDGET;
}

/* Moves to a unit, whether it is closer or not. */
static void jump(search *state, const tcemu_unit *unit)
{
    state->here.unit = *unit;
    state->here.total = 0;
    for (size_t i = 0; i < state->sample_count; i++) {
        state->here.costs[i] = cost_of(state, unit, i);
        state->here.total += state->here.costs[i];
    }
}

/* Moves to a unit if it is closer. Failing cases go first, since only they can gain. */
static bool offer(search *state, tcemu_unit unit)
{
    position *here = &state->here;
    if (!searching(state) || !tcemu_space_settle(state->space, &unit) ||
        tcemu_same_unit(&unit, &here->unit))
        return false;
    if (state->same_kind &&
        (unit.summation != here->unit.summation || unit.accumulator != here->unit.accumulator))
        return false;
    position there = {.unit = unit};
    int gain = 0;
    int seen = 0;
    for (size_t i = 0; i < state->sample_count; i++) {
        if (!here->costs[i])
            continue;
        there.costs[i] = cost_of(state, &unit, i);
        gain += here->costs[i] - there.costs[i];
        if (++seen == EARLY_VERDICT && gain <= 0)
            return false;
    }
    for (size_t i = 0; i < state->sample_count && gain > 0; i++) {
        if (!here->costs[i]) {
            there.costs[i] = cost_of(state, &unit, i);
            gain -= there.costs[i];
        }
    }
    if (gain <= 0)
        return false;
    there.total = here->total - gain;
    *here = there;
    return true;
}

static tcemu_unit changed(tcemu_unit unit, const tcemu_axis *axis, int index)
{
    *tcemu_axis_field(axis, &unit) = axis->values[index];
    return unit;
}

/* On a long axis, the values near the present one and a sparse choice of the others. */
static bool worth_trying(const tcemu_axis *axis, int index, int present, int sparseness)
{
    int stride = axis->graded ? 1 + axis->count / sparseness : 1;
    return index % stride == 0 || abs(index - present) <= tcemu_min(stride, 4) ||
           index == axis->count - 1;
}

static bool change_one(search *state, int sparseness)
{
    bool improved = false;
    for (int i = 0; i < state->space->axis_count; i++) {
        const tcemu_axis *axis = &state->space->axes[i];
        int present = tcemu_axis_index(axis, &state->here.unit);
        for (int index = 0; index < axis->count && axis != state->held; index++) {
            if (worth_trying(axis, index, present, sparseness))
                improved |= offer(state, changed(state->here.unit, axis, index));
        }
    }
    return improved;
}

/* Changes one parameter at a time for as long as that helps. */
static void descend(search *state)
{
    while (change_one(state, 80))
        continue;
}

static bool change_one_to_anything(search *state)
{
    return change_one(state, INT_MAX);
}

/* The values to try when several parameters change at once: all of a short axis, or else a few. */
static bool worth_pairing(const tcemu_axis *axis, int index, int present)
{
    return index != present && (axis->count <= 16 || abs(index - present) <= 2 || index == 0 ||
                                index == axis->count - 1);
}

/* Changes `count` parameters at once, of those from `first_axis` on. Three at once are too many
 * unless they are all named choices. */
/* NOLINTNEXTLINE(misc-no-recursion): `count` is at most 3. */
static bool change_several(search *state, tcemu_unit unit, int first_axis, int count, bool choices)
{
    if (!count)
        return offer(state, unit);
    for (int i = first_axis; i < state->space->axis_count; i++) {
        const tcemu_axis *axis = &state->space->axes[i];
        if (choices && (axis->graded || axis->counts))
            continue;
        int present = tcemu_axis_index(axis, &unit);
        for (int index = 0; index < axis->count; index++) {
            tcemu_unit moved;
            if (worth_pairing(axis, index, present) &&
                (!choices || tcemu_space_move(state->space, &unit, axis, index, &moved)) &&
                change_several(state, changed(unit, axis, index), i + 1, count - 1, choices))
                return true;
        }
    }
    return false;
}

static bool change_two(search *state)
{
    return change_several(state, state->here.unit, 0, 2, false);
}

static bool change_three_choices(search *state)
{
    return change_several(state, state->here.unit, 0, 3, true);
}

/* Tries each way to share a step's products among its blocks, with c joining before and after. */
static bool change_interleave(search *state, tcemu_unit unit)
{
    bool improved = false;
    for (int run = 1; run <= unit.block_size; run++) {
        unit.interleave = run;
        if (unit.block_size % run || (unit.blocks_per_step == 1 && run > 1))
            continue;
        unit.c_join = TCEMU_C_WITH_PRODUCTS;
        improved |= offer(state, unit);
        unit.c_join = TCEMU_C_AFTER_STEP;
        improved |= offer(state, unit);
    }
    return improved;
}

/* Every way to cut k into steps and blocks. */
static bool change_grouping(search *state)
{
    bool improved = false;
    tcemu_unit unit = state->here.unit;
    int k = (int)state->space->signature.k;
    int most_block = state->space->most_block;
    for (unit.block_size = 1; unit.block_size <= most_block; unit.block_size++) {
        int most = tcemu_min(tcemu_min(k, 4 * most_block) / unit.block_size, 16);
        for (unit.blocks_per_step = 1; unit.blocks_per_step <= most; unit.blocks_per_step++)
            improved |= change_interleave(state, unit);
    }
    return improved;
}

/* Descends from another start, and stays there only if it ends closer. */
static bool restart(search *state, tcemu_unit unit)
{
    if (!searching(state) || !tcemu_space_settle(state->space, &unit))
        return false;
    position before = state->here;
    jump(state, &unit);
    descend(state);
    if (state->here.total < before.total)
        return true;
    state->here = before;
    return false;
}

/* Restarts from each single change that mends one failing case, and holds that change fixed: it may
 * break many others until the rest of the parameters follow it. */
static bool restart_from_remedies(search *state)
{
    enum {
        TRIES_ON_AN_AXIS = 4
    };
    size_t failing = tcemu_random_bits(&state->random) % state->sample_count;
    while (!state->here.costs[failing])
        failing = (failing + 1) % state->sample_count;
    bool improved = false;
    for (int i = 0; i < state->space->axis_count && !improved; i++) {
        const tcemu_axis *axis = state->held = &state->space->axes[i];
        int present = tcemu_axis_index(axis, &state->here.unit);
        int tries = 0;
        for (int index = 0; index < axis->count && tries < TRIES_ON_AN_AXIS && !improved; index++) {
            tcemu_unit moved;
            if (worth_pairing(axis, index, present) &&
                tcemu_space_move(state->space, &state->here.unit, axis, index, &moved) &&
                !cost_of(state, &moved, failing)) {
                improved = restart(state, moved);
                tries++;
            }
        }
    }
    state->held = NULL;
    return improved;
}

static bool try_known_datapaths(search *state)
{
    tcemu_unit units[TCEMU_MOST_DATAPATHS];
    size_t count = tcemu_known_datapaths(state->space, units);
    bool improved = false;
    for (size_t i = 0; i < count; i++)
        improved |= offer(state, units[i]);
    return improved;
}

/* For a unit that is a known one with a change or two. */
static bool restart_from_known_datapaths(search *state)
{
    enum {
        TRIES = 4
    };
    tcemu_unit units[TCEMU_MOST_DATAPATHS];
    int totals[TCEMU_MOST_DATAPATHS] = {0};
    size_t count = tcemu_known_datapaths(state->space, units);
    position before = state->here;
    for (size_t i = 0; i < count; i++) {
        jump(state, &units[i]);
        totals[i] = state->here.total;
    }
    state->here = before;
    bool improved = false;
    for (size_t attempt = 0; attempt < TRIES && attempt < count; attempt++) {
        size_t nearest = 0;
        for (size_t i = 1; i < count; i++)
            nearest = totals[i] < totals[nearest] ? i : nearest;
        totals[nearest] = INT_MAX;
        improved |= restart(state, units[nearest]);
    }
    return improved;
}

static bool restart_from_defaults(search *state)
{
    tcemu_unit unit = state->space->plain;
    unit.block_size = tcemu_max(state->here.unit.block_size, 1);
    return restart(state, unit) || restart(state, state->space->plain);
}

/* With another value of these, the best values of the other parameters are different ones. */
static bool shifts_the_others(const tcemu_axis *axis)
{
    return axis->offset == offsetof(tcemu_unit, summation) ||
           axis->offset == offsetof(tcemu_unit, accumulator) ||
           axis->offset == offsetof(tcemu_unit, c_join) ||
           axis->offset == offsetof(tcemu_unit, group_size);
}

static bool restart_in_other_structures(search *state)
{
    bool improved = false;
    for (int i = 0; i < state->space->axis_count; i++) {
        const tcemu_axis *axis = &state->space->axes[i];
        for (int index = 0; index < axis->count && shifts_the_others(axis); index++) {
            tcemu_unit moved;
            if (tcemu_space_move(state->space, &state->here.unit, axis, index, &moved))
                improved |= restart(state, moved);
        }
    }
    return improved;
}

static bool restart_at_random(search *state)
{
    enum {
        TRIES = 40,
        CHANGES = 3
    };
    const tcemu_space *space = state->space;
    for (int attempt = 0; attempt < TRIES; attempt++) {
        tcemu_unit unit = state->here.unit;
        for (int made = 0; made < CHANGES;) {
            uint64_t bits = tcemu_random_bits(&state->random);
            const tcemu_axis *axis = &space->axes[(bits >> 32) % (uint64_t)space->axis_count];
            int index = bits & 1 ? tcemu_axis_index(axis, &space->plain)
                                 : (int)((uint32_t)bits / 2 % (uint32_t)axis->count);
            tcemu_unit moved;
            if (tcemu_space_move(space, &unit, axis, index, &moved)) {
                unit = moved;
                made++;
            }
        }
        if (restart(state, unit))
            return true;
    }
    return false;
}

/* Ways out of a unit that no single small change improves, the cheapest first. */
static bool (*const escapes[])(search *) = {try_known_datapaths,
                                            change_one_to_anything,
                                            change_two,
                                            change_three_choices,
                                            restart_from_remedies,
                                            restart_from_defaults,
                                            restart_in_other_structures,
                                            change_grouping,
                                            restart_from_known_datapaths,
                                            restart_at_random};

static void descend_and_escape(search *state, size_t escape_count)
{
    descend(state);
    for (size_t i = 0; i < escape_count && searching(state);) {
        if (escapes[i++](state)) {
            descend(state);
            i = 0;
        }
    }
}

/* Another summation or accumulator can mimic the true one on easy inputs, and there is no small
 * step back from it. So those wait until the cheap changes have failed. */
static void reproduce_sample(search *state)
{
    state->same_kind = true;
    descend_and_escape(state, CHEAP_ESCAPES);
    state->same_kind = false;
    descend_and_escape(state, TCEMU_COUNT(escapes));
}

/* Adds cases that the unit fails to the sample, at the cost of older ones if it is full. */
static bool add_failures(search *state, const tcemu_cases *cases)
{
    size_t added = 0;
    size_t start = tcemu_random_bits(&state->random) % cases->count;
    for (size_t i = 0; i < cases->count && added < FAILURES_ADDED; i++) {
        const tcemu_case *item = cases->items[(start + i) % cases->count];
        if (tcemu_case_run(&state->here.unit, item) == item->d)
            continue;
        size_t place = state->sample_count < SAMPLE_ROOM
                           ? state->sample_count++
                           : tcemu_random_bits(&state->random) % SAMPLE_ROOM;
        state->sample[place] = item;
        added++;
    }
    return added > 0;
}

bool tcemu_search(const tcemu_space *space, const tcemu_cases *cases, tcemu_unit *unit,
                  size_t *work)
{
    search state = {.space = space, .products = *work, .here.unit = *unit};
    if (!cases->count)
        return true;
    while (state.sample_count < FIRST_SAMPLE)
        state.sample[state.sample_count++] =
            cases->items[tcemu_random_bits(&state.random) % cases->count];
    while (add_failures(&state, cases)) {
        jump(&state, unit);
        reproduce_sample(&state);
        *unit = state.here.unit;
        *work = state.products;
        if (state.here.total > 0)
            return false;
    }
    return true;
}
