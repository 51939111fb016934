/* What the tables choose for one call, and the plans that are plausible beside it. */
#include "report/plan_tables.h"

#include "report/draft.h"
#include "select/cublas/call.h"
#include "select/plausible.h"

/* The parts that are left out are those of F.linear, or of _scaled_mm with a scale for each tensor.
 */
static tcemu_status complete_kind(const char *given, tcemu_call_kind *kind, tcemu_error *error)
{
    static const char *const plain[] = {"plain", "nt", NULL};
    static const char *const scaled[] = {"promoted", "nt", "tensor", "bf16", NULL};
    tcemu_phrase text = tcemu_phrase_of("%.*s", (int)strcspn(given, "/"), given);
    tcemu_format format = TCEMU_NO_FORMAT;
    TCEMU_TRY(tcemu_format_parse(text.text, &format, error));
    const char *const *missing = tcemu_is_fp8(format) ? scaled : plain;
    for (const char *letter = given; *letter && *missing; letter++)
        missing += *letter == '/';
    for (text = tcemu_phrase_of("%s", given); *missing; missing++)
        tcemu_phrase_add(&text, "/%s", *missing);
    return tcemu_read_kind(text.text, kind, error);
}

static void add_fact(tcemu_draft *draft, const char *key, const char *words)
{
    tcemu_text_add(&draft->text, "%-12s %s\n", key, words ? tcemu_shown(words).text : "unknown");
    tcemu_json_string(&draft->json, key, words);
}

/* Those after the call's own. A reason stands once, above the plans that share it. */
static tcemu_status add_plausible_plans(tcemu_draft *draft, const tcemu_library *library,
                                        const tcemu_gemm_args *args,
                                        const tcemu_library_options *options, size_t count,
                                        tcemu_error *error)
{
    tcemu_library_choice last = {0};
    if (count > 1)
        tcemu_text_add(&draft->text, "\nThe order is not recorded. The library may also take:\n");
    tcemu_json_open(&draft->json, "plausible", '[');
    for (size_t number = 2; number <= count; number++) {
        tcemu_plan_wish wish = {.plausible = number};
        tcemu_plan plan;
        tcemu_library_choice choice = {.size = sizeof choice};
        TCEMU_TRY(tcemu_library_choose(library, args, options, &wish, &plan, &choice, error));
        char words[TCEMU_PLAN_TEXT_SIZE];
        tcemu_plan_describe(&plan, words);
        if (strcmp(choice.source, last.source) != 0)
            tcemu_text_add(&draft->text, "%s\n", choice.source);
        tcemu_text_add(&draft->text, "  %s on %s\n", words, choice.instruction->name);
        tcemu_json_open(&draft->json, NULL, '{');
        tcemu_json_string(&draft->json, "instruction", choice.instruction->name);
        tcemu_json_string(&draft->json, "plan", words);
        tcemu_json_string(&draft->json, "source", choice.source);
        tcemu_json_close(&draft->json, '}');
        last = choice;
    }
    tcemu_json_close(&draft->json, ']');
    return TCEMU_OK;
}

tcemu_status tcemu_report_library_call(const tcemu_library *library, const char *sizes,
                                       const char *kind, const tcemu_report **report,
                                       tcemu_error *error)
{
    uint32_t numbers[TCEMU_SIZES];
    tcemu_phrase sizes_to_cut = tcemu_phrase_of("%s", sizes);
    tcemu_call_kind whole_kind = {0};
    tcemu_error cause;
    if (tcemu_read_sizes(sizes_to_cut.text, numbers, &cause) != TCEMU_OK)
        return TCEMU_FAIL(error, TCEMU_INVALID, "the sizes are not MxNxK or MxNxKxBATCH: %s",
                          cause.message);
    TCEMU_TRY(complete_kind(kind, &whole_kind, error));
    tcemu_gemm_args args;
    tcemu_library_options options;
    TCEMU_TRY(tcemu_make_call(&whole_kind, numbers, &args, &options, error));
    tcemu_plan plan;
    tcemu_library_choice choice = {.size = sizeof choice};
    tcemu_plan_wish wish = {.plausible = 1};
    TCEMU_TRY(tcemu_library_choose(library, &args, &options, &wish, &plan, &choice, error));

    char plan_words[TCEMU_PLAN_TEXT_SIZE];
    tcemu_plan_describe(&plan, plan_words);
    tcemu_phrase call = tcemu_kind_text(&whole_kind);
    tcemu_phrase_add(&call, " m=%zu n=%zu k=%zu batch=%zu", args.m, args.n, args.k, args.batch);
    tcemu_draft draft = tcemu_draft_start();
    add_fact(&draft, "call", call.text);
    add_fact(&draft, "instruction", choice.instruction->name);
    add_fact(&draft, "plan", plan_words);
    add_fact(&draft, "kernel", choice.kernel);
    add_fact(&draft, "evidence", tcemu_evidence_name(choice.evidence));
    add_fact(&draft, "source", choice.source);
    tcemu_status status = add_plausible_plans(&draft, library, &args, &options, wish.count, error);
    if (status == TCEMU_OK)
        return tcemu_draft_finish(&draft, report, error);
    draft.text.failed = true; /* So that finishing hands nothing over. */
    tcemu_draft_finish(&draft, report, NULL);
    return status;
}
