/* tcemu_fit. It finds one unit that fits, the first candidate, and then the values that each
 * parameter could have instead, which are "open". Other units that fit become further candidates,
 * each with an input that a card could answer to tell it from the rest. Open values are found by
 * changing one parameter at a time: in the first candidate, in its neighbours that fit, and in any
 * model's datapath that fits. */
#include "analysis/fit/rivals.h"
#include "analysis/fit/search.h"
#include "analysis/fit/separate.h"
#include "base/text.h"

#include <stdlib.h>

enum {
    MOST_CANDIDATES = 64
};

/* The public report comes first, so that its address is this one's. */
typedef struct owned_report {
    tcemu_fit_report report;
    tcemu_unit units[MOST_CANDIDATES];
    const tcemu_unit *candidates[MOST_CANDIDATES + 1];
    size_t candidate_count;
    tcemu_open_parameter parameters[TCEMU_MAX_AXES];
    tcemu_phrase texts[TCEMU_MAX_AXES];
    const tcemu_open_parameter *open[TCEMU_MAX_AXES + 1];
    size_t open_count;
} owned_report;

typedef struct open_values {
    bool *fits;     /* For each value on an axis, whether some unit with it fits. */
    bool separable; /* Whether an input was found on which two such units disagree. */
} open_values;

typedef struct fitting {
    tcemu_space space;
    tcemu_cases cases;
    tcemu_cases inputs;       /* Each tells a later candidate from the first. */
    tcemu_cases tie_breakers; /* Each tells two later ones apart. */
    open_values open_values[TCEMU_MAX_AXES];
    bool is_base[MOST_CANDIDATES]; /* Whether to explore around a candidate. */
    uint64_t random;
    owned_report *owned;
    tcemu_error *error;
} fitting;

static void add_candidate(owned_report *owned, const tcemu_unit *unit)
{
    size_t index = owned->candidate_count++;
    owned->units[index] = *unit;
    owned->candidates[index] = &owned->units[index];
}

/* An input as long as the instruction, on which two units disagree. NULL if none is found. */
static tcemu_status separate(fitting *fit, const tcemu_unit *first, const tcemu_unit *second,
                             tcemu_case **input)
{
    tcemu_signature full = fit->space.signature;
    full.min_k = full.k;
    return tcemu_separate(&full, first, second, &fit->random, input, fit->error);
}

static bool agree_on(const tcemu_cases *inputs, const tcemu_unit *first, const tcemu_unit *second)
{
    for (size_t i = 0; i < inputs->count; i++) {
        if (tcemu_case_run(first, inputs->items[i]) != tcemu_case_run(second, inputs->items[i]))
            return false;
    }
    return true;
}

/* Makes a candidate of a unit that fits, if inputs can tell it from each of the others. */
static tcemu_status consider(fitting *fit, const tcemu_unit *rival, bool is_base)
{
    owned_report *owned = fit->owned;
    const tcemu_unit *best = &owned->units[0];
    tcemu_case *input = NULL;
    if (owned->candidate_count < MOST_CANDIDATES)
        TCEMU_TRY(separate(fit, best, rival, &input));
    if (!input)
        return TCEMU_OK;
    TCEMU_TRY(tcemu_cases_add(&fit->inputs, input, fit->error));
    for (size_t i = 1; i < owned->candidate_count; i++) {
        const tcemu_unit *other = &owned->units[i];
        if (!agree_on(&fit->inputs, other, rival) || !agree_on(&fit->tie_breakers, other, rival))
            continue;
        TCEMU_TRY(separate(fit, other, rival, &input));
        if (!input) {
            free(fit->inputs.items[--fit->inputs.count]);
            return TCEMU_OK;
        }
        input->d = tcemu_case_run(best, input);
        TCEMU_TRY(tcemu_cases_add(&fit->tie_breakers, input, fit->error));
    }
    fit->is_base[owned->candidate_count] = is_base;
    add_candidate(owned, rival);
    return TCEMU_OK;
}

