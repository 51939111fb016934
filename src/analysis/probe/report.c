#include "analysis/probe/report.h"

#include <stdlib.h>

static const struct {
    const char *name, *question;
} features[TCEMU_FEATURES] = {
    [TCEMU_FOUND_SUBNORMAL_INPUTS] = {"subnormal_inputs", "Do subnormal a and b count?"},
    [TCEMU_FOUND_SUBNORMAL_C] = {"subnormal_c", "Does a subnormal c come through?"},
    [TCEMU_FOUND_SUBNORMAL_OUTPUTS] = {"subnormal_outputs", "Can the result be subnormal?"},
    [TCEMU_FOUND_EXACT_PRODUCTS] = {"exact_products", "Does a product's last bit reach the sum?"},
    [TCEMU_FOUND_PRODUCT_ROUNDING] = {"product_rounding", "How is a lone product rounded?"},
    [TCEMU_FOUND_NORMALIZED_PRODUCTS] = {"normalized_products",
                                         "Is a product normalised before it is aligned?"},
    [TCEMU_FOUND_BLOCK_SIZE] = {"block_size", "How many products are added in one block?"},
    [TCEMU_FOUND_C_ALIGNED] = {"c_aligned", "Do large products cut a small c?"},
    [TCEMU_FOUND_ORDER_MATTERS] = {"order_matters",
                                   "Can moving terms within a block change the result?"},
    [TCEMU_FOUND_ALIGNED_TO_LARGEST] = {"aligned_to_largest",
                                        "Does the largest term cut the others, wherever it is?"},
    [TCEMU_FOUND_FRACTION_BITS] = {"fraction_bits",
                                   "How many bits are kept below the largest exponent?"},
    [TCEMU_FOUND_EXTRA_BITS] = {"extra_bits", "How many more is that than the accumulator has?"},
    [TCEMU_FOUND_TERM_ROUNDING] = {"term_rounding", "How is an aligned term cut?"},
    [TCEMU_FOUND_EXPONENT_FLOOR] = {"exponent_floor",
                                    "What is the least exponent that terms are aligned to?"},
    [TCEMU_FOUND_CARRY_BITS] = {"carry_bits",
                                "How many bits has the adder above the largest term?"},
    [TCEMU_FOUND_NORMALIZATION] = {"normalization", "Which sums are normalised?"},
    [TCEMU_FOUND_RESULT_BITS] = {"result_bits", "How many fraction bits does the result keep?"},
    [TCEMU_FOUND_ROUNDING] = {"rounding", "How is the sum rounded?"},
    [TCEMU_FOUND_NON_MONOTONIC] = {"non_monotonic", "Can a larger c give a smaller result?"},
};

typedef struct owned_finding {
    tcemu_finding finding;
    char value[TCEMU_VALUE_SIZE];
    tcemu_witness witnesses[TCEMU_MOST_WITNESSES];
    const tcemu_witness *list[TCEMU_MOST_WITNESSES + 1];
} owned_finding;

/* One allocation. The public report comes first, so that its address is this one's. */
typedef struct owned_report {
    tcemu_probe_report report;
    tcemu_unit unit;
    owned_finding findings[TCEMU_FEATURES];
    const tcemu_finding *list[TCEMU_FEATURES + 1];
    double values[];
} owned_report;

enum {
    ARRAYS = 4 /* Of a witness. */
};

/* Products that are zero at the end say nothing, and are left out. */
static size_t useful_k(const tcemu_signature *signature, const tcemu_case *item)
{
    size_t k = item->k;
    while (k > 0 && !tcemu_load_code(item->a, (ptrdiff_t)k - 1, signature->a) &&
           !tcemu_load_code(item->b, (ptrdiff_t)k - 1, signature->b))
        k--;
    return k;
}

static const double *copy_values(const void *codes, tcemu_format format, size_t k, size_t repeat,
                                 double **room)
{
    if (!codes)
        return NULL;
    double *values = *room;
    for (size_t i = 0; i < k; i++)
        values[i] =
            tcemu_code_to_double(format, tcemu_load_code(codes, (ptrdiff_t)(i / repeat), format));
    *room += k;
    return values;
}

static tcemu_witness copy_witness(const tcemu_signature *signature, const tcemu_case *item,
                                  double **room)
{
    size_t k = useful_k(signature, item);
    tcemu_witness witness = {.k = k,
                             .c = tcemu_code_to_double(signature->c, item->c),
                             .d = tcemu_code_to_double(signature->d, item->d)};
    witness.a = copy_values(item->a, signature->a, k, 1, room);
    witness.b = copy_values(item->b, signature->b, k, 1, room);
    witness.scale_a = copy_values(item->scale_a, signature->scale, k, signature->scale_block, room);
    witness.scale_b = copy_values(item->scale_b, signature->scale, k, signature->scale_block, room);
    return witness;
}

static void copy_findings(const tcemu_examination *exam, owned_report *owned)
{
    double *room = owned->values;
    for (int feature = 0; feature < TCEMU_FEATURES; feature++) {
        const tcemu_note *note = &exam->notes[feature];
        owned_finding *copy = &owned->findings[feature];
        memcpy(copy->value, note->value, sizeof copy->value);
        for (int i = 0; i < note->witness_count; i++) {
            copy->witnesses[i] = copy_witness(&exam->box.signature, note->witnesses[i], &room);
            copy->list[i] = &copy->witnesses[i];
        }
        copy->finding = (tcemu_finding){features[feature].name, features[feature].question,
                                        note->value[0] ? copy->value : "unknown", copy->list};
        owned->list[feature] = &copy->finding;
    }
}

static int number_found(const char *value)
{
    char *end = NULL;
    long number = strtol(value, &end, 10);
    return end == value ? TCEMU_UNKNOWN : (int)number;
}

tcemu_status tcemu_probe_report_create(const tcemu_examination *exam, size_t results,
                                       size_t mismatches, const tcemu_probe_report **report,
                                       tcemu_error *error)
{
    size_t values = 0;
    for (int feature = 0; feature < TCEMU_FEATURES; feature++) {
        for (int i = 0; i < exam->notes[feature].witness_count; i++)
            values += ARRAYS * exam->notes[feature].witnesses[i]->k;
    }
    owned_report *owned = calloc(1, sizeof *owned + values * sizeof(double));
    if (!owned)
        return TCEMU_OUT_OF_MEMORY(error);
    copy_findings(exam, owned);
    owned->unit = exam->guess;
    bool fused = !mismatches && exam->guess.summation == TCEMU_SUM_FUSED;
    bool aligns = fused || (!mismatches && exam->guess.summation == TCEMU_SUM_STAGED);
    /* Where F is only bounded, the unit has a value that no input shows. */
    const char *fraction = exam->notes[TCEMU_FOUND_FRACTION_BITS].value;
    /* A block that is at least as long as the instruction is the whole of it. */
    const char *block = exam->notes[TCEMU_FOUND_BLOCK_SIZE].value;
    block += strspn(block, ">=");
    owned->report = (tcemu_probe_report){
        .findings = owned->list,
        .results = results,
        .mismatches = mismatches,
        .closest = &owned->unit,
        .fused = fused,
        .block_size = aligns ? owned->unit.block_size : number_found(block),
        .fraction_bits =
            aligns && fraction[0] != '>' ? owned->unit.fraction_bits : number_found(fraction)};
    *report = &owned->report;
    return TCEMU_OK;
}

void tcemu_probe_report_free(const tcemu_probe_report *report)
{
    free((void *)report);
}
