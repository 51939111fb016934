#include "analysis/fit/space.h"

#include "base/error.h"
#include "base/fields.h"

#include <stdlib.h>
#include <tcemu/model.h>

#define AT(field) offsetof(tcemu_unit, field)

/* No sum of 256 products, or of 256 scaled FP8 products in a group, carries further. */
enum {
    MOST_CARRIES = 11,
    MOST_SCALED_CARRIES = 44
};

/* Whether a parameter has no axis. The signature sets most of these. A NaN's tag has too many
 * values to try: it comes with a known datapath, or not at all. */
static bool is_given(size_t offset)
{
    return offset == AT(a_format) || offset == AT(b_format) || offset == AT(c_format) ||
           offset == AT(d_format) || offset == AT(scale_format) || offset == AT(scale_block) ||
           offset == AT(sparsity) || offset == AT(product) || offset == AT(nan_tag);
}

static void add_range(tcemu_axis *axis, int low, int high)
{
    for (int value = low; value <= high; value++)
        axis->values[axis->count++] = value;
}

static void add_value(tcemu_axis *axis, int value)
{
    add_range(axis, value, value);
}

/* Below the least exponent of any term, a floor is none. Far above the largest, all is cut. */
static void add_floors(tcemu_axis *axis, const tcemu_signature *signature,
                       const tcemu_parameter *limits)
{
    int low = tcemu_tiny_exponent(signature->a) + tcemu_tiny_exponent(signature->b);
    int high = tcemu_max_exponent(signature->a) + tcemu_max_exponent(signature->b);
    if (signature->scale) {
        low += 2 * tcemu_tiny_exponent(signature->scale);
        high += 2 * tcemu_max_exponent(signature->scale);
    }
    low = tcemu_min(low, tcemu_min_exponent(signature->c));
    high = tcemu_max(high, tcemu_max_exponent(signature->c)) + 68;
    add_value(axis, TCEMU_NO_FLOOR);
    add_range(axis, tcemu_max(low + 1, limits->minimum), tcemu_min(high, limits->maximum));
}

/* Fills the axis of a parameter whose values are ordered, and says whether it is one. */
static bool fill_graded(tcemu_axis *axis, const tcemu_space *space, const tcemu_parameter *limits)
{
    if (axis->offset == AT(fraction_bits)) {
        add_range(axis, limits->minimum, limits->maximum);
    } else if (axis->offset == AT(exponent_floor)) {
        add_floors(axis, &space->signature, limits);
    } else if (axis->offset == AT(carry_bits)) {
        add_range(axis, 0, space->signature.scale ? MOST_SCALED_CARRIES : MOST_CARRIES);
        add_value(axis, TCEMU_UNLIMITED);
    } else if (axis->offset == AT(c_reach) || axis->offset == AT(normalized_bits)) {
        add_range(axis, limits->minimum, limits->maximum);
        add_value(axis, 0);
    } else if (axis->offset == AT(result_bits)) {
        add_range(axis, 1,
                  tcemu_max(tcemu_formats[space->plain.accumulator].fraction_bits,
                            tcemu_formats[TCEMU_F32].fraction_bits) -
                      1);
        add_value(axis, TCEMU_FULL_WIDTH);
    }
    return axis->count > 0;
}

/* The default comes first. */
static void add_accumulators(tcemu_axis *axis, const tcemu_space *space)
{
    static const tcemu_format formats[] = {TCEMU_F32, TCEMU_F16, TCEMU_BF16, TCEMU_F64};
    add_value(axis, (int)space->plain.accumulator);
    for (size_t i = 0; i < TCEMU_COUNT(formats); i++) {
        if (formats[i] != space->plain.accumulator)
            add_value(axis, (int)formats[i]);
    }
}

