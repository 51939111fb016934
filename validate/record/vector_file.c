#include "record/vector_file.h"

#include "base/sizes.h"
#include "io/vectors.h"
#include "record/tiles.h"
#include "unit/sparse.h"

#include <ctype.h>
#include <inttypes.h>

enum {
    VECTORS_AT_ONCE = 256,
    MOST_FIELD_DIGITS = CARD_MAX_K * 64 / 4,
    COMMENT_COLUMNS = 100,
    KIND_NAME_BYTES = 16
};

static int digits_of(const struct vector_field *field)
{
    return (field->elements * field->bits + 3) / 4;
}

static struct vector_field operand(const char *name, const char *meaning, tcemu_format format,
                                   int elements)
{
    int bits = format == TCEMU_UE4M3 ? 8 : tcemu_format_bits(format);
    return (struct vector_field){name, meaning, format, elements, bits, 0};
}

struct vector_layout vector_layout_of(const struct vector_series *series)
{
    const struct card_instruction *it = &series->instruction;
    struct vector_layout layout = {
        .fields = {
            [VECTOR_KIND] = {"kind", "the kind of case", .elements = 1, .bits = 8},
            [VECTOR_A] = operand("a", "a row of A", it->a, it->k),
            [VECTOR_B] = operand("b", "a column of B", it->b, it->k),
            [VECTOR_STORED] = {"stored", "1 for each element that the sparse A stores",
                               .elements = it->sparse_group ? it->k : 0, .bits = 1},
            [VECTOR_SCALE_A] = operand("scale_a", "a's block scales", it->scale, it->scale_blocks),
            [VECTOR_SCALE_B] = operand("scale_b", "b's block scales", it->scale, it->scale_blocks),
            [VECTOR_C] = operand("c", "the addend", it->c, 1),
            [VECTOR_D] = operand("d", "the expected result", it->d, 1)}};
    for (int part = VECTOR_PARTS - 1; part >= 0; part--) {
        layout.fields[part].lsb = layout.width;
        layout.width += 4 * digits_of(&layout.fields[part]);
    }
    return layout;
}

/* The comments at the head of both files */

/* Begins a comment, which put_words continues. */
static int put_label(FILE *stream, const char *label)
{
    return fprintf(stream, "\n// %-11s", label);
}

static void put_words(FILE *stream, int *column, const char *text)
{
    while (*(text += strspn(text, " "))) {
        int length = (int)strcspn(text, " ");
        if (*column + length >= COMMENT_COLUMNS)
            *column = put_label(stream, "");
        *column += fprintf(stream, " %.*s", length, text);
        text += length;
    }
}

static void put_item(FILE *stream, const char *label, tcemu_phrase text)
{
    int column = put_label(stream, label);
    put_words(stream, &column, text.text);
}

static tcemu_phrase parameters_of(const tcemu_unit *unit)
{
    tcemu_phrase words = {""};
    const tcemu_parameter *parameter = NULL;
    for (size_t i = 0; (parameter = tcemu_unit_parameter(i)); i++) {
        char value[TCEMU_VALUE_SIZE];
        tcemu_unit_get(unit, parameter->name, value, NULL);
        tcemu_phrase_add(&words, "%s=%s ", parameter->name, value);
    }
    return words;
}

static void put_origin(FILE *stream, const char *mark, const struct vector_file *file)
{
    const struct vector_series *series = file->series;
    const tcemu_choice *choice = series->choice;
    const tcemu_instruction *entry = choice->instruction;
    fprintf(stream, "%s. The results are EMULATED by tcemu %s: this is not a recording.\n//", mark,
            tcemu_version());
    put_item(stream, "Unit:",
             entry ? tcemu_phrase_of("%s %s%s", choice->model->name, entry->name,
                                     choice->changed ? ", changed" : "")
                   : tcemu_phrase_of("the user's own"));
    put_item(stream, "Evidence:",
             tcemu_phrase_of("the unit is %s%s (%s)",
                             choice->evidence == TCEMU_LITERATURE ? "from the " : "",
                             tcemu_evidence_name(choice->evidence), choice->source));
    put_item(stream, "Parameters:", parameters_of(choice->unit));
    put_item(stream, "Products:", tcemu_phrase_of("%d", series->instruction.k));
    put_item(stream, "Seed:", tcemu_phrase_of("%" PRIu64, series->seed));
    put_item(stream, "Count:", tcemu_phrase_of("%" PRIu64, file->count));
    tcemu_phrase kinds = {""};
    for (size_t i = 0; i < series->kind_count; i++)
        tcemu_phrase_add(&kinds, "%02x=%s ", vector_kind_code(series->kinds[i]),
                         case_kind_name(series->kinds[i]));
    put_item(stream, "Kinds:", kinds);
}

