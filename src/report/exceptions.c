/* The exceptional values of a product, or of a network's products. */
#include "base/sized.h"
#include "ops/gemm/shapes.h"
#include "report/draft.h"

#define HEADING "stage|kind|flow|>count|>of|first"

enum {
    SITES = TCEMU_SITE_OUTPUT + 1,
    MOST_RECORDS = SITES * (TCEMU_EXCEPTION_FLUSHED + 1) * (TCEMU_DISAPPEARED + 1)
};

static const char *module_of(const tcemu_exception_row *row)
{
    if (!row->module)
        return "(none)";
    return *row->module ? row->module : "(model)";
}

static const char *pass_of(const tcemu_exception_row *row)
{
    return row->backward ? "backward" : "forward";
}

static tcemu_phrase place_of(const tcemu_exception_row *row)
{
    const tcemu_exception_record *record = row->record;
    const char *array = record->site < TCEMU_SITE_SUM ? tcemu_site_name(record->site) : "d";
    tcemu_phrase place =
        tcemu_phrase_of("%s%s", array, tcemu_index_text(row->index, row->rank).text);
    if (record->block != TCEMU_NOWHERE)
        tcemu_phrase_add(&place, ", block %zu", record->block);
    if (record->first_k != TCEMU_NOWHERE)
        tcemu_phrase_add(&place, " (k %zu to %zu)", record->first_k, record->last_k);
    return place;
}

/* "overflow appeared in the sum, at d[1, 0]" */
static tcemu_phrase sentence_of(const tcemu_exception_row *row)
{
    const tcemu_exception_record *record = row->record;
    tcemu_phrase sentence =
        tcemu_phrase_of("%s %s in the %s", tcemu_exception_name(record->kind),
                        tcemu_flow_name(record->flow), tcemu_site_stage(record->site));
    if (row->operation)
        tcemu_phrase_add(&sentence, " of module %s (%s, %s)", module_of(row), row->operation,
                         pass_of(row));
    tcemu_phrase_add(&sentence, ", at %s", place_of(row).text);
    return tcemu_shown(sentence.text);
}

static void put_members(tcemu_text *json, const tcemu_exception_row *row)
{
    const tcemu_exception_record *record = row->record;
    tcemu_json_string(json, "site", tcemu_site_name(record->site));
    tcemu_json_string(json, "stage", tcemu_site_stage(record->site));
    tcemu_json_string(json, "kind", tcemu_exception_name(record->kind));
    tcemu_json_string(json, "flow", tcemu_flow_name(record->flow));
    tcemu_json_count(json, "count", record->count);
    tcemu_json_count(json, "total", row->total);
    tcemu_json_place(json, record->batch, record->row, record->column);
    tcemu_json_index(json, "block", record->block);
    tcemu_json_index(json, "first_k", record->first_k);
    tcemu_json_index(json, "last_k", record->last_k);
}

static void put_row(tcemu_text *json, const char *key, const tcemu_exception_row *row)
{
    tcemu_json_open(json, key, '{');
    put_members(json, row);
    tcemu_json_close(json, '}');
}

static void write_table(tcemu_text *text, const tcemu_exception_row *const *rows)
{
    bool in_network = rows[0]->operation;
    tcemu_table table = tcemu_table_of(in_network ? "module|operator|pass|" HEADING : HEADING);
    for (const tcemu_exception_row *row = NULL; (row = *rows); rows++) {
        if (in_network) {
            tcemu_cell(&table, "%s", module_of(row));
            tcemu_cell(&table, "%s", row->operation ? row->operation : "-");
            tcemu_cell(&table, "%s", pass_of(row));
        }
        tcemu_cell(&table, "%s", tcemu_site_stage(row->record->site));
        tcemu_cell(&table, "%s", tcemu_exception_name(row->record->kind));
        tcemu_cell(&table, "%s", tcemu_flow_name(row->record->flow));
        tcemu_cell(&table, "%" PRIu64, row->record->count);
        tcemu_cell(&table, "%" PRIu64, row->total);
        tcemu_cell(&table, "%s", place_of(row).text);
    }
    tcemu_table_finish(&table, text);
}

static bool is_grave(tcemu_exception kind)
{
    return kind == TCEMU_EXCEPTION_NAN || kind == TCEMU_EXCEPTION_INFINITY ||
           kind == TCEMU_EXCEPTION_OVERFLOW;
}

static tcemu_status check_row(const tcemu_exception_row *given, tcemu_error *error)
{
    tcemu_exception_row row = {0};
    TCEMU_TRY(tcemu_read_sized(&row, sizeof row, given,
                               TCEMU_SIZE_THROUGH(tcemu_exception_row, backward),
                               "tcemu_exception_row", error));
    if (!row.record || (row.rank && !row.index))
        return TCEMU_FAIL(error, TCEMU_INVALID, "a row's record or index is NULL");
    if (!tcemu_site_name(row.record->site) || !tcemu_exception_name(row.record->kind) ||
        !tcemu_flow_name(row.record->flow))
        return TCEMU_FAIL(error, TCEMU_INVALID, "a record's site, kind or flow is unknown");
    return TCEMU_OK;
}

