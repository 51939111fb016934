#include "io/vectors.h"
#include "base/fields.h"
#include "cli/lists.h"
#include "cli/progress.h"
#include "cli/report.h"
#include "cli/request.h"
#include "format/formats.h"
#include "record/vector_file.h"

#include <inttypes.h>

typedef struct vectors_options {
    cli_unit_options unit;
    const char *output, *layout;
    cli_list kinds;
    int64_t count, seed, k;
} vectors_options;

static const cli_option table[] = {
    CLI_GROUP(vectors_options, unit, cli_unit_table),
    CLI_TEXT(vectors_options, output, "output", "FILE",
             "Write the vectors to a file, and not to standard output. It replaces only earlier "
             "vectors.",
             .letter = 'o'),
    CLI_TEXT(vectors_options, layout, "layout", "FILE",
             "Also write the count, the fields' places and the kinds' names as Verilog, for a "
             "testbench to include."),
    CLI_INTEGER(vectors_options, count, "count", 1, 1000000000, "N",
                "Write N vectors. Default: 100000."),
    CLI_INTEGER(vectors_options, seed, "seed", 0, INT64_MAX, "N", "Seeds the inputs. Default: 0."),
    CLI_LIST(vectors_options, kinds, "kind", "KIND[,KIND]...",
             "Cycle through these kinds of case alone. May be repeated."),
    CLI_INTEGER(vectors_options, k, "products", 1, CARD_MAX_K, "K",
                "Put K products in a vector, up to 256. The unit takes them a step at a time, and "
                "fills up the last step with zeros. By default, as many as the instruction takes."),
    {0}};

static tcemu_status read_kinds(cli_call *call, cli_list given, unsigned *kinds)
{
    const char *names[CASE_KINDS + 1] = {0};
    for (size_t i = 0; i < CASE_KINDS; i++)
        names[i] = case_kind_name(i);
    cli_list words;
    TCEMU_TRY(cli_split_each(call, given, &words));
    for (size_t i = 0; i < words.count; i++) {
        int kind = 0;
        TCEMU_TRY(tcemu_choose("kind", names, words.items[i], &kind, call->error));
        *kinds |= 1U << kind;
    }
    return TCEMU_OK;
}

/* Both files are checked before either is written. */
static tcemu_status check_outputs(cli_call *call, const vectors_options *options)
{
    static const char *const other_formats[] = {".safetensors", ".npy", ".json",
                                                ".jsonl",       ".csv", ".tsv"};
    const char *output = options->output;
    if (!output && (call->json || options->layout))
        return IO_FAIL(call->error, "%s needs -o FILE, for the vectors",
                       call->json ? "--json" : "--layout");
    if (!output)
        return TCEMU_OK;
    for (size_t i = 0; i < TCEMU_COUNT(other_formats); i++) {
        if (io_has_suffix(output, other_formats[i]))
            return IO_FAIL(call->error, "vectors are text for $readmemh, not %s: name a .hex file",
                           other_formats[i]);
    }
    TCEMU_TRY(io_replace_file(output, io_expect_vectors, NULL, NULL, call->error));
    if (!options->layout)
        return TCEMU_OK;
    if (strcmp(output, options->layout) == 0)
        return IO_FAIL(call->error, "-o and --layout name the same file");
    return io_replace_file(options->layout, io_expect_vectors_layout, NULL, NULL, call->error);
}

static json_t *fields_json(const struct vector_layout *layout)
{
    json_t *fields = json_object();
    for (int part = 0; part < VECTOR_PARTS; part++) {
        const struct vector_field *field = &layout->fields[part];
        if (field->elements)
            json_object_set_new(
                fields, field->name,
                json_pack("{si si si ss?}", "lsb", field->lsb, "elements", field->elements, "bits",
                          field->bits, "format",
                          field->format ? tcemu_format_names[field->format] : NULL));
    }
    return fields;
}

static tcemu_status report(cli_call *call, const vectors_options *options,
                           const struct vector_series *series)
{
    struct vector_layout layout = vector_layout_of(series);
    const tcemu_report *unit = NULL;
    TCEMU_TRY(tcemu_report_choice(series->choice, options->unit.file, NULL, &unit, call->error));
    TCEMU_TRY(cli_pass_on(call, unit, call->report));
    json_t *kinds = json_object();
    for (size_t i = 0; i < series->kind_count; i++)
        json_object_set_new(kinds, case_kind_name(series->kinds[i]),
                            json_integer(vector_kind_code(series->kinds[i])));
    json_object_update_new(call->report,
                           json_pack("{sb so so sI sI si so si so}", "emulated", true, "output",
                                     io_json_text(options->output), "layout",
                                     io_json_text(options->layout), "count",
                                     (json_int_t)options->count, "seed", (json_int_t)options->seed,
                                     "products", series->instruction.k, "kinds", kinds, "width",
                                     layout.width, "fields", fields_json(&layout)));
    if (!call->json)
        cli_print(stdout, "%s: %" PRId64 " emulated vector%s of %d bits\n",
                  tcemu_shown(options->output).text, options->count, options->count == 1 ? "" : "s",
                  layout.width);
    return TCEMU_OK;
}

static tcemu_status run_vectors(cli_call *call, const void *given)
{
    const vectors_options *options = given;
    unsigned kinds = 0;
    tcemu_choice *choice = NULL;
    struct vector_series series;
    TCEMU_TRY(read_kinds(call, options->kinds, &kinds));
    TCEMU_TRY(cli_find_unit(call, &options->unit, &choice));
    TCEMU_TRY(vectors_start(&series, choice, (int)options->k, kinds, (uint64_t)options->seed,
                            call->error));
    TCEMU_TRY(check_outputs(call, options));
    struct vector_file file = {&series, (uint64_t)options->count, .path = options->output};
    if (!options->output)
        return vector_file_write(stdout, &file, call->error);

    cli_progress progress = cli_progress_start(call, "vectors");
    file.progress = cli_progress_show;
    file.progress_context = &progress;
    TCEMU_TRY(io_replace_file(file.path, io_expect_vectors, vector_file_write, &file, call->error));
    if (options->layout)
        TCEMU_TRY(io_replace_file(options->layout, io_expect_vectors_layout,
                                  vector_file_write_layout, &file, call->error));
    return report(call, options, &series);
}

const cli_command cli_vectors_command = {
    .name = "vectors",
    .usage = "--gpu NAME [OPTION]... [-o FILE]",
    .summary = "Write emulated test vectors for a hardware dot-product unit",
    .description =
        "Draws the hard cases that tcemu record runs on a card, and writes them with the unit's "
        "results, one dot product a line, for Verilog's $readmemh. Comments at the top give the "
        "layout and the unit. The same options give the same file on any machine, and a larger "
        "count only adds lines. The results are emulated, so tcemu validate, fit and record refuse "
        "the file.\n"
        "The kinds of case are normal, wide-range, random-bits, inf-and-nan, cancellation, "
        "underflow, overflow, signed-zeros, large-sums, one-large-term, largest-terms, "
        "exponent-floor, subnormal-c and rounding-ties. Integers have normal, random-bits, "
        "overflow "
        "and large-sums.",
    .examples = "tcemu vectors --gpu h100 --in f16 -o vectors.hex --layout vectors.vh\n"
                "tcemu vectors --gpu mi300x --in bf16 --kind rounding-ties --count 20\n"
                "tcemu vectors --gpu v100 --set fraction_bits=24 --products 4 -o mine.hex",
    .options = table,
    .options_size = sizeof(vectors_options),
    .defaults = &(const vectors_options){.count = VECTORS_DEFAULT_COUNT},
    .run = run_vectors};
