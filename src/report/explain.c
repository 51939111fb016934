/* The candidates that tcemu_explain found. */
#include "base/sized.h"
#include "format/formats.h"
#include "report/draft.h"
#include "report/product.h"

#define HEADING "plan|out|model|instruction|evidence"

/* A relative error that rounding seldom reaches. */
static const double beyond_rounding = 0.1;

static void put_candidate(tcemu_text *json, const tcemu_candidate *candidate)
{
    tcemu_json_open(json, NULL, '{');
    tcemu_json_open(json, "instructions", '[');
    for (size_t i = 0; i < candidate->instruction_count; i++) {
        const tcemu_instruction *instruction = candidate->instructions[i];
        tcemu_json_open(json, NULL, '{');
        tcemu_json_string(json, "model", candidate->models[i]->name);
        tcemu_json_string(json, "instruction", instruction->name);
        tcemu_json_string(json, "evidence", tcemu_evidence_name(instruction->evidence));
        tcemu_json_close(json, '}');
    }
    tcemu_json_close(json, ']');
    const char *card = candidate->library_card;
    tcemu_json_string(json, "plan_text", candidate->plan_text);
    tcemu_json_plan(json, "plan", candidate->plan);
    tcemu_json_string(json, "out_format", tcemu_format_names[candidate->output]);
    tcemu_json_string(json, "library_card", card);
    tcemu_json_string(json, "library_evidence",
                      card ? tcemu_evidence_name(candidate->library_evidence) : NULL);
    tcemu_json_count(json, "compared", candidate->compared);
    tcemu_json_count(json, "mismatches", candidate->mismatches);
    tcemu_json_real(json, "relative", candidate->relative);
    if (candidate->mismatches) {
        tcemu_json_open(json, "first_mismatch", '{');
        tcemu_json_place(json, candidate->batch, candidate->row, candidate->column);
        tcemu_json_real(json, "observed", candidate->observed);
        tcemu_json_real(json, "computed", candidate->computed);
        tcemu_json_close(json, '}');
    } else {
        tcemu_json_null(json, "first_mismatch");
    }
    tcemu_json_close(json, '}');
}

static void put_candidates(tcemu_text *json, const char *key, const tcemu_explanation *explanation,
                           size_t count)
{
    tcemu_json_open(json, key, '[');
    for (size_t i = 0; i < count; i++)
        put_candidate(json, tcemu_explanation_candidate(explanation, i));
    tcemu_json_close(json, ']');
}

static bool same_instructions(const tcemu_candidate *left, const tcemu_candidate *right)
{
    bool same = left->instruction_count == right->instruction_count;
    for (size_t i = 0; same && i < left->instruction_count; i++)
        same = left->instructions[i] == right->instructions[i];
    return same;
}

/* Adds the model's first instruction, and returns how many it has. */
static size_t add_model_cells(tcemu_table *table, const tcemu_candidate *candidate, size_t first)
{
    size_t count = 1;
    while (first + count < candidate->instruction_count &&
           candidate->models[first + count] == candidate->models[first])
        count++;
    const tcemu_instruction *instruction = candidate->instructions[first];
    tcemu_cell(table, "%s", candidate->models[first]->name);
    if (count > 1)
        tcemu_cell(table, "%s +%zu", instruction->name, count - 1);
    else
        tcemu_cell(table, "%s", instruction->name);
    tcemu_cell(table, "%s", tcemu_evidence_name(instruction->evidence));
    return count;
}

static void add_blanks(tcemu_table *table, size_t count)
{
    while (count--)
        tcemu_cell(table, "%s", "");
}

/* A row for each model. The first also has the candidate's own cells. */
static void add_rows(tcemu_table *table, const tcemu_candidate *candidate,
                     const tcemu_candidate *above)
{
    size_t own_cells = candidate->mismatches ? 4 : 2;
    if (candidate->mismatches) {
        tcemu_cell(table, "%" PRIu64 " of %" PRIu64, candidate->mismatches, candidate->compared);
        tcemu_cell(table, "%.1e", candidate->relative);
    }
    tcemu_cell(table, "%s", candidate->plan_text);
    tcemu_cell(table, "%s", tcemu_format_names[candidate->output]);
    if (above && same_instructions(candidate, above)) {
        tcemu_cell(table, "as above");
        add_blanks(table, 2);
        return;
    }
    for (size_t i = 0; i < candidate->instruction_count;) {
        add_blanks(table, i ? own_cells : 0);
        i += add_model_cells(table, candidate, i);
    }
}

static void write_table(tcemu_text *text, const char *heading, const tcemu_explanation *explanation)
{
    tcemu_table table = tcemu_table_of(heading);
    const tcemu_candidate *above = NULL;
    const tcemu_candidate *each = NULL;
    for (size_t i = 0; (each = tcemu_explanation_candidate(explanation, i)); i++, above = each)
        add_rows(&table, each, above);
    tcemu_table_finish(&table, text);
}

