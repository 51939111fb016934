#include "analysis/explain/guesses.h"

#include "base/error.h"
#include "select/card.h"

#include <stdlib.h>
#include <tcemu/library.h>

/* A library's plan depends on these too, which the arrays do not show. Every combination is tried.
 */
enum {
    A_TRANSPOSED = 1,
    B_TRANSPOSED = 2,
    FAST_ACCUMULATION = 4,
    FULL_PRECISION_REDUCTION = 8,
    CALLS = 16
};

static tcemu_guess *extend(tcemu_guesses *guesses, size_t count)
{
    tcemu_guess *items = realloc(guesses->items, (guesses->count + count + 1) * sizeof *items);
    if (!items)
        return NULL;
    guesses->items = items;
    guesses->count += count;
    return items + guesses->count - count;
}

static tcemu_status add_class(const tcemu_unit_class *class, const tcemu_gemm_args *args,
                              tcemu_guesses *guesses, tcemu_error *error)
{
    if (class->refuses)
        return TCEMU_OK;
    tcemu_plan_list plans = {0};
    tcemu_status status = tcemu_list_plans(class, args, &plans, error);
    tcemu_guess *added = status == TCEMU_OK ? extend(guesses, plans.count) : NULL;
    for (size_t i = 0; added && i < plans.count; i++)
        added[i] = (tcemu_guess){.class = class, .plan = plans.items[i]};
    free(plans.items);
    return added ? TCEMU_OK : TCEMU_OUT_OF_MEMORY(error);
}

static const tcemu_unit_class *class_of(const tcemu_unit_classes *classes, const tcemu_model *model,
                                        const tcemu_instruction *instruction)
{
    for (size_t i = 0; i < classes->count; i++) {
        if (!classes->items[i].refuses && tcemu_class_has(&classes->items[i], model, instruction))
            return &classes->items[i];
    }
    return NULL;
}

static void lay_out(tcemu_matrix *matrix, tcemu_format taken, size_t rows, size_t columns,
                    bool transposed)
{
    matrix->format = taken == TCEMU_TF32 ? TCEMU_F32 : taken;
    matrix->row_stride = transposed ? 1 : (ptrdiff_t)columns;
    matrix->column_stride = transposed ? (ptrdiff_t)rows : 1;
    matrix->batch_stride = (ptrdiff_t)(rows * columns);
}

/* Finds the library's plan for dense tensors in the unit's formats. False if it is only assumed. */
static bool ask_library(const tcemu_library *library, const tcemu_unit *unit, tcemu_gemm_args args,
                        int call, tcemu_plan *plan, tcemu_library_choice *choice)
{
    tcemu_library_options options = {.size = sizeof options,
                                     .allow_tf32 = unit->a_format == TCEMU_TF32,
                                     .fast_accumulation = call & FAST_ACCUMULATION,
                                     .f16_accumulation = unit->accumulator == TCEMU_F16,
                                     .full_precision_reduction = call & FULL_PRECISION_REDUCTION};
    lay_out(&args.a, unit->a_format, args.m, args.k, call & A_TRANSPOSED);
    lay_out(&args.b, unit->b_format, args.k, args.n, call & B_TRANSPOSED);
    args.d =
        (tcemu_output){NULL, args.d.format, (ptrdiff_t)args.n, 1, (ptrdiff_t)(args.m * args.n)};
    return tcemu_library_plan(library, &args, &options, plan, choice, NULL) == TCEMU_OK &&
           choice->evidence != TCEMU_ASSUMED;
}

static bool same_formats(const tcemu_unit *left, const tcemu_unit *right)
{
    return left->a_format == right->a_format && left->b_format == right->b_format &&
           left->accumulator == right->accumulator;
}

static bool is_first_of_its_formats(const tcemu_unit_classes *classes, size_t index)
{
    size_t first = 0;
    while (!same_formats(&classes->items[first].unit, &classes->items[index].unit))
        first++;
    return first == index;
}

