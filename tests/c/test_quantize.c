/* The quantisers' vector kernels against their definition, and its roundings against the oracle. */
#include "format/value.h"
#include "record/draw.h"
#include "support/harness.h"

#include <math.h>

#ifdef TCEMU_TESTS_HAVE_ORACLE
#include <tcemu/oracle.h>
#define CONVERT tcemu_oracle_convert
#else
#define CONVERT tcemu_convert
#endif

static const tcemu_format elements[] = {TCEMU_E4M3, TCEMU_E5M2, TCEMU_E4M3FNUZ, TCEMU_E5M2FNUZ,
                                        TCEMU_E2M3, TCEMU_E3M2, TCEMU_E2M1};

#define PICK(type, ...)                                                                            \
    ((const type[]){                                                                               \
        __VA_ARGS__})[tcemu_random_bits(random) % TCEMU_COUNT(((const type[]){__VA_ARGS__}))]

/* Values of about one size, anywhere in f32's range. Many have few bits, so that they meet ties. */
static void *draw_values(size_t count, tcemu_format format, uint64_t *random)
{
    void *values = test_allocate(count, tcemu_format_bytes(format));
    int size = PICK(int, 0, 0, -10, 12, -120, -130, -146, 120, 127);
    uint64_t specials = PICK(uint64_t, 0, 0, 1, 8);
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = tcemu_random_bits(random);
        int kept = (bits & 1) ? 30 : (int)(bits >> 1 & 7);
        double value = ldexp(1 + ldexp((double)(bits >> 34 >> (30 - kept)), -kept),
                             size - __builtin_ctzll(bits >> 4 | 1024) * 3);
        if ((bits >> 16 & 1023) < specials)
            value = (bits >> 26 & 1) ? INFINITY : NAN;
        else if ((bits >> 27 & 15) == 0 || i / 64 % 7 == 3)
            value = 0;
        tcemu_store_code(values, (ptrdiff_t)i, format,
                         tcemu_code_from_double(format, (bits >> 31 & 1) ? -value : value));
    }
    return values;
}

typedef struct trial {
    tcemu_blocks blocks;
    tcemu_scale_rule rule;
    tcemu_format from, to;
    const void *values;
} trial;

/* The elements, the scales and the values that they stand for, one after another. */
static char *run_trial(trial *given, const char *kernel, int threads, size_t *bytes)
{
    const tcemu_context context = {.size = sizeof context, .threads = threads, .kernel = kernel};
    tcemu_blocks blocks = given->blocks;
    size_t count = blocks.rows * blocks.columns;
    *bytes = count * (5 + tcemu_format_bytes(given->to));
    char *results = test_allocate(*bytes, 1);
    blocks.elements = results;
    blocks.scales = results + count;
    blocks.context = &context;
    REQUIRE_OK(
        tcemu_quantize_blocks(given->values, given->from, given->rule, &blocks, &test_error));
    REQUIRE_OK(tcemu_dequantize_blocks(&blocks, results + 5 * count, given->to, &test_error));
    return results;
}

static void compare_kernels(trial *given, int threads)
{
    size_t bytes = 0;
    char *wanted = run_trial(given, "scalar", 1, &bytes);
    const char *kernel = NULL;
    for (size_t i = 0; strcmp(kernel = tcemu_kernel_name(i), "scalar") != 0; i++) {
        char *found = run_trial(given, kernel, threads, &bytes);
        const tcemu_block_format *format = given->blocks.format;
        for (size_t at = 0; at < bytes; at++)
            REQUIRE(
                found[at] == wanted[at],
                "%s: byte %zu of %zu x %zu %s as %s under %s, in blocks of %zu x %d, by rule %d",
                kernel, at, given->blocks.rows, given->blocks.columns,
                tcemu_format_names[given->from], tcemu_format_names[format->element],
                tcemu_format_names[format->scale], given->blocks.block_rows, format->block,
                (int)given->rule);
        free(found);
    }
    free(wanted);
}

static void draw_rule(trial *given, uint64_t *random)
{
    tcemu_format scale = given->blocks.format->scale;
    if (scale == TCEMU_UE8M0) {
        given->rule = (tcemu_scale_rule)(tcemu_random_bits(random) % (TCEMU_SCALE_RCEIL + 1));
    } else if (scale == TCEMU_UE4M3) {
        given->blocks.tensor_scale = PICK(double, 0, 0, 1, 0.3, 0x1p-120, 3e38);
    } else {
        given->rule = PICK(tcemu_scale_rule, TCEMU_SCALE_DEFAULT, TCEMU_SCALE_POWER_OF_TWO,
                           TCEMU_SCALE_DIVIDE);
        given->blocks.least_magnitude = PICK(double, 0, 1e-12);
    }
}

