/* Corrects the findings from a unit that was recovered, with answers of the box as proof. */
#include "analysis/fit/separate.h"
#include "analysis/probe/prober.h"

#include <stdio.h>
#include <stdlib.h>

/* An answer that a rival of the guess gets wrong: a new one, which is short, or else an old one. */
static tcemu_status refute(tcemu_prober *probe, const tcemu_unit *rival, tcemu_answer *answer)
{
    tcemu_probed_box *box = &probe->exam.box;
    tcemu_case *item = NULL;
    *answer = (tcemu_answer){0};
    TCEMU_TRY(tcemu_separate(&probe->space.signature, &probe->exam.guess, rival, &probe->random,
                             &item, box->error));
    if (item)
        *answer = tcemu_ask_case(box, item);
    else if (!tcemu_cases_admit(&box->cases, rival))
        answer->item = box->cases.items[0];
    return box->status;
}

/* A directed test can miss what the recovered unit has, as when only scales reach the floor. The
 * finding then takes the unit's value, and its proof is the box's answer to inputs that tell that
 * value from its neighbours. */
static tcemu_status complete_finding(tcemu_prober *probe, tcemu_feature feature, const char *name)
{
    tcemu_examination *exam = &probe->exam;
    const tcemu_axis *axis = probe->space.axes;
    while (strcmp(axis->name, name) != 0)
        axis++;
    char value[TCEMU_VALUE_SIZE];
    TCEMU_TRY(tcemu_unit_get(&exam->guess, name, value, exam->box.error));
    /* The finding counts stored products, and the unit positions along k. */
    if (feature == TCEMU_FOUND_BLOCK_SIZE && exam->box.signature.sparse_group)
        (void)snprintf(value, sizeof value, "%d", exam->guess.block_size / 2);
    const char *found = exam->notes[feature].value;
    int own = tcemu_axis_index(axis, &exam->guess);
    bool numeric = axis->graded || axis->counts;
    bool unlimited = numeric && value[0] > '9';
    /* The test blamed this parameter for what another one does. */
    if (unlimited && found[0] && found[0] <= '9')
        exam->notes[feature] = (tcemu_note){0};
    bool fills_k = axis->counts && found[0] == '>' && strcmp(found + 2, value) == 0;
    if (strcmp(found, value) == 0 || unlimited || fills_k)
        return TCEMU_OK;
    tcemu_answer answers[TCEMU_MOST_WITNESSES];
    int count = 0;
    for (int index = 0; index < axis->count; index++) {
        tcemu_unit rival;
        if ((numeric && abs(index - own) != 1) ||
            !tcemu_space_move(&probe->space, &exam->guess, axis, index, &rival))
            continue;
        tcemu_answer answer;
        TCEMU_TRY(refute(probe, &rival, &answer));
        if (!answer.item)
            return TCEMU_OK;
        if (count < TCEMU_MOST_WITNESSES)
            answers[count++] = answer;
    }
    if (count)
        tcemu_conclude(exam, feature, "%s", value);
    for (int i = 0; i < count; i++)
        tcemu_cite(exam, feature, answers[i]);
    return exam->box.status;
}

tcemu_status tcemu_complete_findings(tcemu_prober *probe)
{
    static const struct {
        tcemu_feature feature;
        const char *parameter;
    } parameters[] = {{TCEMU_FOUND_BLOCK_SIZE, "block_size"},
                      {TCEMU_FOUND_FRACTION_BITS, "fraction_bits"},
                      {TCEMU_FOUND_TERM_ROUNDING, "term_rounding"},
                      {TCEMU_FOUND_EXPONENT_FLOOR, "exponent_floor"},
                      {TCEMU_FOUND_CARRY_BITS, "carry_bits"},
                      {TCEMU_FOUND_ROUNDING, "rounding"}};
    tcemu_examination *exam = &probe->exam;
    /* In any other summation, only the last rounding means just what its finding does. */
    for (size_t i = 0; i < TCEMU_COUNT(parameters); i++) {
        if (exam->guess.summation == TCEMU_SUM_FUSED ||
            parameters[i].feature == TCEMU_FOUND_ROUNDING)
            TCEMU_TRY(complete_finding(probe, parameters[i].feature, parameters[i].parameter));
    }
    return TCEMU_OK;
}
