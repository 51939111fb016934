/* Test vectors, against the oracle and against the H100's compact recordings. */
#include "record/as_recording.h"
#include "record/emulate.h"
#include "record/neighbours.h"
#include "record/tiles.h"
#include "record/vector_file.h"
#include "support/units.h"
#include "unit/unit.h"

#include <tcemu/oracle.h>

static struct vector_series series_of(const tcemu_choice *choice, int k, uint64_t seed)
{
    struct vector_series series;
    REQUIRE_OK(vectors_start(&series, choice, k, 0, seed, &test_error));
    return series;
}

static tcemu_choice choice_of(const tcemu_model *model, const tcemu_instruction *entry)
{
    return (tcemu_choice){model, entry,           entry->unit,
                          false, entry->evidence, .source = entry->source};
}

/* Reading the text as its own comments say */

typedef struct column {
    int lsb, elements, bits;
    tcemu_format format;
    uint64_t codes[CARD_MAX_K];
} column;

static column find_column(const char *text, const char *name)
{
    column found = {0};
    char *row = strstr(text, tcemu_phrase_of("\n//   %s ", name).text);
    if (!row)
        return found;
    found.lsb = (int)strtol(row + strlen("\n//   ") + strlen(name), &row, 10);
    found.elements = (int)strtol(row, &row, 10);
    found.bits = (int)strtol(row, &row, 10);
    char format[16];
    REQUIRE(sscanf(row, "%15s", format) == 1, "%s has no format", name);
    REQUIRE_OK(tcemu_format_parse(*format == '-' ? "u8" : format, &found.format, &test_error));
    return found;
}

/* Gives the elements as a row, or as a column if `down`. */
static tcemu_matrix read_column(column *field, const char *line, bool down)
{
    static const char hex[] = "0123456789abcdef";
    uint8_t digits[2 * CARD_MAX_K * 16 + 256] = {0};
    size_t count = 0;
    for (size_t at = strcspn(line, "\n"); at-- > 0;) {
        REQUIRE(line[at] == '_' || strchr(hex, line[at]), "%c is no digit", line[at]);
        if (line[at] != '_')
            digits[count++] = (uint8_t)(strchr(hex, line[at]) - hex);
    }
    for (int i = 0; i < field->elements; i++) {
        uint64_t code = 0;
        for (int bit = 0, at = field->lsb + i * field->bits; bit < field->bits; bit++, at++)
            code |= (uint64_t)(digits[at / 4] >> at % 4 & 1) << bit;
        tcemu_store_code(field->codes, i, field->format, code);
    }
    return (tcemu_matrix){field->elements ? field->codes : NULL, field->format, down, !down, 0};
}

static uint64_t oracle_result(const tcemu_unit *unit, tcemu_gemm_args args, tcemu_format format)
{
    uint64_t d = 0;
    args.d = (tcemu_output){&d, format, 1, 1, 0};
    REQUIRE_OK(tcemu_oracle_gemm(unit, &args, &test_error));
    return tcemu_load_code(&d, 0, format);
}

/* Half of a is stored, and a NaN in b reaches the result exactly there. */
static void check_stored(const tcemu_unit *unit, tcemu_gemm_args args, const column *stored,
                         column *b, const column *d)
{
    uint64_t plain = tcemu_load_code(d->codes, 0, d->format);
    double value = tcemu_code_to_double(d->format, plain);
    int count = 0;
    for (int i = 0; i < stored->elements; i++) {
        bool is_stored = tcemu_load_code(stored->codes, i, stored->format);
        count += is_stored;
        if (b->format != TCEMU_TF32 || value - value != 0)
            continue;
        uint64_t own = tcemu_load_code(b->codes, i, b->format);
        tcemu_store_code(b->codes, i, b->format, UINT64_MAX);
        REQUIRE((oracle_result(unit, args, d->format) != plain) == is_stored, "element %d of %s", i,
                unit_text(unit));
        tcemu_store_code(b->codes, i, b->format, own);
    }
    REQUIRE(2 * count == stored->elements, "%d are stored: %s", count, unit_text(unit));
}