TEST_ROWS(every_kernel_gives_the_definitions_bytes, TCEMU_COUNT(elements))
{
    uint64_t seed = (uint64_t)row;
    uint64_t *random = &seed;
    for (int round = 0; round < 60 * test_rounds(); round++) {
        const tcemu_block_format format = {"drawn", elements[row],
                                           PICK(tcemu_format, TCEMU_UE8M0, TCEMU_UE4M3, TCEMU_F32),
                                           PICK(int, 0, 16, 32, 48, 128, 1040)};
        size_t rows = PICK(size_t, 1, 3, 16, 35);
        size_t columns = rows < 16 ? PICK(size_t, 1, 17, 64, 1100) : PICK(size_t, 5, 32, 70);
        trial given = {
            .blocks = {sizeof given.blocks, &format, rows, columns,
                       .block_rows = PICK(size_t, 0, 1, 1, 2, 20, 128)},
            .from = PICK(tcemu_format, TCEMU_F32, TCEMU_BF16, TCEMU_F16, TCEMU_F64, TCEMU_E5M2),
            .to = PICK(tcemu_format, TCEMU_F32, TCEMU_BF16, TCEMU_F16)};
        draw_rule(&given, random);
        char *values = draw_values(2 * rows * columns, given.from, random);
        const ptrdiff_t height = (ptrdiff_t)rows;
        const ptrdiff_t width = (ptrdiff_t)columns;
        const ptrdiff_t layouts[][3] = {
            {0, 0, 0}, {0, 1, height}, {1, 2 * width, 2}, {height * width - 1, -width, -1}};
        const ptrdiff_t *layout = layouts[round % 4];
        given.values = values + layout[0] * (ptrdiff_t)tcemu_format_bytes(given.from);
        given.blocks.row_stride = layout[1];
        given.blocks.column_stride = layout[2];
        compare_kernels(&given, 1);
        free(values);
    }
}

TEST_ROWS(a_tensor_scale_passes_over_what_is_not_finite, 3)
{
    const tcemu_format from = (const tcemu_format[]){TCEMU_F32, TCEMU_BF16, TCEMU_F16}[row];
    const tcemu_block_format format = {"two levels", TCEMU_E2M1, TCEMU_UE4M3, 16};
    const double numbers[] = {1, -INFINITY, NAN, -3, INFINITY, 0, -NAN};
    float values[64];
    for (size_t i = 0; i < TCEMU_COUNT(values); i++)
        tcemu_store_code(values, (ptrdiff_t)i, from,
                         tcemu_code_from_double(from, numbers[i < 32 ? i % 7 : 0]));
    compare_kernels(&(trial){{sizeof(tcemu_blocks), &format, 2, 32, .block_rows = 1},
                             .from = from,
                             .to = TCEMU_F32,
                             .values = values},
                    1);
}

TEST(threads_change_no_byte)
{
    const size_t side = 1030;
    const tcemu_block_format whole = {"one scale", TCEMU_E4M3, TCEMU_F32, 0};
    const tcemu_block_format *formats[] = {&whole, tcemu_block_format_at(5)};
    float *values = test_allocate(side * side, sizeof *values);
    uint64_t random = 1;
    for (size_t i = 0; i < side * side; i++)
        values[i] = (float)(int16_t)tcemu_random_bits(&random) * (float)i;
    for (size_t i = 0; i < TCEMU_COUNT(formats); i++) {
        trial given = {{sizeof given.blocks, formats[i], side, side, .block_rows = i ? 1 : side},
                       .from = TCEMU_F32,
                       .to = TCEMU_BF16,
                       .values = values};
        size_t bytes = 0;
        char *alone = run_trial(&given, tcemu_kernel_name(0), 1, &bytes);
        char *shared = run_trial(&given, tcemu_kernel_name(0), 3, &bytes);
        REQUIRE(memcmp(alone, shared, bytes) == 0, "%s differs", formats[i]->name);
        free(alone);
        free(shared);
    }
    free(values);
}

