#include "ops/op_plan.h"

#include <string.h>

const char *tcemu_op_kind_name(const tcemu_op_kind *kind)
{
    return kind ? kind->table.owner : NULL;
}

const tcemu_parameter *tcemu_op_kind_parameter(const tcemu_op_kind *kind, size_t index)
{
    return kind ? tcemu_fields_at(&kind->table, index) : NULL;
}

void tcemu_op_plan_write(const tcemu_op_kind *kind, const void *own, tcemu_op_plan *plan)
{
    *plan = (tcemu_op_plan){.kind = kind};
    memcpy(plan->values, own, kind->size);
}

void tcemu_op_plan_init(const tcemu_op_kind *kind, tcemu_op_plan *plan)
{
    if (kind && plan)
        tcemu_op_plan_write(kind, kind->defaults, plan);
}

static bool is_in_range(const tcemu_field *field, int value)
{
    const tcemu_parameter *parameter = &field->parameter;
    if (!field->names)
        return (value >= parameter->minimum && value <= parameter->maximum) ||
               (parameter->word && value == field->word_value);
    int count = 0;
    while (field->names[count])
        count++;
    return value >= 0 && value < count;
}

/* The values are in the caller's hands, so they may be anything. */
static tcemu_status check(const tcemu_op_plan *plan, tcemu_error *error)
{
    if (!plan || !plan->kind)
        return TCEMU_FAIL(error, TCEMU_INVALID, "the plan is NULL, or has no kind");
    const tcemu_fields *table = &plan->kind->table;
    for (const tcemu_field *field = table->fields; field < table->fields + table->count; field++) {
        int value = plan->values[field->offset / sizeof(int)];
        if (!is_in_range(field, value))
            return TCEMU_FAIL(error, TCEMU_INVALID, "%s cannot be %d in a plan for %s",
                              field->parameter.name, value, table->owner);
    }
    return TCEMU_OK;
}

tcemu_status tcemu_op_plan_set(tcemu_op_plan *plan, const char *name, const char *value,
                               tcemu_error *error)
{
    TCEMU_TRY(check(plan, error));
    return tcemu_fields_set(&plan->kind->table, plan->values, name, value, error);
}

tcemu_status tcemu_op_plan_get(const tcemu_op_plan *plan, const char *name,
                               char value[TCEMU_VALUE_SIZE], tcemu_error *error)
{
    TCEMU_TRY(check(plan, error));
    return tcemu_fields_get(&plan->kind->table, plan->values, name, value, error);
}

tcemu_status tcemu_op_plan_read(const tcemu_op_choice *choice, const tcemu_op_kind *kind, void *own,
                                tcemu_error *error)
{
    if (!choice || choice->plan.kind != kind)
        return TCEMU_FAIL(error, TCEMU_INVALID, "the choice holds no plan for %s",
                          kind->table.owner);
    TCEMU_TRY(check(&choice->plan, error));
    memcpy(own, choice->plan.values, kind->size);
    return TCEMU_OK;
}
