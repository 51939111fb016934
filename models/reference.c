/* Two references to hold a GPU against: a chain of IEEE fused multiply-adds, and the exact sum
 * rounded once. Both round to nearest even. */
#include "tables.h"

#define REFERENCE(a, b, d, name, how, block)                                                       \
    ENTRY(name "." #d "." #a "." #b, 1, 1, 1, UNIT(FORMATS(d, a, b), IEEE_UNIT(how, block)),       \
          TCEMU_LITERATURE, "IEEE 754-2019")
#define NARROW_INPUTS(...)                                                                         \
    REFERENCE(f16, f16, __VA_ARGS__), REFERENCE(bf16, bf16, __VA_ARGS__),                          \
        REFERENCE(f32, f32, __VA_ARGS__), REFERENCE(tf32, tf32, __VA_ARGS__),                      \
        EACH_F8F6F4_PAIR(REFERENCE, __VA_ARGS__), REFERENCE(e4m3fnuz, e4m3fnuz, __VA_ARGS__),      \
        REFERENCE(e4m3fnuz, e5m2fnuz, __VA_ARGS__), REFERENCE(e5m2fnuz, e4m3fnuz, __VA_ARGS__),    \
        REFERENCE(e5m2fnuz, e5m2fnuz, __VA_ARGS__)
#define ENTRIES(...)                                                                               \
    NARROW_INPUTS(f32, __VA_ARGS__), NARROW_INPUTS(f16, __VA_ARGS__),                              \
        NARROW_INPUTS(f64, __VA_ARGS__), REFERENCE(f64, f64, f64, __VA_ARGS__)

static const tcemu_instruction fma_instructions[] = {ENTRIES("fma", FMA, 1)};
static const tcemu_instruction exact_instructions[] = {ENTRIES("exact", EXACT, TCEMU_ALL_OF_K)};
static const char *const no_names[] = {NULL};

const tcemu_model_table tcemu_fma_reference = {
    .model = {.name = "fma", .vendor = "reference", .cards = no_names, .targets = no_names},
    INSTRUCTIONS(fma_instructions),
};
const tcemu_model_table tcemu_exact_reference = {
    .model = {.name = "exact", .vendor = "reference", .cards = no_names, .targets = no_names},
    INSTRUCTIONS(exact_instructions),
};