static bool has_format(const struct card_instruction *it, tcemu_format format)
{
    return it->a == format || it->b == format || it->scale == format;
}

static tcemu_phrase layout_in_words(const struct vector_series *series, int width)
{
    const struct card_instruction *it = &series->instruction;
    tcemu_phrase words = tcemu_phrase_of(
        "Each line is one word of %d bits, with underscores between its fields. Element i of a "
        "field is word[lsb + i * bits +: bits], so element 0 is on the right. Elements are packed "
        "without gaps, even if narrower than a byte, and zeros fill a field up to a hex digit.",
        width);
    if (has_format(it, TCEMU_TF32))
        tcemu_phrase_add(&words, " A tf32 is an f32 word whose low 13 bits the unit ignores. They "
                                 "are often not zero.");
    if (it->scale)
        tcemu_phrase_add(&words, " Scale j is for the %d products from %d j on.",
                         it->k / it->scale_blocks, it->k / it->scale_blocks);
    if (has_format(it, TCEMU_UE4M3))
        tcemu_phrase_add(&words, " A ue4m3 is a byte whose top bit the unit ignores.");
    if (it->sparse_group)
        tcemu_phrase_add(&words, " The sparse a is given in full, zeros included. Where it is not "
                                 "stored, b has no effect.");
    return words;
}

static void put_layout(FILE *stream, const struct vector_series *series,
                       const struct vector_layout *layout)
{
    put_item(stream, "Layout:", layout_in_words(series, layout->width));
    fputs("\n//\n//   field      lsb  elements  bits  format\n", stream);
    for (int part = 0; part < VECTOR_PARTS; part++) {
        const struct vector_field *field = &layout->fields[part];
        if (field->elements)
            fprintf(stream, "//   %-7s %6d %9d %5d  %-9s %s\n", field->name, field->lsb,
                    field->elements, field->bits,
                    field->format ? tcemu_format_names[field->format] : "-", field->meaning);
    }
}

/* The vectors */

static void put_field(FILE *stream, const struct vector_field *field, const void *elements)
{
    char text[MOST_FIELD_DIGITS];
    size_t digits = (size_t)digits_of(field);
    memset(text, 0, digits);
    for (int i = 0; i < field->elements; i++) {
        uint64_t code = tcemu_load_code(elements, i, field->format ? field->format : TCEMU_U8);
        for (int bit = 0, at = i * field->bits; bit < field->bits; bit++, at++) {
            char *digit = &text[digits - 1 - (size_t)at / 4];
            *digit = (char)(*digit | (int)(code >> bit & 1) << at % 4);
        }
    }
    for (size_t i = 0; i < digits; i++)
        text[i] = "0123456789abcdef"[(int)text[i]];
    fwrite(text, 1, digits, stream);
}

static void mark_stored(const struct vector_series *series, const char *a, uint8_t *stored)
{
    const struct card_instruction *it = &series->instruction;
    size_t group = (size_t)it->sparse_group;
    for (size_t start = 0; group && start < (size_t)it->k; start += group) {
        unsigned mask = tcemu_sparse_stored(series->choice->unit->sparsity, it->a,
                                            a + start * tcemu_format_bytes(it->a), group);
        for (size_t i = 0; i < group; i++)
            stored[start + i] = mask >> i & 1;
    }
}

