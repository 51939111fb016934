#include "analysis/fit/rivals.h"

/* Whether the unit still reproduces the cases with this value on the axis. */
static bool admits(const tcemu_space *space, tcemu_cases *cases, const tcemu_unit *unit,
                   const tcemu_axis *axis, int index)
{
    tcemu_unit moved;
    if (tcemu_space_move(space, unit, axis, index, &moved))
        return tcemu_cases_admit(cases, &moved);
    return index == tcemu_axis_index(axis, unit);
}

/* How far a graded parameter can go from the unit's value toward index `goal`. */
static int furthest(const tcemu_space *space, tcemu_cases *cases, const tcemu_unit *unit,
                    const tcemu_axis *axis, int goal)
{
    int good = tcemu_axis_index(axis, unit);
    if (admits(space, cases, unit, axis, goal))
        return goal;
    /* The neighbour first: the cases fix most parameters, which one trial then shows. */
    int next = good + (goal > good ? 1 : -1);
    for (int bad = goal; next != good && next != bad; next = good + (bad - good) / 2) {
        if (admits(space, cases, unit, axis, next))
            good = next;
        else
            bad = next;
    }
    return good;
}

static int nearest_to_default(const tcemu_space *space, tcemu_cases *cases, const tcemu_unit *unit,
                              const tcemu_axis *axis)
{
    /* A chain of fused multiply-adds rounds after every product, whatever its block size. */
    bool chain =
        unit->summation == TCEMU_SUM_FMA && axis->offset == offsetof(tcemu_unit, block_size);
    int goal = chain ? 0 : tcemu_axis_index(axis, &space->plain);
    int present = tcemu_axis_index(axis, unit);
    if (axis->graded)
        return furthest(space, cases, unit, axis, goal);
    /* Named choices have no order but that of their list, which begins with the most usual. */
    if (!axis->counts && !admits(space, cases, unit, axis, goal))
        goal = 0;
    while (goal != present && !admits(space, cases, unit, axis, goal))
        goal += present > goal ? 1 : -1;
    return goal;
}

bool tcemu_prefer_known(const tcemu_space *space, tcemu_cases *cases, tcemu_unit *unit)
{
    tcemu_unit known[TCEMU_MOST_DATAPATHS];
    size_t count = tcemu_known_datapaths(space, known);
    for (size_t i = 0; i < count; i++) {
        if (known[i].summation == unit->summation && tcemu_cases_admit(cases, &known[i])) {
            *unit = known[i];
            return true;
        }
    }
    return false;
}

void tcemu_simplify(const tcemu_space *space, tcemu_cases *cases, tcemu_unit *unit)
{
    /* A staged unit has many parameters that few inputs show, and their defaults are no card's. */
    if (unit->summation == TCEMU_SUM_STAGED && tcemu_prefer_known(space, cases, unit))
        return;
    for (bool moved = true; moved;) {
        moved = false;
        for (int i = 0; i < space->axis_count; i++) {
            const tcemu_axis *axis = &space->axes[i];
            int index = nearest_to_default(space, cases, unit, axis);
            tcemu_unit simpler;
            if (index != tcemu_axis_index(axis, unit) &&
                tcemu_space_move(space, unit, axis, index, &simpler)) {
                *unit = simpler;
                moved = true;
            }
        }
    }
}

bool tcemu_next_open_run(const tcemu_space *space, tcemu_cases *cases, const tcemu_unit *unit,
                         const tcemu_axis *axis, int *first, int *last)
{
    if (axis->graded) {
        if (*last >= 0)
            return false;
        *first = furthest(space, cases, unit, axis, 0);
        *last = furthest(space, cases, unit, axis, axis->count - 1);
        return true;
    }
    *first = *last + 1;
    while (*first < axis->count && !admits(space, cases, unit, axis, *first))
        ++*first;
    *last = *first;
    while (*last + 1 < axis->count && tcemu_axis_runs_on(axis, *last) &&
           admits(space, cases, unit, axis, *last + 1))
        ++*last;
    return *first < axis->count;
}
