/* tcemu_probe. The directed tests make a first guess at the unit, recover.c corrects it until the
 * box agrees, and prove.c brings the findings into line with it. */
#include "analysis/probe/prober.h"
#include "analysis/probe/report.h"

enum {
    MODEST_BLOCK = 16,
    MOST_RECOVERIES = 4,
    /* The longest dot product that a box made of a unit takes. */
    UNIT_REACH = 2 * TCEMU_MAX_BLOCK_SIZE
};

static void run_directed_tests(tcemu_examination *exam)
{
    static void (*const tests[])(tcemu_examination *) = {
        tcemu_test_subnormals,    tcemu_test_block,         tcemu_test_window,
        tcemu_test_inner_block,   tcemu_test_term_rounding, tcemu_test_products,
        tcemu_test_carries,       tcemu_test_result,        tcemu_test_order,
        tcemu_test_normalization, tcemu_test_monotonicity,  tcemu_test_floor};
    for (size_t i = 0; i < TCEMU_COUNT(tests); i++)
        tests[i](exam);
    /* If no end of the block was found, these formats most likely hide it. Long cases are slow, so
     * the search starts from a short block. */
    if (exam->block == TCEMU_MAX_BLOCK_SIZE && exam->notes[TCEMU_FOUND_BLOCK_SIZE].value[0] == '>')
        exam->span = exam->guess.block_size = MODEST_BLOCK;
    /* The tests count stored products, and a unit counts positions along k. */
    if (exam->box.signature.sparse_group) {
        exam->span *= 2;
        exam->guess.block_size =
            tcemu_max(2 * exam->guess.block_size,
                      (int)exam->box.signature.sparse_group / exam->guess.blocks_per_step);
        exam->guess.interleave *= 2;
    }
}

/* An answer that was asked for as a proof may refute the unit instead, which is then sought anew.
 */
static tcemu_status recover_and_prove(tcemu_prober *probe)
{
    tcemu_examination *exam = &probe->exam;
    tcemu_note directed[TCEMU_FEATURES];
    memcpy(directed, exam->notes, sizeof directed);
    for (int attempt = 0; attempt < MOST_RECOVERIES; attempt++) {
        TCEMU_TRY(tcemu_recover_unit(probe));
        if (!tcemu_cases_admit(&exam->box.cases, &exam->guess))
            break;
        TCEMU_TRY(tcemu_complete_findings(probe));
        if (tcemu_cases_admit(&exam->box.cases, &exam->guess))
            break;
        memcpy(exam->notes, directed, sizeof directed);
    }
    return TCEMU_OK;
}

static tcemu_status run_probe(tcemu_prober *probe, const tcemu_signature *signature,
                              const tcemu_probe_report **report)
{
    tcemu_examination *exam = &probe->exam;
    tcemu_probed_box *box = &exam->box;
    TCEMU_TRY(tcemu_signature_read(signature, &box->signature, box->error));
    TCEMU_TRY(tcemu_space_create(&box->signature, &probe->space, box->error));
    exam->guess = probe->space.plain;
    run_directed_tests(exam);
    TCEMU_TRY(box->status);
    probe->space.most_block =
        tcemu_min(probe->space.most_block, tcemu_max(2 * exam->span, MODEST_BLOCK));
    TCEMU_TRY(recover_and_prove(probe));
    tcemu_conclude_extra_bits(exam);
    size_t mismatches = tcemu_cases_mismatches(&box->cases, &exam->guess);
    return tcemu_probe_report_create(exam, box->cases.count, mismatches, report, box->error);
}

tcemu_status tcemu_probe(const tcemu_signature *signature, tcemu_black_box box, void *context,
                         const tcemu_probe_report **report, tcemu_error *error)
{
    if (!box || !report)
        return TCEMU_FAIL(error, TCEMU_INVALID, "the black box or the report is NULL");
    *report = NULL;
    /* The box may write a message though it succeeds, and the caller's is for failures only. */
    tcemu_error message;
    tcemu_prober probe = {.exam.box = {.compute = box, .context = context, .error = &message}};
    tcemu_status status = run_probe(&probe, signature, report);
    if (status != TCEMU_OK)
        tcemu_error_set(error, "%s", message.message);
    tcemu_space_free(&probe.space);
    tcemu_cases_free(&probe.exam.box.cases);
    return status;
}

static tcemu_status run_unit(void *context, const tcemu_tiles *dots, tcemu_error *error)
{
    (void)error;
    tcemu_tiles_run(context, dots);
    return TCEMU_OK;
}

tcemu_status tcemu_probe_unit(const tcemu_unit *unit, const tcemu_probe_report **report,
                              tcemu_error *error)
{
    TCEMU_TRY(tcemu_unit_check(unit, error));
    tcemu_signature signature = tcemu_signature_of(unit, 1, UNIT_REACH);
    return tcemu_probe(&signature, run_unit, (void *)unit, report, error);
}
