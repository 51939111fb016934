#include "select/cublas/tables_of_card.h"

#include "base/error.h"
#include "select/card.h"
#include "select/find_model.h"

#include <stdlib.h>

enum {
    /* An MI300X's. More of them only allow more splits, so this covers AMD's other cards. */
    MOST_COMPUTE_UNITS = 304
};

static tcemu_status check_card(const tcemu_library *library, const tcemu_plan_table *table,
                               tcemu_error *error)
{
    const tcemu_plan_table *known = library->newest;
    if (table->model == library->model && (!known || tcemu_is_name(known->device, table->device)))
        return TCEMU_OK;
    return TCEMU_FAIL(error, TCEMU_INVALID,
                      "the plan table is for '%.100s', not for %.100s: name the GPU as it does",
                      table->device, known ? known->device : library->model->name);
}

static tcemu_status borrow(tcemu_library *library, const char *card, tcemu_error *error)
{
    const tcemu_model *model = NULL;
    TCEMU_TRY(tcemu_model_find(card, &model, error));
    if (model != library->model)
        return TCEMU_FAIL(error, TCEMU_INVALID,
                          "the plan table says it is like %.100s, which is no %s card", card,
                          library->model->name);
    const char *text = tcemu_builtin_table(card);
    tcemu_plan_table *table = NULL;
    TCEMU_TRY(tcemu_plan_table_read(text, strlen(text), &table, error));
    tcemu_plan_table_free(library->borrowed);
    library->borrowed = table;
    return TCEMU_OK;
}

tcemu_status tcemu_library_add_table(tcemu_library *library, const char *text, size_t length,
                                     tcemu_error *error)
{
    if (!library)
        return TCEMU_FAIL(error, TCEMU_INVALID, "the library is NULL");
    tcemu_plan_table *table = NULL;
    TCEMU_TRY(tcemu_plan_table_read(text, length, &table, error));
    tcemu_status status = check_card(library, table, error);
    if (status == TCEMU_OK && table->like)
        status = borrow(library, table->like, error);
    if (status != TCEMU_OK) {
        tcemu_plan_table_free(table);
        return status;
    }
    if (table->like)
        library->borrowed_evidence = table->is_twin ? TCEMU_INFERRED : TCEMU_ASSUMED;
    table->older = library->newest;
    library->newest = table;
    return TCEMU_OK;
}

tcemu_status tcemu_library_create(const char *gpu, tcemu_library **library, tcemu_error *error)
{
    const tcemu_model *model = NULL;
    TCEMU_TRY(tcemu_model_find(gpu, &model, error));
    tcemu_library *made = calloc(1, sizeof *made);
    if (!made)
        return TCEMU_OUT_OF_MEMORY(error);
    made->model = model;
    const tcemu_card_facts *facts = tcemu_nearest_facts(gpu, model, NULL);
    if (facts)
        made->multiprocessors = (size_t)facts->multiprocessors;
    else if (strcmp(model->vendor, "AMD") == 0)
        made->multiprocessors = MOST_COMPUTE_UNITS;
    const char *text = tcemu_builtin_table(gpu);
    tcemu_status status =
        text ? tcemu_library_add_table(made, text, strlen(text), error) : TCEMU_OK;
    if (status == TCEMU_OK)
        *library = made;
    else
        free(made);
    return status;
}

void tcemu_library_free(tcemu_library *library)
{
    if (library) {
        tcemu_plan_table_free(library->newest);
        tcemu_plan_table_free(library->borrowed);
    }
    free(library);
}
