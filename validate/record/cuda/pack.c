#include "record/cuda/pack.h"

#include "unit/sparse.h"

#include <string.h>

static struct record_layout layout(const struct card_instruction *instruction, tcemu_format type,
                                   int elements)
{
    int bytes = elements * card_register_bits(instruction, type) / 8;
    bool extras = instruction->sparse_group || instruction->scale;
    return (struct record_layout){bytes, bytes + (extras ? RECORD_EXTRAS : 0)};
}

struct record_layout pack_layout_a(const struct card_instruction *instruction)
{
    return layout(instruction, instruction->a,
                  instruction->k / (instruction->sparse_group ? 2 : 1));
}

struct record_layout pack_layout_b(const struct card_instruction *instruction)
{
    return layout(instruction, instruction->b, instruction->k);
}

/* Lays `count` codes side by side, as registers hold them. */
static void put(unsigned char *record, const uint64_t *codes, int count, tcemu_format type,
                int room)
{
    for (int i = 0; room > 8 && i < count; i++)
        tcemu_store_code(record, i, type, codes[i]);
    if (room > 8)
        return;
    const tcemu_format_info *info = &tcemu_formats[type];
    uint64_t mask = (1U << (info->sign_bits + info->exponent_bits + info->fraction_bits)) - 1;
    int offset = room == 8 && type == TCEMU_E2M1 ? 2 : 0; /* FP4 sits in the middle of its byte */
    for (const uint64_t *end = codes + count; codes < end;) {
        uint64_t byte = 0;
        for (int at = offset; at < 8; at += room)
            byte |= (*codes++ & mask) << at;
        *record++ = (unsigned char)byte;
    }
}

static void load(uint64_t *codes, int count, const void *array, size_t first, size_t step,
                 tcemu_format type)
{
    for (int i = 0; i < count; i++, first += step)
        codes[i] = tcemu_load_code(array, (ptrdiff_t)first, type);
}

/* Moves a row's stored codes to its front, and writes their metadata. That chooses two of each
 * group's four quarters. A quarter is half a TF32 element, a pair of 4-bit elements, or else one
 * element. Returns false if a group is too dense. */
static bool compress(const struct card_instruction *instruction, uint64_t *codes,
                     unsigned char *metadata)
{
    /* By the quarters that are not zero: the two stored, the first in the low bits. */
    static const unsigned char nibbles[16] = {0x4, 0x4, 0x4, 0x4, 0x8, 0x8, 0x9, 0,
                                              0xC, 0xC, 0xD, 0,   0xE, 0,   0,   0};
    uint64_t telling = tcemu_nonzero_bits(instruction->a);
    size_t group = (size_t)instruction->sparse_group;
    uint64_t *stored = codes;
    for (size_t g = 0; g * group < (size_t)instruction->k; g++, codes += group) {
        unsigned used = 0;
        for (size_t quarter = 0; quarter < 4; quarter++) {
            uint64_t bits = codes[quarter * group / 4] | codes[(quarter * group + group - 1) / 4];
            used |= (unsigned)((bits & telling) != 0) << quarter;
        }
        unsigned nibble = nibbles[used];
        if (!nibble)
            return false;
        metadata[g / 2] |= (unsigned char)(nibble << (g % 2 * 4));
        for (size_t i = 0; i < group / 2; i++) {
            size_t quarter = i < (group + 3) / 4 ? nibble & 3 : nibble >> 2;
            *stored++ = codes[quarter * group / 4 + (group == 8 ? i % 2 : 0)];
        }
    }
    return true;
}

bool pack_a(const struct card_instruction *instruction, const struct card_tiles *tiles,
            unsigned char *records)
{
    struct record_layout record = pack_layout_a(instruction);
    int room = card_register_bits(instruction, instruction->a);
    int k = instruction->k;
    size_t blocks = (size_t)instruction->scale_blocks;
    uint64_t codes[CARD_MAX_K] = {0};
    memset(records, 0, tiles->count * tiles->m * (size_t)record.bytes);
    for (size_t row = 0; row < tiles->count * tiles->m; row++, records += record.bytes) {
        unsigned char *extras = records + record.element_bytes;
        load(codes, k, tiles->a, row * (size_t)k, 1, instruction->a);
        if (instruction->sparse_group && !compress(instruction, codes, extras + RECORD_METADATA))
            return false;
        put(records, codes, instruction->sparse_group ? k / 2 : k, instruction->a, room);
        for (size_t block = 0; block < blocks; block++)
            extras[RECORD_SCALES + block] =
                ((const unsigned char *)tiles->scale_a)[row * blocks + block];
    }
    return true;
}

void pack_b(const struct card_instruction *instruction, const struct card_tiles *tiles,
            unsigned char *records)
{
    tcemu_format type = instruction->b;
    struct record_layout record = pack_layout_b(instruction);
    int room = card_register_bits(instruction, type);
    size_t k = (size_t)instruction->k;
    size_t blocks = (size_t)instruction->scale_blocks;
    uint64_t codes[CARD_MAX_K] = {0};
    memset(records, 0, tiles->count * tiles->n * (size_t)record.bytes);
    for (size_t tile = 0; tile < tiles->count; tile++) {
        for (size_t column = 0; column < tiles->n; column++, records += record.bytes) {
            load(codes, instruction->k, tiles->b, tile * k * tiles->n + column, tiles->n, type);
            put(records, codes, instruction->k, type, room);
            for (size_t block = 0; block < blocks; block++) {
                records[record.element_bytes + RECORD_SCALES + block] =
                    ((const unsigned char *)
                         tiles->scale_b)[(tile * blocks + block) * tiles->n + column];
            }
        }
    }
}
