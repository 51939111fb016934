#include "ops/gemm/kernel/vector/slice_reader.h"

#include <float.h>

void ISA(open_slices)(slice_reader *reader, const tcemu_tile_product *product,
                      const tcemu_chain_operands *operands, size_t batch, bool is_a)
{
    reader->source = ISA(pack_source)(product, operands, batch, is_a);
    row_reader *rows = &reader->source.reader;
    reader->converts = rows->from != rows->to;
    if (!reader->converts)
        return;
    reader->encoder = encoder_for(rows->to);
    /* The encoder rounds as the reader would. Only a format with a NaN can mark the exceptions. */
    rows->rounds &= tcemu_formats[rows->to].specials == TCEMU_SPECIALS_NONE;
    bool saturates = rows->rules.overflow == TCEMU_OVERFLOW_SATURATE;
    reader->limit = (ints)all_floats(saturates ? FLT_MAX : (float)tcemu_largest_value(rows->to));
}

INLINE words codes_of(const slice_reader *reader, const floats values[VECTORS])
{
    ints is_special[VECTORS];
    UNROLLED_FOR (size_t v = 0; v < VECTORS; v++)
        is_special[v] = magnitude_bits(values[v]) > reader->limit;
    return to_elements(&reader->encoder, values, true) | clamp_to_bytes(is_special);
}

/* Copies `count` elements as codes. There is room for whole runs of WIDTH, and what is written past
 * the last is zero. */
static void copy_codes(const slice_reader *reader, const char *start, ptrdiff_t stride,
                       size_t count, uint8_t *codes)
{
    if (reader->converts) {
        floats values[SLICE_DEPTH / LANES];
        if (count % WIDTH)
            memset(values, 0, sizeof values);
        ISA(read_row)(&reader->source.reader, start, stride, count, values);
        for (size_t i = 0; i < count; i += WIDTH) {
            const words found = codes_of(reader, values + i / LANES);
            memcpy(codes + i, &found, sizeof found);
        }
    } else if (stride == 1) {
        memcpy(codes, start, count);
    } else {
        for (size_t i = 0; i < count; i++)
            codes[i] = (uint8_t)start[(ptrdiff_t)i * stride];
    }
}

/* From lanes that each hold their codes side by side, `pitch` bytes apart. */
INLINE void read_along(const char *start, ptrdiff_t pitch, slice *codes)
{
    const uint32_t *lanes[LANES];
    UNROLLED_FOR (int i = 0; i < LANES; i++)
        lanes[i] = (const void *)(start + i * pitch);
    UNROLLED_FOR (size_t q = 0; q < QUADS; q += 8)
        load_across(lanes, q, &codes->quads[q]);
}

/* From values of k that each hold their lanes side by side. */
INLINE void read_across(const char *start, ptrdiff_t pitch, slice *codes)
{
    for (size_t q = 0; q < QUADS; q++) {
        words quad = {0};
        UNROLLED_FOR (int i = 0; i < 4; i++, start += pitch)
            quad |= load_bytes(start) << (8 * i);
        codes->quads[q] = quad;
    }
}