static void fill(tcemu_axis *axis, const tcemu_space *space, const tcemu_field *field)
{
    const tcemu_parameter *limits = &field->parameter;
    axis->graded = fill_graded(axis, space, limits);
    if (axis->graded)
        return;
    if (axis->offset == AT(widen_to)) {
        add_value(axis, TCEMU_NO_FORMAT);
        add_range(axis, TCEMU_BF16, TCEMU_F16);
        add_value(axis, TCEMU_F32);
    } else if (axis->offset == AT(round_through)) {
        add_value(axis, TCEMU_NO_FORMAT);
        add_value(axis, TCEMU_F32);
    } else if (axis->offset == AT(accumulator)) {
        add_accumulators(axis, space);
    } else if (field->names) {
        for (int choice = 0; field->names[choice]; choice++)
            add_value(axis, choice);
    } else {
        axis->counts = true;
        add_range(axis, limits->minimum, limits->maximum);
        if (limits->word)
            add_value(axis, field->word_value);
    }
}

static tcemu_status add_axis(tcemu_space *space, const tcemu_field *field, tcemu_error *error)
{
    enum {
        MOST_CHOICES = 64
    };
    tcemu_axis *axis = &space->axes[space->axis_count++];
    int room = field->parameter.maximum - field->parameter.minimum + MOST_CHOICES;
    *axis = (tcemu_axis){.name = field->parameter.name,
                         .offset = field->offset,
                         .values = calloc((size_t)room, sizeof(int))};
    if (!axis->values)
        return TCEMU_OUT_OF_MEMORY(error);
    fill(axis, space, field);
    return TCEMU_OK;
}

static void take_formats(const tcemu_signature *signature, tcemu_unit *unit)
{
    unit->a_format = signature->a;
    unit->b_format = signature->b;
    unit->c_format = signature->c == unit->accumulator ? TCEMU_NO_FORMAT : signature->c;
    unit->d_format = signature->d == unit->accumulator ? TCEMU_NO_FORMAT : signature->d;
    unit->scale_format = signature->scale;
    unit->scale_block = (int)signature->scale_block;
    unit->sparsity =
        (tcemu_sparsity)(signature->sparse_group ? __builtin_ctzll(signature->sparse_group) : 0);
}

tcemu_status tcemu_space_create(const tcemu_signature *signature, tcemu_space *space,
                                tcemu_error *error)
{
    *space = (tcemu_space){.signature = *signature,
                           .most_block = tcemu_min((int)signature->k, TCEMU_MAX_BLOCK_SIZE)};
    tcemu_unit *defaults = NULL;
    TCEMU_TRY(tcemu_unit_create(NULL, &defaults, error));
    tcemu_unit *plain = &space->plain;
    *plain = *defaults;
    tcemu_unit_free(defaults);
    plain->accumulator = tcemu_format_holds(signature->d, signature->c)   ? signature->d
                         : tcemu_format_holds(signature->c, signature->d) ? signature->c
                                                                          : TCEMU_F32;
    plain->block_size =
        tcemu_clamp(plain->block_size, (int)signature->sparse_group, (int)signature->k);
    take_formats(signature, plain);
    TCEMU_TRY(tcemu_unit_check(plain, error));

    for (size_t i = 0; tcemu_unit_parameter(i); i++) {
        /* A parameter is the first member of its row in the table of fields. */
        const tcemu_field *field = (const tcemu_field *)tcemu_unit_parameter(i);
        if (!is_given(field->offset))
            TCEMU_TRY(add_axis(space, field, error));
    }
    return TCEMU_OK;
}

void tcemu_space_free(tcemu_space *space)
{
    for (int i = 0; i < space->axis_count; i++)
        free(space->axes[i].values);
    space->axis_count = 0;
}

/* Whether a block of zero products leaves any result as it is. If so, no input shows how many
 * blocks make a step. */
