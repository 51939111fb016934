/* What the directed tests share. */
#include "analysis/probe/directed_tests.h"

#include <stdarg.h>
#include <stdio.h>

void tcemu_conclude(tcemu_examination *exam, tcemu_feature feature, const char *format, ...)
{
    tcemu_note *note = &exam->notes[feature];
    note->witness_count = 0;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(note->value, sizeof note->value, format, arguments);
    va_end(arguments);
}

void tcemu_cite(tcemu_examination *exam, tcemu_feature feature, tcemu_answer answer)
{
    tcemu_note *note = &exam->notes[feature];
    if (answer.item && note->witness_count < TCEMU_MOST_WITNESSES)
        note->witnesses[note->witness_count++] = answer.item;
}

void tcemu_decide(tcemu_examination *exam, tcemu_feature feature, bool yes, tcemu_answer answer)
{
    if (!answer.item)
        return;
    tcemu_conclude(exam, feature, "%s", yes ? "yes" : "no");
    tcemu_cite(exam, feature, answer);
}

int tcemu_find_rounding(tcemu_examination *exam, tcemu_feature feature,
                        tcemu_rounding_question question)
{
    enum {
        QUESTIONS = 8,
        TIE = 1,
        ABOVE_TIE = 2,
        NEGATIVE = 4
    };
    static const int quarters[] = {1, 2, 3, 6};
    /* What each rounding makes of those quarters, for a positive and then for a negative value. */
    static const double patterns[][QUESTIONS] = {
        [TCEMU_NEAREST_EVEN] = {0, 0, 1, 2, 0, 0, 1, 2},
        [TCEMU_NEAREST_AWAY] = {0, 1, 1, 2, 0, 1, 1, 2},
        [TCEMU_TOWARD_ZERO] = {0, 0, 0, 1, 0, 0, 0, 1},
        [TCEMU_UP] = {1, 1, 1, 2, 0, 0, 0, 1},
        [TCEMU_DOWN] = {0, 0, 0, 1, 1, 1, 1, 2},
        [TCEMU_STICKY] = {1, 1, 1, 1, 1, 1, 1, 1},
    };
    tcemu_answer answers[QUESTIONS];
    for (int i = 0; i < QUESTIONS; i++)
        answers[i] = question(exam, i < NEGATIVE ? 1 : -1, quarters[i % NEGATIVE]);
    for (int mode = 0; mode < (int)TCEMU_COUNT(patterns); mode++) {
        bool matches = true;
        for (int i = 0; i < QUESTIONS; i++)
            matches = matches && answers[i].d == patterns[mode][i];
        if (!matches)
            continue;
        tcemu_conclude(exam, feature, "%s",
                       mode == TCEMU_STICKY ? "sticky" : tcemu_rounding_names[mode]);
        tcemu_cite(exam, feature, answers[ABOVE_TIE]);
        tcemu_cite(exam, feature, answers[NEGATIVE + ABOVE_TIE]);
        if (patterns[mode][ABOVE_TIE] + patterns[mode][NEGATIVE + ABOVE_TIE] == 2)
            tcemu_cite(exam, feature, answers[mode == TCEMU_STICKY ? 0 : TIE]);
        return mode;
    }
    return TCEMU_UNKNOWN;
}

tcemu_answer tcemu_ask_cancelling(tcemu_examination *exam, double x, int slot, double small)
{
    tcemu_query query;
    tcemu_query_start(&query, small);
    tcemu_query_product(&query, exam->slots[0], x, x);
    tcemu_query_product(&query, exam->slots[1], -x, x);
    tcemu_query_term(&query, slot, small);
    tcemu_answer answer = tcemu_ask(&exam->box, &query);
    if (answer.d != small)
        answer.d -= exam->residue;
    return answer;
}