/* Considers `base` with one value changed, if that still fits and some input shows the change. */
static tcemu_status consider_value(fitting *fit, const tcemu_unit *base, int which, int index)
{
    const tcemu_axis *axis = &fit->space.axes[which];
    tcemu_unit rival;
    tcemu_case *input = NULL;
    if (!tcemu_space_move(&fit->space, base, axis, index, &rival) ||
        !tcemu_cases_admit(&fit->cases, &rival))
        return TCEMU_OK;
    TCEMU_TRY(separate(fit, base, &rival, &input));
    if (!input)
        return TCEMU_OK;
    free(input);
    fit->open_values[which].separable = true;
    bool near = !axis->graded || abs(rival.fraction_bits - base->fraction_bits) == 1;
    return consider(fit, &rival, near && base == &fit->owned->units[0]);
}

/* Whether `base` can take a value that is not yet open, and that would change the first candidate.
 * A range grows only at its ends. */
static bool opens_more(fitting *fit, const tcemu_unit *base, int which)
{
    const tcemu_axis *axis = &fit->space.axes[which];
    const bool *fits = fit->open_values[which].fits;
    for (int index = 0; index < axis->count; index++) {
        bool at_end =
            (index > 0 && fits[index - 1]) || (index + 1 < axis->count && fits[index + 1]);
        tcemu_unit rival;
        if (!fits[index] && (at_end || !axis->graded) &&
            tcemu_space_move(&fit->space, &fit->owned->units[0], axis, index, &rival) &&
            tcemu_space_move(&fit->space, base, axis, index, &rival) &&
            tcemu_cases_admit(&fit->cases, &rival))
            return true;
    }
    return false;
}

/* Marks the values that `base` can take on one axis. Candidates come from the ends of each run, and
 * from the values beside the base's own, which are the hardest to rule out. */
static tcemu_status explore_axis(fitting *fit, const tcemu_unit *base, int which)
{
    const tcemu_axis *axis = &fit->space.axes[which];
    bool *fits = fit->open_values[which].fits;
    int own = tcemu_axis_index(axis, base);
    if (!fits[own] && base != &fit->owned->units[0])
        fit->open_values[which].separable = true;
    fits[own] = true;
    if (!opens_more(fit, base, which))
        return TCEMU_OK;
    int first = 0;
    int last = -1;
    while (tcemu_next_open_run(&fit->space, &fit->cases, base, axis, &first, &last)) {
        for (int index = first; index <= last; index++) {
            if (!fits[index] && (index == first || index == last || abs(index - own) == 1))
                TCEMU_TRY(consider_value(fit, base, which, index));
            fits[index] = true;
        }
    }
    return TCEMU_OK;
}

/* Some parameters can change only together. So the first candidate's neighbours are explored as it
 * is, and so are the models' datapaths that fit. In another summation or accumulator, a parameter
 * does not mean what it does in the first. */
static tcemu_status explore(fitting *fit)
{
    owned_report *owned = fit->owned;
    const tcemu_unit *best = &owned->units[0];
    tcemu_unit known[TCEMU_MOST_DATAPATHS];
    size_t known_count = tcemu_known_datapaths(&fit->space, known);
    for (size_t i = 0; i < owned->candidate_count; i++) {
        const tcemu_unit *base = &owned->units[i];
        if ((i && !fit->is_base[i]) || base->summation != best->summation ||
            base->accumulator != best->accumulator)
            continue;
        for (int which = 0; which < fit->space.axis_count; which++)
            TCEMU_TRY(explore_axis(fit, base, which));
        for (size_t j = 0; i == 0 && j < known_count; j++) {
            if (known[j].summation == best->summation && tcemu_cases_admit(&fit->cases, &known[j]))
                TCEMU_TRY(consider(fit, &known[j], true));
        }
    }
    return TCEMU_OK;
}

static void append_value(tcemu_phrase *list, const char *before, const tcemu_axis *axis, int index)
{
    tcemu_unit unit = {0};
    char value[TCEMU_VALUE_SIZE] = "";
    *tcemu_axis_field(axis, &unit) = axis->values[index];
    (void)tcemu_unit_get(&unit, axis->name, value, NULL);
    tcemu_phrase_add(list, "%s%s", list->text[0] ? before : "", value);
}

