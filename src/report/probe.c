/* What probes found: one with its proofs, several side by side, a line each, or FTTN's table. */
#include "base/sized.h"
#include "format/formats.h"
#include "report/units.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef const tcemu_probed *const *probe_list;

/* Short decimals are easier to read, and hex shows the bits of the others. */
static tcemu_phrase number_text(double value)
{
    bool is_short = fabs(value) < 1000 && value * 8 == floor(value * 8);
    return is_short ? tcemu_shortest(value) : tcemu_phrase_of("%a", value);
}

static bool same_product(const tcemu_witness *witness, size_t left, size_t right)
{
    return witness->a[left] == witness->a[right] && witness->b[left] == witness->b[right] &&
           (!witness->scale_a || (witness->scale_a[left] == witness->scale_a[right] &&
                                  witness->scale_b[left] == witness->scale_b[right]));
}

/* "c=1 p0..3=0x1p-24 -> 1" */
static tcemu_phrase witness_text(const tcemu_witness *witness)
{
    tcemu_phrase text = {""};
    if (witness->c != 0)
        tcemu_phrase_add(&text, "c=%s ", number_text(witness->c).text);
    for (size_t first = 0, end = 0; first < witness->k; first = end) {
        for (end = first + 1; end < witness->k && same_product(witness, first, end);)
            end++;
        if (witness->a[first] == 0 && witness->b[first] == 0)
            continue;
        tcemu_phrase_add(&text, "p%zu", first);
        if (end - first > 1)
            tcemu_phrase_add(&text, "..%zu", end - 1);
        tcemu_phrase_add(&text, "=%s", number_text(witness->a[first]).text);
        double scale = witness->scale_a ? witness->scale_a[first] * witness->scale_b[first] : 1;
        if (witness->b[first] != 1)
            tcemu_phrase_add(&text, "*%s", number_text(witness->b[first]).text);
        if (scale != 1)
            tcemu_phrase_add(&text, "*(scales %s)", number_text(scale).text);
        tcemu_phrase_add(&text, " ");
    }
    tcemu_phrase_add(&text, "-> %s", number_text(witness->d).text);
    return text;
}

static void put_numbers(tcemu_text *json, const char *key, const double *values, size_t count)
{
    if (!values)
        return;
    tcemu_json_open(json, key, '[');
    for (size_t i = 0; i < count; i++)
        tcemu_json_real(json, NULL, values[i]);
    tcemu_json_close(json, ']');
}

static void put_finding(tcemu_text *json, const tcemu_finding *finding)
{
    tcemu_json_open(json, finding->name, '{');
    tcemu_json_string(json, "value", finding->value);
    tcemu_json_string(json, "question", finding->question);
    tcemu_json_open(json, "witnesses", '[');
    const tcemu_witness *witness = NULL;
    for (size_t i = 0; (witness = finding->witnesses[i]); i++) {
        tcemu_json_open(json, NULL, '{');
        put_numbers(json, "a", witness->a, witness->k);
        put_numbers(json, "b", witness->b, witness->k);
        put_numbers(json, "scale_a", witness->scale_a, witness->k);
        put_numbers(json, "scale_b", witness->scale_b, witness->k);
        tcemu_json_real(json, "c", witness->c);
        tcemu_json_real(json, "d", witness->d);
        tcemu_json_string(json, "text", witness_text(witness).text);
        tcemu_json_close(json, '}');
    }
    tcemu_json_close(json, ']');
    tcemu_json_close(json, '}');
}