static bool passes_results_on(const tcemu_unit *unit)
{
    return unit->summation == TCEMU_SUM_FUSED && unit->fraction_bits >= tcemu_result_bits(unit) &&
           unit->exponent_floor <= tcemu_min_exponent(unit->accumulator) &&
           (unit->flush_outputs || !unit->flush_inputs) && !tcemu_narrows_each_step(unit);
}

static void reset_unused(const tcemu_unit *plain, tcemu_unit *unit)
{
    if (unit->summation != TCEMU_SUM_STAGED)
        memset(&unit->stage_size, 0, AT(tag_invalid) + sizeof(int) - AT(stage_size));
    if (unit->stage_size == unit->block_size)
        unit->stage_size = 0;
    if (unit->summation != TCEMU_SUM_EXACT)
        unit->unsigned_zero = false;
    if (!unit->c_format)
        unit->widen_c = false;
    if (unit->summation != TCEMU_SUM_FUSED && unit->summation != TCEMU_SUM_STAGED) {
        unit->fraction_bits = plain->fraction_bits;
        unit->term_rounding = plain->term_rounding;
        unit->normalize_products = plain->normalize_products;
        unit->exponent_floor = plain->exponent_floor;
        unit->carry_bits = plain->carry_bits;
    }
    if (unit->summation != TCEMU_SUM_FUSED || !unit->scale_format)
        unit->group_size = 0;
    if (unit->carry_bits == TCEMU_UNLIMITED)
        unit->carry_overflow = plain->carry_overflow;
    if (unit->blocks_per_step == 1 || unit->interleave == unit->block_size)
        unit->interleave = 0;
    if (!unit->interleave && unit->c_join == TCEMU_C_WITH_PRODUCTS && passes_results_on(unit))
        unit->blocks_per_step = 1;
    if (unit->widen_to == unit->a_format && unit->widen_to == unit->b_format)
        unit->widen_to = TCEMU_NO_FORMAT;
    if (unit->result_bits >= tcemu_formats[unit->accumulator].fraction_bits)
        unit->result_bits = TCEMU_FULL_WIDTH;
}

bool tcemu_space_settle(const tcemu_space *space, tcemu_unit *unit)
{
    take_formats(&space->signature, unit);
    reset_unused(&space->plain, unit);
    return unit->block_size <= space->most_block && tcemu_step_size(unit) <= space->signature.k &&
           tcemu_unit_check(unit, NULL) == TCEMU_OK;
}

bool tcemu_space_move(const tcemu_space *space, const tcemu_unit *unit, const tcemu_axis *axis,
                      int index, tcemu_unit *moved)
{
    *moved = *unit;
    *tcemu_axis_field(axis, moved) = axis->values[index];
    return tcemu_space_settle(space, moved) && !tcemu_same_unit(moved, unit) &&
           *tcemu_axis_field(axis, moved) == axis->values[index];
}

size_t tcemu_known_datapaths(const tcemu_space *space, tcemu_unit units[TCEMU_MOST_DATAPATHS])
{
    size_t count = 0;
    const tcemu_instruction *instruction = NULL;
    for (size_t i = 0; tcemu_model_at(i); i++) {
        for (size_t j = 0; (instruction = tcemu_model_instruction(tcemu_model_at(i), j)); j++) {
            tcemu_unit unit = *instruction->unit;
            bool wanted = unit.accumulator == space->plain.accumulator &&
                          count < TCEMU_MOST_DATAPATHS && tcemu_space_settle(space, &unit);
            for (size_t seen = 0; wanted && seen < count; seen++)
                wanted = !tcemu_same_unit(&unit, &units[seen]);
            if (wanted)
                units[count++] = unit;
        }
    }
    return count;
}

int tcemu_axis_index(const tcemu_axis *axis, const tcemu_unit *unit)
{
    int value = *(const int *)((const char *)unit + axis->offset);
    int nearest = 0;
    for (int i = 1; i < axis->count; i++) {
        if (abs(axis->values[i] - value) < abs(axis->values[nearest] - value))
            nearest = i;
    }
    return nearest;
}