/* The classes hold the instructions of the model that a card is searched as. */
static const tcemu_instruction *as_searched(const tcemu_card *card,
                                            const tcemu_instruction *instruction)
{
    const tcemu_model *model = tcemu_card_model(card);
    if (model->like)
        tcemu_instruction_find(tcemu_searched_as(model), instruction->name, TCEMU_NO_FORMAT,
                               TCEMU_NO_FORMAT, TCEMU_NO_FORMAT, &instruction, NULL);
    return instruction;
}

/* The guesses keep `name`. */
static tcemu_status add_library(const tcemu_card *card, const char *name,
                                const tcemu_unit_classes *classes, const tcemu_gemm_args *args,
                                tcemu_guesses *guesses, tcemu_error *error)
{
    const tcemu_library *library = NULL;
    TCEMU_TRY(tcemu_card_library(card, true, &library, error));
    for (size_t i = 0; i < classes->count; i++) {
        for (int call = 0; call < CALLS && is_first_of_its_formats(classes, i); call++) {
            tcemu_plan plan = tcemu_chain_plan;
            tcemu_library_choice choice = {.size = sizeof choice};
            bool known = ask_library(library, &classes->items[i].unit, *args, call, &plan, &choice);
            const tcemu_unit_class *class =
                known ? class_of(classes, NULL, as_searched(card, choice.instruction)) : NULL;
            tcemu_guess *added = class ? extend(guesses, 1) : NULL;
            if (added)
                *added = (tcemu_guess){class, tcemu_simplest_plan(plan, class, args), name,
                                       choice.evidence, 0};
            else if (class)
                return TCEMU_OUT_OF_MEMORY(error);
        }
    }
    return TCEMU_OK;
}

static tcemu_status add_built_in_library(const char *name, const tcemu_unit_classes *classes,
                                         const tcemu_gemm_args *args, tcemu_guesses *guesses,
                                         tcemu_error *error)
{
    tcemu_card *card = NULL;
    TCEMU_TRY(tcemu_card_create(name, &card, error));
    tcemu_status status = add_library(card, name, classes, args, guesses, error);
    tcemu_card_free(card);
    return status;
}

int tcemu_simpler_guess(const void *left, const void *right)
{
    const tcemu_guess *x = left;
    const tcemu_guess *y = right;
    int order = tcemu_compare_plans(&x->plan, &y->plan);
    return order ? order : (x->class > y->class) - (x->class < y->class);
}

/* Of equal guesses, the one with the best evidence stays, and of those the first card's. */
static void merge_repeats(tcemu_guesses *guesses)
{
    size_t kept = 0;
    for (size_t i = 0; i < guesses->count; i++) {
        const tcemu_guess *guess = &guesses->items[i];
        tcemu_guess *last = kept ? &guesses->items[kept - 1] : NULL;
        if (!last || tcemu_simpler_guess(last, guess))
            guesses->items[kept++] = *guess;
        else if (guess->library_evidence > last->library_evidence ||
                 (guess->library_card && guess->library_evidence == last->library_evidence &&
                  strcmp(guess->library_card, last->library_card) < 0))
            *last = *guess;
    }
    guesses->count = kept;
}

tcemu_status tcemu_list_guesses(const tcemu_unit_classes *classes, const tcemu_gemm_args *args,
                                const tcemu_card *const *cards, tcemu_guesses *guesses,
                                tcemu_error *error)
{
    guesses->count = 0;
    for (size_t i = 0; i < classes->count; i++)
        TCEMU_TRY(add_class(&classes->items[i], args, guesses, error));
    const tcemu_model *model = NULL;
    for (size_t i = 0; (model = tcemu_model_at(i)); i++) {
        const char *const *card = class_of(classes, model, NULL) ? model->cards : NULL;
        for (; card && *card; card++)
            TCEMU_TRY(add_built_in_library(*card, classes, args, guesses, error));
    }
    for (; cards && *cards; cards++)
        TCEMU_TRY(add_library(*cards, tcemu_card_name(*cards), classes, args, guesses, error));
    if (guesses->count)
        qsort(guesses->items, guesses->count, sizeof *guesses->items, tcemu_simpler_guess);
    merge_repeats(guesses);
    return TCEMU_OK;
}