tcemu_status tcemu_report_exception_row(const tcemu_exception_row *row, const tcemu_report **report,
                                        tcemu_error *error)
{
    TCEMU_TRY(tcemu_report_check(row, "row", report, error));
    TCEMU_TRY(check_row(row, error));
    tcemu_draft draft = tcemu_draft_start();
    put_members(&draft.json, row);
    tcemu_text_add(&draft.text, "%s\n", sentence_of(row).text);
    return tcemu_draft_finish(&draft, report, error);
}

static void write_rows(tcemu_draft *draft, const tcemu_exception_row *const *rows)
{
    const tcemu_exception_row *first = NULL;
    tcemu_json_open(&draft->json, "records", '[');
    for (size_t i = 0; rows[i]; i++) {
        put_row(&draft->json, NULL, rows[i]);
        if (!first && is_grave(rows[i]->record->kind))
            first = rows[i];
    }
    tcemu_json_close(&draft->json, ']');
    if (rows[0])
        write_table(&draft->text, rows);
    else
        tcemu_text_add(&draft->text, "No exceptions.\n");
    if (first) {
        put_row(&draft->json, "first", first);
        tcemu_text_add(&draft->text, "\nFirst: %s.\n", sentence_of(first).text);
    } else {
        tcemu_json_null(&draft->json, "first");
    }
}

tcemu_status tcemu_report_exception_rows(const tcemu_exception_row *const *rows,
                                         const tcemu_report **report, tcemu_error *error)
{
    TCEMU_TRY(tcemu_report_check((const void *)rows, "rows", report, error));
    for (size_t i = 0; rows[i]; i++)
        TCEMU_TRY(check_row(rows[i], error));
    tcemu_draft draft = tcemu_draft_start();
    write_rows(&draft, rows);
    return tcemu_draft_finish(&draft, report, error);
}

/* `repeats` tells for each site how often the tracker has seen each of its values. */
static void write_found(tcemu_draft *draft, const tcemu_exceptions *found, size_t batch,
                        const size_t repeats[SITES])
{
    struct {
        tcemu_exception_record record;
        size_t place[3];
        tcemu_exception_row row;
    } kept[MOST_RECORDS];
    const tcemu_exception_row *rows[MOST_RECORDS + 1] = {0};
    size_t rank = batch > 1 ? 3 : 2;
    const tcemu_exception_record *each = NULL;
    for (size_t i = 0; i < MOST_RECORDS && (each = tcemu_exceptions_at(found, i)); i++) {
        kept[i].record = *each;
        kept[i].record.count /= repeats[each->site];
        kept[i].place[0] = each->batch;
        kept[i].place[1] = each->row;
        kept[i].place[2] = each->column;
        kept[i].row = (tcemu_exception_row){.record = &kept[i].record,
                                            .total = tcemu_exceptions_total(found, each->site) /
                                                     repeats[each->site],
                                            .rank = rank,
                                            .index = kept[i].place + 3 - rank};
        rows[i] = &kept[i].row;
    }
    write_rows(draft, rows);
    tcemu_json_open(&draft->json, "totals", '{');
    for (int site = 0; site < SITES; site++)
        tcemu_json_count(&draft->json, tcemu_site_name(site),
                         tcemu_exceptions_total(found, site) / repeats[site]);
    tcemu_json_close(&draft->json, '}');
}

/* The elements of a site's operand that are no repeats of others, or 1 if it has none. */
static size_t count_stored(tcemu_choice *choice, int site)
{
    size_t count = 1;
    if (site >= TCEMU_SITE_SUM)
        return count;
    const tcemu_tensor *operand = tcemu_matmul_tensor(&choice->args, site);
    for (int axis = 0; axis < operand->rank; axis++)
        count *= operand->strides[axis] && operand->shape[axis] ? operand->shape[axis] : 1;
    return count;
}

tcemu_status tcemu_report_exceptions(tcemu_choice *choice, void *d, const tcemu_fault *faults,
                                     size_t fault_count, const tcemu_context *context,
                                     const tcemu_report **report, tcemu_error *error)
{
    TCEMU_TRY(tcemu_report_check(choice, "choice", report, error));
    /* Flattening may write a broadcast operand out, whose elements must still count once. */
    size_t repeats[SITES];
    tcemu_gemm_args args = {.size = sizeof args};
    for (int site = 0; site < SITES; site++)
        repeats[site] = count_stored(choice, site);
    TCEMU_TRY(tcemu_choice_flatten(choice, d, context, &args, error));
    for (int site = 0; site < SITES; site++)
        repeats[site] = count_stored(choice, site) / repeats[site];

    tcemu_exceptions *found = NULL;
    TCEMU_TRY(tcemu_exceptions_create(choice->unit, &args, faults, fault_count, &found, error));
    tcemu_draft draft = tcemu_draft_start();
    write_found(&draft, found, args.batch, repeats);
    tcemu_exceptions_free(found);
    return tcemu_draft_finish(&draft, report, error);
}