static void put_probe(tcemu_text *json, const tcemu_probed *probe)
{
    const tcemu_probe_report *found = probe->found;
    tcemu_json_widths(json, found->block_size, found->fraction_bits);
    tcemu_json_string(json, "gpu", probe->gpu);
    tcemu_json_string(json, "instruction", probe->instruction);
    tcemu_json_bool(json, "fused", found->fused);
    tcemu_json_bool(json, "recovered", !found->mismatches);
    tcemu_json_closest(json, found->closest, found->results, found->mismatches);
    tcemu_json_open(json, "findings", '{');
    for (const tcemu_finding *const *each = found->findings; *each; each++)
        put_finding(json, *each);
    tcemu_json_close(json, '}');
    tcemu_json_bool(json, "changed", probe->changed);
    if (probe->model) {
        tcemu_json_string(json, "model", probe->model);
        tcemu_json_count(json, "model_mismatches", probe->model_mismatches);
    }
}

/* With several probes, the top level has only the widths that they agree on. */
static void put_probes(tcemu_draft *draft, probe_list probes)
{
    int block_size = probes[0]->found->block_size;
    int fraction_bits = probes[0]->found->fraction_bits;
    for (probe_list each = probes; *each; each++) {
        const tcemu_probe_report *found = (*each)->found;
        block_size = found->block_size == block_size ? block_size : -1;
        fraction_bits = found->fraction_bits == fraction_bits ? fraction_bits : -1;
        draft->mismatch = draft->mismatch || found->mismatches || (*each)->model_mismatches;
    }
    if (!probes[1]) {
        put_probe(&draft->json, probes[0]);
        return;
    }
    tcemu_json_widths(&draft->json, block_size, fraction_bits);
    tcemu_json_open(&draft->json, "probes", '[');
    for (; *probes; probes++) {
        tcemu_json_open(&draft->json, NULL, '{');
        put_probe(&draft->json, *probes);
        tcemu_json_close(&draft->json, '}');
    }
    tcemu_json_close(&draft->json, ']');
}

/* A dash where the finding is unknown, or there is no report. */
static void add_finding(tcemu_table *table, const tcemu_probe_report *found, const char *name)
{
    const char *value = "unknown";
    for (size_t i = 0; found && found->findings[i]; i++) {
        if (strcmp(found->findings[i]->name, name) == 0)
            value = found->findings[i]->value;
    }
    tcemu_cell(table, "%s", strcmp(value, "unknown") == 0 ? "-" : value);
}

static tcemu_phrase summation_of(const tcemu_probe_report *found)
{
    tcemu_phrase name = {"not found"};
    if (!found->mismatches)
        tcemu_unit_get(found->closest, "summation", name.text, NULL);
    return name;
}

static void write_verdict(tcemu_text *text, const tcemu_probed *probe)
{
    const tcemu_probe_report *found = probe->found;
    if (found->mismatches)
        tcemu_text_add(
            text, "\nNo unit was found that gives all %zu answers. The closest misses %zu:\n  ",
            found->results, found->mismatches);
    else
        tcemu_text_add(text, "\nThis unit gives all %zu answers:\n  ", found->results);
    tcemu_write_unit(text, found->closest);
    if (!found->mismatches && !found->fused)
        tcemu_text_add(text, "It is not of the fused kind: its summation is %s.\n",
                       summation_of(found).text);
    if (probe->model)
        tcemu_text_add(text, "The %s model gives another result for %" PRIu64 " of them.\n",
                       tcemu_shown(probe->model).text, probe->model_mismatches);
}

static void write_proofs(tcemu_text *text, const tcemu_probed *probe)
{
    if (probe->gpu || probe->instruction)
        tcemu_text_add(text, "%s%s%s%s\n\n", tcemu_shown(probe->gpu).text,
                       probe->gpu && probe->instruction ? " " : "",
                       tcemu_shown(probe->instruction).text, probe->changed ? ", changed" : "");
    tcemu_table table = tcemu_table_of("finding|value|proof (pN is product N along k)");
    for (const tcemu_finding *const *each = probe->found->findings; *each; each++) {
        const tcemu_witness *const *witnesses = (*each)->witnesses;
        for (size_t i = 0; i == 0 || (witnesses[0] && witnesses[i]); i++) {
            tcemu_cell(&table, "%s", i ? "" : (*each)->name);
            tcemu_cell(&table, "%s", i ? "" : (*each)->value);
            tcemu_cell(&table, "%s", witnesses[i] ? witness_text(witnesses[i]).text : "");
        }
    }
    tcemu_table_finish(&table, text);
    write_verdict(text, probe);
}