static void read_elements(const slice_reader *reader, size_t lane, size_t lanes, size_t k,
                          size_t depth, slice *codes, size_t vectors)
{
    const pack_source *source = &reader->source;
    const ptrdiff_t width = (ptrdiff_t)tcemu_format_bytes(source->reader.from);
    const ptrdiff_t lane_pitch = source->lane_stride * width;
    const ptrdiff_t k_pitch = source->k_stride * width;
    const char *start = source->data + (ptrdiff_t)lane * lane_pitch + (ptrdiff_t)k * k_pitch;
    const bool is_across = source->lane_stride == 1 && source->k_stride != 1;
    /* From one k to the next if the lanes lie side by side, and otherwise from lane to lane. */
    ptrdiff_t pitch = is_across ? k_pitch : lane_pitch;
    const size_t runs = is_across ? depth : lanes;
    const size_t length = is_across ? lanes : depth;

    /* The next columns lie too far apart for the CPU to foresee. */
    for (size_t at = 0; at < length * (size_t)width; at += TCEMU_ALIGNMENT) {
        for (size_t i = 0; i < runs; i++)
            __builtin_prefetch(start + (ptrdiff_t)i * pitch + WIDTH * lane_pitch + at, 0, 2);
    }

    uint8_t copy[WIDTH * SLICE_DEPTH];
    if (reader->converts || lanes < vectors * LANES || depth < SLICE_DEPTH ||
        !(is_across || k_pitch == 1)) {
        const size_t room = is_across ? WIDTH : SLICE_DEPTH;
        memset(copy, 0, room * (is_across ? SLICE_DEPTH : vectors * LANES));
        for (size_t i = 0; i < runs; i++, start += pitch)
            copy_codes(reader, start, is_across ? 1 : source->k_stride, length, copy + i * room);
        start = (const char *)copy;
        pitch = (ptrdiff_t)room;
    }
    for (size_t v = 0; v < vectors; v++) {
        if (is_across)
            read_across(start + v * LANES, pitch, &codes[v]);
        else
            read_along(start + (ptrdiff_t)(v * LANES) * pitch, pitch, &codes[v]);
    }
}

INLINE void gather_scales(const uint8_t *start, ptrdiff_t lane_stride, ptrdiff_t k_stride,
                          size_t lanes, size_t count, uint32_t *scales)
{
    for (size_t i = 0; i < lanes; i++, start += lane_stride) {
        uint32_t four = 0;
        for (size_t block = 0; block < count; block++)
            four |= (uint32_t)start[(ptrdiff_t)block * k_stride] << (8 * block);
        scales[i] = four;
    }
}

void ISA(read_scales)(const pack_source *source, size_t lane, size_t lanes, size_t k, size_t depth,
                      words *codes)
{
    uint32_t *scales = (uint32_t *)codes;
    *codes = (words){0};
    const tcemu_chain_operands *operands = source->operands;
    const tcemu_unit *unit = source->product->unit;
    const tcemu_matrix *given = source->is_a ? &operands->scale_a : &operands->scale_b;
    /* The length of a scale's block is a power of two, and a division would take too long. */
    const int shift = __builtin_ctz((unsigned)unit->scale_block);
    const size_t count = ((depth - 1) >> shift) + 1;
    if (given->format != unit->scale_format ||
        (source->is_a ? operands->scale_rows : operands->scale_columns) != 1) {
        for (size_t i = 0; i < lanes * count; i++)
            scales[i / count] |=
                (uint32_t)tcemu_scale_code(unit, operands, source->is_a, source->batch,
                                           lane + i / count, k + (i % count << shift))
                << (8 * (i % count));
        return;
    }
    const uint8_t *start = source->is_a ? tcemu_element(given, source->batch, lane, k >> shift)
                                        : tcemu_element(given, source->batch, k >> shift, lane);
    ptrdiff_t lane_stride = source->is_a ? given->row_stride : given->column_stride;
    ptrdiff_t k_stride = source->is_a ? given->column_stride : given->row_stride;
    /* With constants, each lane is one load. */
    if (k_stride == 1 && lanes == LANES && count == 4)
        gather_scales(start, lane_stride, 1, LANES, 4, scales);
    else if (k_stride == 1 && lanes == LANES && count == 2)
        gather_scales(start, lane_stride, 1, LANES, 2, scales);
    else
        gather_scales(start, lane_stride, k_stride, lanes, count, scales);
}

void ISA(read_slices)(const slice_reader *reader, size_t lane, size_t lanes, size_t k, size_t depth,
                      slice *codes)
{
    const size_t vectors = reader->source.is_a ? 1 : VECTORS;
    const bool has_scales = reader->source.product->unit->scale_format;
    for (size_t v = 0; v < vectors; v++) {
        codes[v].scales = (words){0};
        if (has_scales && v * LANES < lanes)
            ISA(read_scales)
        (&reader->source, lane + v * LANES, tcemu_smaller(LANES, lanes - v * LANES), k, depth,
         &codes[v].scales);
    }
    read_elements(reader, lane, lanes, k, depth, codes, vectors);
}