static void check_text(const struct vector_series *series, uint64_t count)
{
    const tcemu_unit *unit = series->choice->unit;
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    REQUIRE(stream, "out of memory");
    REQUIRE_OK(
        vector_file_write(stream, &(struct vector_file){series, .count = count}, &test_error));
    fclose(stream);
    column a = find_column(text, "a"), b = find_column(text, "b"), c = find_column(text, "c");
    column d = find_column(text, "d"), stored = find_column(text, "stored");
    column scale_a = find_column(text, "scale_a"), scale_b = find_column(text, "scale_b");
    REQUIRE(!stored.elements == !unit->sparsity, "%s", unit_text(unit));
    for (const char *line = text; *line; line = strchr(line, '\n') + 1) {
        if (*line == '/')
            continue;
        tcemu_gemm_args args;
        tcemu_gemm_args_init(&args, sizeof args);
        args.m = args.n = 1;
        args.k = (size_t)a.elements;
        args.a = read_column(&a, line, false);
        args.b = read_column(&b, line, true);
        args.c = read_column(&c, line, false);
        args.scale_a = read_column(&scale_a, line, false);
        args.scale_b = read_column(&scale_b, line, true);
        read_column(&d, line, false);
        read_column(&stored, line, false);
        REQUIRE(oracle_result(unit, args, d.format) == tcemu_load_code(d.codes, 0, d.format),
                "%s: %.*s", unit_text(unit), (int)strcspn(line, "\n"), line);
        check_stored(unit, args, &stored, &b, &d);
        count--;
    }
    REQUIRE(count == 0, "the number of lines is wrong");
    free(text);
}

TEST(every_instruction_has_vectors_with_the_oracles_results)
{
    const tcemu_model *model = NULL;
    const tcemu_instruction *entry = NULL;
    for (size_t i = 0; (entry = instruction_at(i, &model)); i++) {
        tcemu_choice choice = choice_of(model, entry);
        struct vector_series series = series_of(&choice, 0, i);
        check_text(&series, series.kind_count * (size_t)test_rounds());
    }
}

TEST(so_has_any_unit_with_any_number_of_products)
{
    uint64_t random = 1;
    for (int i = 0; i < 200 * test_rounds(); i++) {
        tcemu_unit *unit = random_unit(&random);
        int multiple = unit->scale_format ? unit->scale_block : 1 << unit->sparsity;
        tcemu_choice choice = {.unit = unit, .changed = true, .source = "random"};
        struct vector_series series = series_of(&choice, multiple * (1 + i % 7), (uint64_t)i);
        check_text(&series, i ? 28 : 600);
        tcemu_unit_free(unit);
    }
}

/* The H100's recordings */

typedef struct comparison {
    tcemu_choice choice;
    struct vector_series series;
    io_recording recording;
    struct card_tiles recorded, vectors;
    size_t drawn, changes;
} comparison;

static void start(comparison *self, const tcemu_model *hopper, const tcemu_instruction *entry,
                  uint64_t seed, size_t count)
{
    *self = (comparison){.choice = choice_of(hopper, entry)};
    self->series = series_of(&self->choice, 0, seed);
    tcemu_phrase path =
        tcemu_phrase_of(SOURCE_DIR "/validate/recordings/h100-compact/%s.safetensors", entry->name);
    REQUIRE_OK(io_recording_load(path.text, &self->recording, &test_error));
    REQUIRE_OK(io_recording_set_formats(&self->recording, entry->unit, &test_error));
    self->recorded = tiles_of(&self->recording);
    REQUIRE(tiles_allocate(&self->vectors, &self->series.instruction, count, 1, 1), "no memory");
}

static void finish(comparison *self)
{
    io_recording_free(&self->recording);
    tiles_free(&self->vectors);
}

/* The floating-point recordings begin with 28 tiles of seed 1. So this also shows that the drawing
 * does not depend on the compiler or the machine. */