/* Under a scale of 1: every element and every tie between two, each with both its neighbours. */
TEST_ROWS(elements_are_rounded_as_the_oracle_rounds, TCEMU_COUNT(elements))
{
    const tcemu_block_format format = {"one block", elements[row], TCEMU_UE8M0, 0};
    float values[6 * 256];
    size_t count = 0;
    for (uint64_t code = 0; code <= tcemu_largest_code(format.element); code++) {
        float low = (float)tcemu_code_to_double(format.element, code - (code > 0));
        float high = (float)tcemu_code_to_double(format.element, code);
        for (int i = 0; i < 12; i++) {
            float point = i % 2 ? high : (low + high) / 2;
            point = i < 4 ? point : nextafterf(point, i < 8 ? 0 : INFINITY);
            values[count++] = i & 2 ? -point : point;
        }
    }
    uint8_t wanted[TCEMU_COUNT(values)];
    uint8_t found[TCEMU_COUNT(values)];
    REQUIRE_OK(CONVERT(values, TCEMU_F32, wanted, format.element, count, TCEMU_NEAREST_EVEN,
                       TCEMU_OVERFLOW_SATURATE, NULL, &test_error));
    tcemu_context context = {.size = sizeof context};
    for (size_t i = 0; (context.kernel = tcemu_kernel_name(i)); i++) {
        uint8_t scale = 0;
        tcemu_blocks blocks = {sizeof blocks,      &format, 1, count, found, &scale,
                               .context = &context};
        REQUIRE_OK(
            tcemu_quantize_blocks(values, TCEMU_F32, TCEMU_SCALE_FLOOR, &blocks, &test_error));
        REQUIRE(scale == 127 && memcmp(found, wanted, count) == 0, "%s differs", context.kernel);
    }
}

/* Every byte as an element, under scales of every size. The second tensor scale puts products just
 * beside ties of the 16-bit formats, and the third puts them among bf16's subnormals. */
TEST_ROWS(every_code_is_decoded_as_the_definition_does, TCEMU_COUNT(elements))
{
    enum {
        BLOCK = 16,
        COUNT = 256
    };
    static const float tensor_scales[] = {1, 0x1.01p0F / 3, 0x1.000002p-125F, 0x1.002p110F / 7, -2};
    uint64_t seed = (uint64_t)row;
    uint64_t *random = &seed;
    uint8_t codes[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        codes[i] = (uint8_t)i;
    for (int round = 0; round < 300 * test_rounds(); round++) {
        const tcemu_block_format format = {
            "drawn", elements[row],
            PICK(tcemu_format, TCEMU_UE8M0, TCEMU_UE4M3, TCEMU_UE4M3, TCEMU_F32), BLOCK};
        const tcemu_format to = PICK(tcemu_format, TCEMU_F32, TCEMU_BF16, TCEMU_F16);
        uint64_t scales[COUNT / BLOCK / 2];
        for (size_t i = 0; i < TCEMU_COUNT(scales); i++)
            scales[i] = tcemu_random_bits(random);
        tcemu_context context = {.size = sizeof context, .kernel = "scalar"};
        const tcemu_blocks blocks = {
            sizeof blocks,      &format, 1, COUNT, codes, scales, tensor_scales[round % 5],
            .context = &context};
        float wanted[COUNT];
        float found[COUNT];
        REQUIRE_OK(tcemu_dequantize_blocks(&blocks, wanted, to, &test_error));
        for (size_t i = 0; strcmp(context.kernel = tcemu_kernel_name(i), "scalar") != 0; i++) {
            REQUIRE_OK(tcemu_dequantize_blocks(&blocks, found, to, &test_error));
            REQUIRE(memcmp(found, wanted, COUNT * tcemu_format_bytes(to)) == 0,
                    "%s differs in round %d", context.kernel, round);
        }
    }
}

TEST(what_makes_no_blocks_is_refused)
{
    float values[32] = {0};
    uint8_t codes[40];
    tcemu_block_format format = {"odd", TCEMU_E4M3, TCEMU_F32, 24};
    tcemu_blocks blocks = {sizeof blocks, &format, 2, 16, codes, .scales = codes + 32};
#define REFUSED(rule, words)                                                                       \
    REQUIRE_FAILS(tcemu_quantize_blocks(values, TCEMU_F32, rule, &blocks, &test_error),            \
                  TCEMU_INVALID, words)
    REFUSED(TCEMU_SCALE_DEFAULT, "multiple of 16");
    format.block = 16;
    REFUSED(TCEMU_SCALE_FLOOR, "not for f32 scales");
    blocks.least_magnitude = NAN;
    REFUSED(TCEMU_SCALE_DEFAULT, "least_magnitude");
    blocks.row_stride = PTRDIFF_MAX;
    REFUSED(TCEMU_SCALE_DEFAULT, "address space");
    blocks.row_stride = 0;
    blocks.scales = codes + 31;
    REFUSED(TCEMU_SCALE_DEFAULT, "overlap");
    format.scale = TCEMU_F16;
    REFUSED(TCEMU_SCALE_DEFAULT, "ue8m0, ue4m3 or f32");
}