static void put_vector(FILE *stream, const struct vector_series *series,
                       const struct vector_layout *layout, uint64_t number, struct card_tiles one)
{
    uint8_t kind = (uint8_t)vector_kind_code(vectors_kind(series, number));
    uint8_t stored[CARD_MAX_K] = {0};
    mark_stored(series, one.a, stored);
    const void *elements[VECTOR_PARTS] = {&kind,       one.a,       one.b, stored,
                                          one.scale_a, one.scale_b, one.c, one.d};
    for (int part = 0; part < VECTOR_PARTS; part++) {
        if (!layout->fields[part].elements)
            continue;
        put_field(stream, &layout->fields[part], elements[part]);
        putc(part == VECTOR_D ? '\n' : '_', stream);
    }
}

tcemu_status vector_file_write(FILE *stream, const void *content, tcemu_error *error)
{
    const struct vector_file *file = content;
    const struct vector_series *series = file->series;
    struct vector_layout layout = vector_layout_of(series);
    struct card_tiles batch;
    if (!tiles_allocate(&batch, &series->instruction, VECTORS_AT_ONCE, 1, 1))
        return TCEMU_OUT_OF_MEMORY(error);
    put_origin(stream, IO_VECTORS_MARK, file);
    put_layout(stream, series, &layout);
    tcemu_status status = TCEMU_OK;
    for (uint64_t first = 0; first < file->count && status == TCEMU_OK && !ferror(stream);
         first += batch.count) {
        batch.count = tcemu_smaller(VECTORS_AT_ONCE, file->count - first);
        status = vectors_fill(series, first, &batch, error);
        for (size_t i = 0; i < batch.count && status == TCEMU_OK; i++)
            put_vector(stream, series, &layout, first + i,
                       tiles_at(&batch, &series->instruction, i));
        if (file->progress)
            file->progress(file->progress_context, (double)first / (double)file->count);
    }
    tiles_free(&batch);
    return status;
}

/* The Verilog constants */

/* Anything but a plain character becomes an octal escape, so that a path cannot end the string. */
static void put_string(FILE *stream, const char *text)
{
    putc('"', stream);
    for (const unsigned char *letter = (const unsigned char *)text; *letter; letter++) {
        bool plain = *letter < 0x80 && (isalnum(*letter) || strchr(" +-./_", *letter));
        fprintf(stream, plain ? "%c" : "\\%03o", *letter);
    }
    putc('"', stream);
}

static void put_field_constants(FILE *stream, const struct vector_field *field)
{
    tcemu_phrase name = tcemu_phrase_of("VECTORS_%s", field->name);
    for (char *letter = name.text; *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    fprintf(stream, "localparam %s_LSB = %d, %s_ELEMENTS = %d, %s_BITS = %d;\n", name.text,
            field->lsb, name.text, field->elements, name.text, field->bits);
}

tcemu_status vector_file_write_layout(FILE *stream, const void *content, tcemu_error *error)
{
    const struct vector_file *file = content;
    const struct vector_series *series = file->series;
    struct vector_layout layout = vector_layout_of(series);
    (void)error;
    put_origin(stream, IO_VECTORS_LAYOUT_MARK, file);
    put_layout(stream, series, &layout);
    fputs("\n// Include this file inside a module.\nlocalparam VECTORS_FILE = ", stream);
    put_string(stream, file->path);
    fprintf(stream,
            ";\nlocalparam VECTORS_COUNT = %" PRIu64 ";\nlocalparam VECTORS_WIDTH = %d;\n"
            "localparam VECTORS_K = %d;\n",
            file->count, layout.width, series->instruction.k);
    for (int part = 0; part < VECTOR_PARTS; part++) {
        if (layout.fields[part].elements)
            put_field_constants(stream, &layout.fields[part]);
    }
    fprintf(stream,
            "\n// Print the name with %%0s.\n"
            "function [8*%d-1:0] vectors_kind_name(input [7:0] vectors_kind);\n"
            "    case (vectors_kind)\n",
            KIND_NAME_BYTES);
    for (size_t i = 0; i < series->kind_count; i++)
        fprintf(stream, "        8'h%02x: vectors_kind_name = \"%s\";\n",
                vector_kind_code(series->kinds[i]), case_kind_name(series->kinds[i]));
    fputs("        default: vectors_kind_name = \"not loaded\";\n    endcase\nendfunction\n",
          stream);
    return TCEMU_OK;
}
