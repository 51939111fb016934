#include "analysis/explain/findings.h"

#include "base/text.h"

#include <stdlib.h>

tcemu_status tcemu_keep_finding(tcemu_explanation *result, const tcemu_compared_guess *found,
                                tcemu_error *error)
{
    size_t count = result->summary.candidates;
    tcemu_compared_guess *findings = realloc(result->findings, (count + 1) * sizeof *findings);
    if (!findings)
        return TCEMU_OUT_OF_MEMORY(error);
    findings[count] = *found;
    result->findings = findings;
    result->summary.candidates++;
    return TCEMU_OK;
}

/* A sample with no mismatch says less than a full count, and so does not outrank one. */
static double share_missed(const tcemu_candidate *candidate)
{
    return ((double)candidate->mismatches + 0.5) / (double)candidate->compared;
}

static int compare_nearness(const tcemu_candidate *x, const tcemu_candidate *y)
{
    if (share_missed(x) != share_missed(y))
        return share_missed(x) < share_missed(y) ? -1 : 1;
    return (x->relative > y->relative) - (x->relative < y->relative);
}

static int nearest_first(const void *left, const void *right)
{
    const tcemu_compared_guess *x = left;
    const tcemu_compared_guess *y = right;
    int order = compare_nearness(&x->candidate, &y->candidate);
    return order ? order : tcemu_simpler_guess(&x->guess, &y->guess);
}

/* Of those that come equally close, a plan that a library is known to run is the likeliest. */
static int likeliest_first(const void *left, const void *right)
{
    const tcemu_candidate *x = &((const tcemu_compared_guess *)left)->candidate;
    const tcemu_candidate *y = &((const tcemu_compared_guess *)right)->candidate;
    int order = compare_nearness(x, y);
    if (!order)
        order = (int)y->library_evidence - (int)x->library_evidence;
    return order ? order : nearest_first(left, right);
}

static void sort(tcemu_explanation *result, int (*order)(const void *, const void *))
{
    if (result->summary.candidates)
        qsort(result->findings, result->summary.candidates, sizeof(tcemu_compared_guess), order);
}

static int most_promising_first(const void *left, const void *right)
{
    const tcemu_compared_guess *x = left;
    const tcemu_compared_guess *y = right;
    if (x->candidate.mismatches == y->candidate.mismatches &&
        x->guess.checks_passed != y->guess.checks_passed)
        return x->guess.checks_passed > y->guess.checks_passed ? -1 : 1;
    return likeliest_first(left, right);
}

void tcemu_sort_by_promise(tcemu_explanation *result)
{
    sort(result, most_promising_first);
}

static size_t count_alike(const tcemu_compared_guess *findings, size_t count)
{
    size_t alike = 1;
    while (alike < count && !compare_nearness(&findings->candidate, &findings[alike].candidate) &&
           !tcemu_compare_plans(&findings->guess.plan, &findings[alike].guess.plan))
        alike++;
    return alike;
}

static bool any_has(const tcemu_compared_guess *group, size_t count, const tcemu_model *model,
                    const tcemu_instruction *instruction)
{
    for (size_t i = 0; i < count; i++) {
        if (tcemu_class_has(group[i].guess.class, model, instruction))
            return true;
    }
    return false;
}

/* Gives the first of some findings the instructions of them all, in the models' order. */
static bool join(tcemu_compared_guess *group, size_t count)
{
    tcemu_candidate *joint = &group->candidate;
    size_t total = 0;
    for (size_t i = 0; i < count; i++) {
        total += group[i].guess.class->count;
        if (group[i].candidate.library_evidence > joint->library_evidence) {
            joint->library_card = group[i].candidate.library_card;
            joint->library_evidence = group[i].candidate.library_evidence;
        }
    }
    const tcemu_instruction **instructions =
        (const tcemu_instruction **)calloc(total + 1, sizeof(void *));
    const tcemu_model **models = (const tcemu_model **)calloc(total + 1, sizeof(void *));
    joint->instructions = instructions;
    joint->models = models;
    const tcemu_model *model = NULL;
    for (size_t i = 0; instructions && models && (model = tcemu_model_at(i)); i++) {
        const tcemu_instruction *instruction = NULL;
        for (size_t j = 0; (instruction = tcemu_model_instruction(model, j)); j++) {
            if (!any_has(group, count, model, instruction))
                continue;
            instructions[joint->instruction_count] = instruction;
            models[joint->instruction_count++] = model;
        }
    }
    return instructions && models;
}

/* Writes the plan as its differences from "chain", so that each thing that it does is named. */
static char *describe(const tcemu_plan *plan)
{
    tcemu_phrase words = {"chain"};
    const tcemu_parameter *parameter = NULL;
    for (size_t i = 0; (parameter = tcemu_plan_parameter(i)); i++) {
        char own[TCEMU_VALUE_SIZE] = "";
        char usual[TCEMU_VALUE_SIZE] = "";
        tcemu_plan_get(plan, parameter->name, own, NULL);
        tcemu_plan_get(&tcemu_chain_plan, parameter->name, usual, NULL);
        if (strcmp(own, usual) != 0)
            tcemu_phrase_add(&words, ",%s=%s", parameter->name, own);
    }
    size_t size = strlen(words.text) + 1;
    char *copy = malloc(size);
    return copy ? memcpy(copy, words.text, size) : NULL;
}

static void drop_from(tcemu_explanation *result, size_t first)
{
    while (result->summary.candidates > first) {
        const tcemu_candidate *last = &result->findings[--result->summary.candidates].candidate;
        free((void *)last->instructions);
        free((void *)last->models);
        free((void *)last->plan_text);
    }
}

tcemu_status tcemu_finish_findings(tcemu_explanation *result, size_t most, tcemu_error *error)
{
    tcemu_explain_summary *summary = &result->summary;
    sort(result, nearest_first);
    size_t kept = 0;
    bool made = true;
    for (size_t i = 0, alike = 0; made && i < summary->candidates; i += alike) {
        tcemu_compared_guess *group = &result->findings[i];
        alike = count_alike(group, summary->candidates - i);
        group->candidate.plan_text = describe(&group->guess.plan);
        made = join(group, alike) && group->candidate.plan_text;
        result->findings[kept++] = *group;
    }
    summary->candidates = kept;
    sort(result, likeliest_first);
    drop_from(result, most);
    summary->fits = summary->fits ? summary->candidates : 0;
    for (size_t i = 0; i < summary->candidates; i++)
        result->findings[i].candidate.plan = &result->findings[i].guess.plan;
    return made ? TCEMU_OK : TCEMU_OUT_OF_MEMORY(error);
}

void tcemu_explanation_free(tcemu_explanation *explanation)
{
    if (!explanation)
        return;
    drop_from(explanation, 0);
    free(explanation->findings);
    free(explanation);
}

const tcemu_explain_summary *tcemu_explanation_summary(const tcemu_explanation *explanation)
{
    return &explanation->summary;
}

const tcemu_candidate *tcemu_explanation_candidate(const tcemu_explanation *explanation,
                                                   size_t index)
{
    return index < explanation->summary.candidates ? &explanation->findings[index].candidate : NULL;
}