TEST(the_first_vectors_of_seed_1_are_what_an_h100_was_given_and_gave)
{
    const tcemu_model *hopper = NULL;
    const tcemu_instruction *entry = NULL;
    size_t compared = 0;
    REQUIRE_OK(tcemu_model_find("hopper", &hopper, &test_error));
    for (size_t i = 0; (entry = tcemu_model_instruction(hopper, i)); i++) {
        if (tcemu_is_integer(entry->unit->a_format))
            continue;
        comparison self;
        start(&self, hopper, entry, 1, 2 * (size_t)CASE_KINDS);
        const struct card_instruction *it = &self.series.instruction;
        size_t count = self.vectors.count, k = (size_t)it->k;
        struct card_tiles card;
        REQUIRE(tiles_allocate(&card, it, count, 1, 1), "no memory");
        for (size_t j = 0; j < count; j++, compared++)
            tiles_copy_result(it, &self.recorded, (struct place){j, j / CASE_KINDS, j / CASE_KINDS},
                              &card, (struct place){.tile = j});
        REQUIRE_OK(vectors_fill(&self.series, 0, &self.vectors, &test_error));
        REQUIRE(!memcmp(card.a, self.vectors.a, count * k * tcemu_format_bytes(it->a)) &&
                    !memcmp(card.b, self.vectors.b, count * k * tcemu_format_bytes(it->b)) &&
                    !memcmp(card.c, self.vectors.c, count * tcemu_format_bytes(it->c)),
                "%s has other inputs", entry->name);
        REQUIRE(!memcmp(card.d, self.vectors.d, count * tcemu_format_bytes(it->d)),
                "%s has other results", entry->name);
        tiles_free(&card);
        finish(&self);
    }
    ck_assert_uint_gt(compared, 2000);
}

static bool fails(const comparison *self, const struct card_tiles *tiles, const tcemu_unit *unit)
{
    uint64_t mismatches = 0;
    tcemu_status status =
        tiles_count_mismatches(tiles, &self->series.instruction, unit, &mismatches, &test_error);
    REQUIRE(status == TCEMU_OK || strstr(test_error.message, "sparse A"), "%s", test_error.message);
    return status != TCEMU_OK || mismatches;
}

static bool require_caught(const struct neighbour *change, void *context)
{
    comparison *self = context;
    if (!fails(self, &self->recorded, change->unit))
        return false;
    self->changes++;
    for (size_t first = 0; first < self->vectors.count; first += 100) {
        struct card_tiles some = tiles_at(&self->vectors, &self->series.instruction, first);
        some.count = 100;
        if (first == self->drawn) {
            REQUIRE_OK(vectors_fill(&self->series, first, &some, &test_error));
            self->drawn += some.count;
        }
        if (fails(self, &some, change->unit))
            return true;
    }
    test_fail(__FILE__, __LINE__, "%s with %s=%s passes", self->series.instruction.name,
              change->parameter, change->value);
}

/* Dense wgmma into f32, or with TCEMU_ROUNDS=2 every instruction, which takes most of a minute. */
TEST(the_default_vectors_catch_each_changed_parameter_that_a_recording_does)
{
    const tcemu_model *hopper = NULL;
    const tcemu_instruction *entry = NULL;
    size_t changes = 0;
    REQUIRE_OK(tcemu_model_find("hopper", &hopper, &test_error));
    for (size_t i = 0; (entry = tcemu_model_instruction(hopper, i)); i++) {
        if (test_rounds() == 1 &&
            !(strstr(entry->name, "wgmma.m") && entry->unit->accumulator == TCEMU_F32))
            continue;
        comparison self;
        start(&self, hopper, entry, 0, VECTORS_DEFAULT_COUNT);
        REQUIRE_OK(neighbours_visit(entry->unit, require_caught, &self, &test_error));
        changes += self.changes;
        finish(&self);
    }
    ck_assert_uint_gt(changes, test_rounds() == 1 ? 500 : 17000);
}