static void report_axis(owned_report *owned, const tcemu_axis *axis, const open_values *open)
{
    tcemu_phrase *list = &owned->texts[owned->open_count];
    list->text[0] = '\0';
    int values = 0;
    for (int first = 0, last = 0; first < axis->count; first = ++last) {
        if (!open->fits[first])
            continue;
        while (last + 1 < axis->count && open->fits[last + 1] && tcemu_axis_runs_on(axis, last))
            last++;
        values += last - first + 1;
        append_value(list, ", ", axis, first);
        if (last > first)
            append_value(list, " to ", axis, last);
    }
    if (values < 2)
        return;
    tcemu_open_parameter *parameter = &owned->parameters[owned->open_count];
    *parameter = (tcemu_open_parameter){axis->name, list->text, open->separable};
    owned->open[owned->open_count++] = parameter;
}

static tcemu_status report_open_values(fitting *fit)
{
    for (int i = 0; i < fit->space.axis_count; i++) {
        fit->open_values[i].fits = calloc((size_t)fit->space.axes[i].count, sizeof(bool));
        if (!fit->open_values[i].fits)
            return TCEMU_OUT_OF_MEMORY(fit->error);
    }
    TCEMU_TRY(explore(fit));
    for (int i = 0; i < fit->space.axis_count; i++)
        report_axis(fit->owned, &fit->space.axes[i], &fit->open_values[i]);
    while (fit->tie_breakers.count) {
        tcemu_case *input = fit->tie_breakers.items[--fit->tie_breakers.count];
        TCEMU_TRY(tcemu_cases_add(&fit->inputs, input, fit->error));
    }
    return tcemu_cases_gather(&fit->space.signature, fit->inputs.items, fit->inputs.count,
                              &fit->owned->report.inputs, fit->error);
}

static tcemu_status fit_cases(fitting *fit)
{
    owned_report *owned = fit->owned;
    tcemu_unit *best = &owned->units[0];
    *best = fit->space.plain;
    owned->report = (tcemu_fit_report){.results = fit->cases.count,
                                       .closest = best,
                                       .candidates = owned->candidates,
                                       .open = owned->open};
    if (!tcemu_search(&fit->space, &fit->cases, best, &(size_t){0})) {
        owned->report.mismatches = tcemu_cases_mismatches(&fit->cases, best);
        return TCEMU_OK;
    }
    /* Where the data leaves a choice, what some card is known to do is the likelier start. */
    tcemu_prefer_known(&fit->space, &fit->cases, best);
    tcemu_simplify(&fit->space, &fit->cases, best);
    add_candidate(owned, best);
    return report_open_values(fit);
}

static tcemu_status fit_tiles(fitting *fit, const tcemu_signature *theirs, const tcemu_tiles *tiles,
                              size_t count, tcemu_error *error)
{
    tcemu_signature signature;
    TCEMU_TRY(tcemu_signature_read(theirs, &signature, error));
    TCEMU_TRY(tcemu_space_create(&signature, &fit->space, error));
    for (size_t i = 0; tiles && i < count; i++)
        TCEMU_TRY(tcemu_cases_add_tiles(&fit->cases, &signature, &tiles[i], error));
    if (!fit->cases.count)
        return TCEMU_FAIL(error, TCEMU_INVALID, "there are no results to fit");
    return fit_cases(fit);
}

tcemu_status tcemu_fit(const tcemu_signature *signature, const tcemu_tiles *tiles, size_t count,
                       const tcemu_fit_report **report, tcemu_error *error)
{
    if (!report)
        return TCEMU_FAIL(error, TCEMU_INVALID, "report is NULL");
    *report = NULL;
    fitting fit = {.owned = calloc(1, sizeof(owned_report)), .error = error};
    if (!fit.owned)
        return TCEMU_OUT_OF_MEMORY(error);
    tcemu_status status = fit_tiles(&fit, signature, tiles, count, error);
    for (int i = 0; i < fit.space.axis_count; i++)
        free(fit.open_values[i].fits);
    tcemu_space_free(&fit.space);
    tcemu_cases_free(&fit.tie_breakers);
    tcemu_cases_free(&fit.cases);
    tcemu_cases_free(&fit.inputs);
    if (status == TCEMU_OK)
        *report = &fit.owned->report;
    else
        tcemu_fit_report_free(&fit.owned->report);
    return status;
}

void tcemu_fit_report_free(const tcemu_fit_report *report)
{
    if (report)
        free(report->inputs.d);
    free((void *)report);
}