static void write_fits(tcemu_text *text, const tcemu_explanation *explanation)
{
    const tcemu_explain_summary *summary = tcemu_explanation_summary(explanation);
    tcemu_text_add(text, "These give all %" PRIu64 " outputs exactly:\n",
                   tcemu_explanation_candidate(explanation, 0)->compared);
    write_table(text, HEADING, explanation);
    for (size_t i = 0; i < summary->fits; i++) {
        const tcemu_candidate *fit = tcemu_explanation_candidate(explanation, i);
        if (fit->library_card)
            tcemu_text_add(text, "The %s's library runs %s for this shape (%s).\n",
                           tcemu_shown(fit->library_card).text, fit->plan_text,
                           tcemu_evidence_name(fit->library_evidence));
    }
    if (summary->unchecked)
        tcemu_text_add(text,
                       "%" PRIu64 " more candidates passed the first outputs, and were not "
                       "checked. A larger limit checks them.\n",
                       summary->unchecked);
}

static void write_nearest(tcemu_text *text, const tcemu_explanation *explanation, size_t batch)
{
    const tcemu_candidate *nearest = tcemu_explanation_candidate(explanation, 0);
    tcemu_text_add(text, "None gives every output. The nearest:\n");
    write_table(text, ">differ|>relative|" HEADING, explanation);
    tcemu_text_add(text, "The nearest first differs at %s: it gives %s, not %s.\n",
                   tcemu_place_text(batch, nearest->batch, nearest->row, nearest->column).text,
                   tcemu_shortest(nearest->computed).text, tcemu_shortest(nearest->observed).text);
    if (nearest->relative > beyond_rounding && nearest->mismatches > nearest->compared / 2)
        tcemu_text_add(text, "Rounding seldom does that much. Check the operands, and any "
                             "transpose, C, bias or scale.\n");
}

static tcemu_status write_explanation(const tcemu_explanation *explanation, size_t batch,
                                      const tcemu_report **report, tcemu_error *error)
{
    const tcemu_explain_summary *summary = tcemu_explanation_summary(explanation);
    tcemu_draft draft = tcemu_draft_start();
    draft.mismatch = !summary->fits;
    tcemu_json_count(&draft.json, "tried", summary->tried);
    tcemu_json_count(&draft.json, "unchecked", summary->unchecked);
    put_candidates(&draft.json, "fits", explanation, summary->fits);
    put_candidates(&draft.json, "nearest", explanation, summary->fits ? 0 : summary->candidates);
    tcemu_json_count(&draft.json, "batch", batch);

    tcemu_text_add(&draft.text, "Tried %" PRIu64 " candidates. ", summary->tried);
    if (summary->fits)
        write_fits(&draft.text, explanation);
    else
        write_nearest(&draft.text, explanation, batch);
    return tcemu_draft_finish(&draft, report, error);
}

static tcemu_status narrow_search(const tcemu_request *request, const tcemu_explain_options *given,
                                  tcemu_explain_options *options, tcemu_error *error)
{
    *options = (tcemu_explain_options){0};
    if (given)
        TCEMU_TRY(tcemu_read_sized(options, sizeof *options, given,
                                   TCEMU_SIZE_THROUGH(tcemu_explain_options, limit),
                                   "tcemu_explain_options", error));
    options->size = sizeof *options;
    if (!request)
        return TCEMU_OK;
    tcemu_format inputs[2];
    TCEMU_TRY(tcemu_request_check(NULL, request, inputs, error));
    options->a = inputs[0];
    options->b = inputs[1];
    options->accumulator = request->acc_format;
    options->output = request->out_format;
    return TCEMU_OK;
}

tcemu_status tcemu_report_explain(const tcemu_matmul_args *operands, const tcemu_request *request,
                                  const tcemu_tensor *observed,
                                  const tcemu_explain_options *options,
                                  const tcemu_context *context, const tcemu_report **report,
                                  tcemu_error *error)
{
    TCEMU_TRY(tcemu_report_check(operands, "operands", report, error));
    TCEMU_TRY(tcemu_report_check(observed, "observed", report, error));
    tcemu_explain_options search;
    TCEMU_TRY(narrow_search(request, options, &search, error));
    tcemu_flat_product product;
    tcemu_matrix result;
    tcemu_explanation *explanation = NULL;
    tcemu_status status =
        tcemu_flat_product_make(NULL, request, operands, context, &product, error);
    if (status == TCEMU_OK)
        status = tcemu_observed_matrix(&product, observed, &result, error);
    if (status == TCEMU_OK)
        status = tcemu_explain(&product.args, &result, &search, &explanation, error);
    if (status == TCEMU_OK)
        status = write_explanation(explanation, product.args.batch, report, error);
    tcemu_explanation_free(explanation);
    tcemu_choice_free(product.choice);
    return status;
}