static void write_side_by_side(tcemu_text *text, probe_list probes)
{
    const tcemu_finding *const *findings = probes[0]->found->findings;
    tcemu_table table = tcemu_table_of("finding");
    for (probe_list each = probes; *each; each++)
        tcemu_table_add_column(&table, tcemu_shown((*each)->gpu).text, false);
    for (const tcemu_finding *const *finding = findings; *finding; finding++) {
        tcemu_cell(&table, "%s", (*finding)->name);
        for (probe_list each = probes; *each; each++)
            add_finding(&table, (*each)->found, (*finding)->name);
    }
    tcemu_cell(&table, "summation");
    for (probe_list each = probes; *each; each++)
        tcemu_cell(&table, "%s", summation_of((*each)->found).text);
    tcemu_table_finish(&table, text);
}

static void write_line_each(tcemu_text *text, probe_list probes)
{
    static const char *const names[] = {"block_size",     "fraction_bits", "term_rounding",
                                        "exponent_floor", "result_bits",   "rounding"};
    tcemu_table table =
        tcemu_table_of("gpu|instruction|summation|>L|>F|terms|>floor|>result|rounding|>answers");
    bool compared = false;
    for (probe_list each = probes; *each; each++)
        compared = compared || (*each)->model;
    if (compared)
        tcemu_table_add_column(&table, "unlike the model", true);
    for (const tcemu_probed *probe = NULL; (probe = *probes); probes++) {
        tcemu_cell(&table, "%s", tcemu_shown(probe->gpu).text);
        tcemu_cell(&table, "%s", tcemu_shown(probe->instruction).text);
        tcemu_cell(&table, "%s", summation_of(probe->found).text);
        for (size_t i = 0; i < TCEMU_COUNT(names); i++)
            add_finding(&table, probe->found, names[i]);
        tcemu_cell(&table, "%zu", probe->found->results);
        if (probe->model)
            tcemu_cell(&table, "%" PRIu64, probe->model_mismatches);
        else if (compared)
            tcemu_cell(&table, "-");
    }
    tcemu_table_finish(&table, text);
}

tcemu_status tcemu_report_probes(probe_list probes, bool brief, const tcemu_report **report,
                                 tcemu_error *error)
{
    TCEMU_TRY(tcemu_report_check(probes ? probes[0] : NULL, "the first probe", report, error));
    for (probe_list each = probes; *each; each++) {
        tcemu_probed probe = {0};
        TCEMU_TRY(tcemu_read_sized(&probe, sizeof probe, *each,
                                   TCEMU_SIZE_THROUGH(tcemu_probed, model_mismatches),
                                   "tcemu_probed", error));
        TCEMU_TRY(tcemu_report_check(probe.found, "a probe's report", report, error));
    }
    tcemu_draft draft = tcemu_draft_start();
    put_probes(&draft, probes);
    if (brief)
        write_line_each(&draft.text, probes);
    else if (probes[1])
        write_side_by_side(&draft.text, probes);
    else
        write_proofs(&draft.text, probes[0]);
    return tcemu_draft_finish(&draft, report, error);
}

static const tcemu_format fttn_inputs[] = {TCEMU_F16, TCEMU_BF16, TCEMU_TF32, TCEMU_F32, TCEMU_F64};

/* A row of FTTN's table takes up to two probes: one more for a 16-bit result. */
typedef struct fttn_probes {
    tcemu_probed *made;
    const tcemu_probed **list;
    size_t count;
} fttn_probes;

