#include "cli/choice.h"

#include "base/fields.h"
#include "cli/problem.h"
#include "format/formats.h"
#include "io/settings.h"

#include <stdlib.h>
#include <strings.h>
#include <tcemu/library.h>

#define LIBRARY "cublas"

enum {
    MAX_TABLE_MIB = 64
};

static void release_plan(void *plan)
{
    tcemu_plan_free(plan);
}

static void release_library(void *library)
{
    tcemu_library_free(library);
}

static tcemu_status parse_table(FILE *stream, void *library, tcemu_error *error)
{
    char *text = NULL;
    TCEMU_TRY(io_read_text(stream, MAX_TABLE_MIB, &text, error));
    tcemu_status status = tcemu_library_add_table(library, text, strlen(text), error);
    free(text);
    return status;
}

/* The product as PyTorch would hold it: in the formats that are multiplied. */
static tcemu_gemm_args as_tensors(const cli_problem *problem, cli_choice *choice,
                                  tcemu_library_options *flags)
{
    tcemu_gemm_args args = problem->args;
    tcemu_format a = tcemu_unit_format(choice->unit, TCEMU_OPERAND_A);
    flags->allow_tf32 = flags->allow_tf32 && a == TCEMU_TF32;
    flags->f16_accumulation =
        tcemu_unit_format(choice->unit, TCEMU_OPERAND_ACCUMULATOR) == TCEMU_F16;
    args.a.format = a == TCEMU_TF32 ? TCEMU_F32 : a;
    args.b.format = a == TCEMU_TF32 ? TCEMU_F32 : tcemu_unit_format(choice->unit, TCEMU_OPERAND_B);
    if (!problem->out && tcemu_format_bytes(a) == 2)
        choice->out = a;
    args.d = (tcemu_output){NULL, choice->out, (ptrdiff_t)args.n, 1, (ptrdiff_t)(args.m * args.n)};
    return args;
}

static tcemu_status ask_library(cli_call *call, const cli_plan_options *options,
                                const cli_problem *problem, tcemu_library_options *flags,
                                cli_choice *choice)
{
    if (!problem || !choice->model)
        return IO_FAIL(call->error, "--plan " LIBRARY " needs --gpu and operands");
    tcemu_library *library = NULL;
    TCEMU_TRY(tcemu_library_create(choice->options.gpu, &library, call->error));
    TCEMU_TRY(cli_own(call, library, release_library));
    for (size_t i = 0; i < options->tables.count; i++)
        TCEMU_TRY(io_read_file(options->tables.items[i], parse_table, library, call->error));

    tcemu_gemm_args args = as_tensors(problem, choice, flags);
    tcemu_library_choice chosen = {.size = sizeof chosen};
    TCEMU_TRY(tcemu_library_plan(library, &args, flags, choice->plan, &chosen, call->error));
    choice->plan_from_library = true;
    choice->plan_evidence = chosen.evidence;
    snprintf(choice->plan_source, sizeof choice->plan_source, "%s", chosen.source);
    if (!choice->options.instruction)
        return cli_use_instruction(call, chosen.instruction, choice);
    if (chosen.instruction != choice->instruction) {
        choice->plan_evidence = TCEMU_ASSUMED;
        snprintf(choice->plan_source, sizeof choice->plan_source, "the library runs %s instead",
                 chosen.instruction->name);
    }
    return TCEMU_OK;
}

static bool set_library_flag(const char *word, tcemu_library_options *flags)
{
    static const char *const names[] = {"fast-accumulation", "full-precision-reduction",
                                        "no-split-k", NULL};
    bool *const fields[] = {&flags->fast_accumulation, &flags->full_precision_reduction,
                            &flags->no_split_k};
    if (strcasecmp(word, "no-tf32") == 0) {
        flags->allow_tf32 = false;
        return true;
    }
    int index = 0;
    if (tcemu_choose("flag", names, word, &index, NULL) != TCEMU_OK)
        return false;
    *fields[index] = true;
    return true;
}

static tcemu_status apply_file(cli_call *call, const char *path, tcemu_plan *plan)
{
    json_t *settings = NULL;
    TCEMU_TRY(io_settings_load(path, &settings, call->error));
    TCEMU_TRY(cli_own_json(call, settings));
    return io_at(io_plan_apply(settings, plan, call->error), call->error, "%s", path);
}

static tcemu_status apply_words(cli_call *call, const cli_plan_options *options, cli_list words,
                                const cli_problem *problem, cli_choice *choice)
{
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        if (!*word)
            return IO_FAIL(call->error, "--plan has a comma with nothing on one side of it");
        if (strcasecmp(word, LIBRARY) == 0) {
            tcemu_library_options flags = {.size = sizeof flags, .allow_tf32 = true};
            while (i + 1 < words.count && set_library_flag(words.items[i + 1], &flags))
                i++;
            TCEMU_TRY(ask_library(call, options, problem, &flags, choice));
            continue;
        }
        choice->plan_from_library = false;
        TCEMU_TRY(
            io_has_suffix(word, ".json")
                ? apply_file(call, word, choice->plan)
                : io_at(tcemu_plan_apply(choice->plan, word, call->error), call->error, "--plan"));
    }
    return TCEMU_OK;
}

tcemu_status cli_choose_plan(cli_call *call, const cli_plan_options *options,
                             const cli_problem *problem, cli_choice *choice)
{
    if (options->plan.count) {
        TCEMU_TRY(tcemu_plan_create(NULL, &choice->plan, call->error));
        TCEMU_TRY(cli_own(call, choice->plan, release_plan));
    }
    for (size_t i = 0; i < options->plan.count; i++) {
        cli_list words;
        size_t used = strlen(choice->plan_name);
        snprintf(choice->plan_name + used, sizeof choice->plan_name - used, "%s%s", i ? "," : "",
                 options->plan.items[i]);
        TCEMU_TRY(cli_split(call, options->plan.items[i], &words));
        TCEMU_TRY(apply_words(call, options, words, problem, choice));
    }
    if (options->tables.count && !*choice->plan_source)
        return IO_FAIL(call->error, "--plan-table needs --plan " LIBRARY);
    return TCEMU_OK;
}