/* FTTN ran NVIDIA's cards through wmma. Finds nothing where the GPU lacks the formats. */
static tcemu_status probe_as_fttn(fttn_probes *probes, const char *gpu, tcemu_format input,
                                  tcemu_format accumulator, const tcemu_probe_report **found,
                                  tcemu_error *error)
{
    const tcemu_model *model = NULL;
    const tcemu_instruction *it = NULL;
    TCEMU_TRY(tcemu_model_find(gpu, &model, error));
    if (tcemu_instruction_find(model, "wmma", input, input, accumulator, &it, NULL) != TCEMU_OK &&
        tcemu_instruction_find(model, NULL, input, input, accumulator, &it, NULL) != TCEMU_OK)
        return TCEMU_OK;
    TCEMU_TRY(tcemu_probe_unit(it->unit, found, error));
    tcemu_probed *made = &probes->made[probes->count];
    *made =
        (tcemu_probed){.size = sizeof *made, .found = *found, .gpu = gpu, .instruction = it->name};
    probes->list[probes->count++] = made;
    return TCEMU_OK;
}

static tcemu_status add_fttn_row(fttn_probes *probes, tcemu_table *table, const char *gpu,
                                 tcemu_format input, tcemu_error *error)
{
    static const char *const names[] = {"subnormal_inputs", "subnormal_outputs", "extra_bits",
                                        "rounding",         "block_size",        "order_matters"};
    const tcemu_probe_report *wide = NULL;
    const tcemu_probe_report *narrow = NULL;
    TCEMU_TRY(
        probe_as_fttn(probes, gpu, input, input == TCEMU_F64 ? input : TCEMU_F32, &wide, error));
    if (!wide)
        return TCEMU_OK;
    if (tcemu_format_bytes(input) == 2)
        TCEMU_TRY(probe_as_fttn(probes, gpu, input, input, &narrow, error));
    tcemu_cell(table, "%s", tcemu_format_names[input]);
    tcemu_cell(table, "%s", gpu);
    for (size_t i = 0; i < TCEMU_COUNT(names); i++)
        add_finding(table, wide, names[i]);
    add_finding(table, narrow, "rounding");
    add_finding(table, wide, "product_rounding");
    return TCEMU_OK;
}

tcemu_status tcemu_report_fttn(const char *const *gpus, const tcemu_report **report,
                               tcemu_error *error)
{
    static const char *const their_five[] = {"V100", "A100", "H100", "MI100", "MI250X", NULL};
    gpus = gpus ? gpus : their_five;
    TCEMU_TRY(tcemu_report_check(gpus[0], "the first GPU", report, error));
    size_t count = 0;
    while (gpus[count])
        count++;
    size_t rows = TCEMU_COUNT(fttn_inputs) * count;
    fttn_probes probes = {.made = calloc(2 * rows, sizeof *probes.made),
                          .list = (const tcemu_probed **)calloc(2 * rows + 1, sizeof(void *))};
    tcemu_table table = tcemu_table_of(
        "input|gpu|sub. in|sub. out|>extra bits|rounding|>width|order|16-bit output|product");
    tcemu_status status = probes.made && probes.list ? TCEMU_OK : TCEMU_OUT_OF_MEMORY(error);
    for (size_t i = 0; status == TCEMU_OK && i < rows; i++)
        status = add_fttn_row(&probes, &table, gpus[i % count], fttn_inputs[i / count], error);
    if (status == TCEMU_OK && !probes.count)
        status = TCEMU_FAIL(error, TCEMU_INVALID, "none of these GPUs has FTTN's formats");
    if (status == TCEMU_OK) {
        tcemu_draft draft = tcemu_draft_start();
        put_probes(&draft, probes.list);
        tcemu_table_finish(&table, &draft.text);
        status = tcemu_draft_finish(&draft, report, error);
    }
    tcemu_table_discard(&table);
    for (size_t i = 0; i < probes.count; i++)
        tcemu_probe_report_free(probes.made[i].found);
    free(probes.made);
    free((void *)probes.list);
    return status;
}
