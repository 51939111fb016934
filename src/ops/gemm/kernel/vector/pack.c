#include "ops/gemm/kernel/vector/pack.h"

#include <math.h>

enum {
    CACHE_LINE = 64,
    PREFETCHED_ROWS = 8
};

pack_source ISA(pack_source)(const tcemu_tile_product *product,
                             const tcemu_chain_operands *operands, size_t batch, bool is_a)
{
    const tcemu_matrix *matrix = is_a ? &operands->a : &operands->b;
    tcemu_format format = is_a ? product->unit->a_format : product->unit->b_format;
    return (pack_source){.product = product,
                         .operands = operands,
                         .is_a = is_a,
                         .batch = batch,
                         .data = tcemu_element(matrix, batch, 0, 0),
                         .lane_stride = is_a ? matrix->row_stride : matrix->column_stride,
                         .k_stride = is_a ? matrix->column_stride : matrix->row_stride,
                         .reader = ISA(reader)(matrix->format, format, &product->inputs)};
}

size_t ISA(lanes_at_once)(const pack_source *source)
{
    bool has_room = source->is_a || source->product->packs_many_columns;
    return source->lane_stride == 1 && has_room ? MOST_LANES_AT_ONCE : WIDTH;
}

static const char *element(const pack_source *source, size_t lane, ptrdiff_t k)
{
    ptrdiff_t index = (ptrdiff_t)lane * source->lane_stride + k * source->k_stride;
    return source->data + index * (ptrdiff_t)tcemu_format_bytes(source->reader.from);
}

static void prefetch(const char *start, size_t bytes)
{
    for (size_t offset = 0; offset < bytes; offset += CACHE_LINE)
        __builtin_prefetch(start + offset);
}

static size_t vectors_of(const pack_source *source, size_t lanes)
{
    return source->is_a ? tcemu_divide_up(lanes, LANES) : tcemu_round_up(lanes, WIDTH) / LANES;
}

static floats *vector_at(panel *panels, size_t position, size_t vector)
{
    return (floats *)panels[vector / VECTORS].values + position * VECTORS + vector % VECTORS;
}

/* Reads all the lanes of one k at a time. */
static void pack_across(const pack_source *source, const panel_order *order, size_t first,
                        size_t lanes, panel *panels)
{
    floats row[MOST_LANES_AT_ONCE / LANES];
    size_t vectors = tcemu_round_up(lanes, WIDTH) / LANES;
    for (size_t position = 0; position < order->depth; position++) {
        size_t ahead = position + PREFETCHED_ROWS;
        if (source->lane_stride == 1 && ahead < order->depth && order->k[ahead] != NO_K)
            prefetch(element(source, first, order->k[ahead]),
                     lanes * tcemu_format_bytes(source->reader.from));
        size_t filled = 0;
        if (order->k[position] != NO_K) {
            ISA(read_row)
            (&source->reader, element(source, first, order->k[position]), source->lane_stride,
             lanes, row);
            filled = tcemu_divide_up(lanes, LANES);
        }
        for (size_t v = filled; v < vectors; v++)
            row[v] = (floats){0};
        for (size_t first_vector = 0; first_vector < vectors; first_vector += VECTORS) {
            floats *packed = vector_at(panels, position, first_vector);
            UNROLLED_FOR (size_t v = 0; v < VECTORS; v++)
                packed[v] = row[first_vector + v];
        }
    }
}

/* Reads one lane's positions: in place if they are consecutive k, and otherwise from a copy. */
static void read_lane(const pack_source *source, const panel_order *order, size_t lane,
                      floats *values)
{
    size_t count = order->consecutive;
    if (count) {
        ISA(read_row)
        (&source->reader, element(source, lane, order->k[0]), source->k_stride, count, values);
    } else {
        tcemu_format from = source->reader.from;
        uint64_t gathered[MOST_DEPTH];
        for (; count < order->depth; count++) {
            ptrdiff_t k = order->k[count];
            tcemu_store_code(gathered, (ptrdiff_t)count, from,
                             k == NO_K ? 0 : tcemu_load_code(element(source, lane, k), 0, from));
        }
        ISA(read_row)(&source->reader, gathered, 1, count, values);
    }
    for (size_t v = tcemu_divide_up(count, LANES); v * LANES < order->depth; v++)
        values[v] = (floats){0};
}

/* Reads a vector's worth of lanes along k, and transposes them. */
static void pack_along(const pack_source *source, const panel_order *order, size_t first,
                       size_t lanes, panel *panels)
{
    floats read[LANES][MOST_DEPTH / LANES];
    size_t bytes = order->consecutive * tcemu_format_bytes(source->reader.from);
    size_t in_use = tcemu_divide_up(lanes, LANES);
    for (size_t vector = in_use; vector < vectors_of(source, lanes); vector++) {
        for (size_t position = 0; position < order->depth; position++)
            *vector_at(panels, position, vector) = (floats){0};
    }
    for (size_t vector = 0; vector < in_use; vector++) {
        for (size_t i = 0; i < LANES; i++) {
            size_t lane = vector * LANES + i;
            if (source->k_stride == 1 && lane + LANES < lanes)
                prefetch(element(source, first + lane + LANES, order->k[0]), bytes);
            if (lane < lanes)
                read_lane(source, order, first + lane, read[i]);
            else
                memset(read[i], 0, tcemu_round_up(order->depth, LANES) * sizeof(float));
        }
        for (size_t position = 0; position < order->depth; position += LANES) {
            floats square[LANES];
            floats *packed = vector_at(panels, position, vector);
            UNROLLED_FOR (size_t i = 0; i < LANES; i++)
                square[i] = read[i][position / LANES];
            transpose(square);
            UNROLLED_FOR (size_t i = 0; i < LANES; i++)
                packed[i * VECTORS] = square[i];
        }
    }
}

static void flush_subnormals(const pack_source *source, size_t depth, panel *packed)
{
    const tcemu_unit *unit = source->product->unit;
    tcemu_format format = unit->widen_to ? unit->widen_to : source->reader.to;
    int32_t smallest_normal = (tcemu_min_exponent(format) + F32_BIAS) << F32_FRACTION_BITS;
    for (size_t position = 0; position < depth; position++) {
        for (size_t v = 0; v < vectors_of(source, packed->lanes); v++) {
            floats *values = vector_at(packed, position, v);
            words kept = (words)(magnitude_bits(*values) >= smallest_normal) | F32_SIGN;
            *values = (floats)((words)*values & kept);
        }
    }
}

/* The scales over element `k` of each lane, and 1 for the lanes that are not in use. */
static void read_scales(const pack_source *source, size_t first, size_t lanes, size_t k,
                        float *values)
{
    const tcemu_chain_operands *operands = source->operands;
    const tcemu_unit *unit = source->product->unit;
    const tcemu_matrix *scales = source->is_a ? &operands->scale_a : &operands->scale_b;
    size_t block = k / (size_t)unit->scale_block;
    row_reader reader = {.from = unit->scale_format, .to = unit->scale_format};
    if (scales->format == unit->scale_format &&
        (source->is_a ? operands->scale_rows : operands->scale_columns) == 1) {
        const void *codes = source->is_a ? tcemu_element(scales, source->batch, first, block)
                                         : tcemu_element(scales, source->batch, block, first);
        ptrdiff_t stride = source->is_a ? scales->row_stride : scales->column_stride;
        ISA(read_row)(&reader, codes, stride, lanes, (floats *)values);
    } else {
        uint8_t codes[WIDTH];
        for (size_t lane = 0; lane < lanes; lane++)
            codes[lane] =
                tcemu_scale_code(unit, operands, source->is_a, source->batch, first + lane, k);
        ISA(read_row)(&reader, codes, 1, lanes, (floats *)values);
    }
    for (size_t lane = lanes; lane < WIDTH; lane++)
        values[lane] = 1;
}

static void pack_scales(const pack_source *source, const panel_order *order, size_t first,
                        panel *packed)
{
    ptrdiff_t size = source->product->unit->scale_block;
    ptrdiff_t block_start = -2 * size;
    for (size_t position = 0; position < order->depth; position++) {
        ptrdiff_t k = order->k[position];
        float *scales = packed->scales + position * WIDTH;
        if (k == NO_K) {
            for (size_t lane = 0; lane < WIDTH; lane++)
                scales[lane] = 1;
            block_start = -2 * size;
        } else if (k >= block_start && k < block_start + size) {
            memcpy(scales, scales - WIDTH, WIDTH * sizeof(float));
        } else {
            read_scales(source, first, packed->lanes, (size_t)k, scales);
            block_start = k - k % size;
        }
    }
}

static double read_double(const pack_source *source, size_t lane, ptrdiff_t k)
{
    const row_reader *reader = &source->reader;
    uint64_t code = tcemu_load_code(element(source, lane, k), 0, reader->from);
    if (reader->from != TCEMU_F64 || reader->to != TCEMU_F64)
        code = tcemu_recode(tcemu_input_code(&reader->rules, code, reader->from, reader->to),
                            reader->to, TCEMU_F64, TCEMU_NEAREST_EVEN, TCEMU_OVERFLOW_IEEE);
    double value;
    memcpy(&value, &code, sizeof value);
    return value;
}

/* By way of f32. The input rules can change only an infinity or a NaN, which go the long way. */
static void pack_widened(const pack_source *source, const panel_order *order, size_t first,
                         panel *packed)
{
    pack_source as_f32 = *source;
    as_f32.reader = (row_reader){.from = source->reader.from, .to = TCEMU_F32};
    floats read[MOST_DEPTH / LANES];
    for (size_t lane = 0; lane < packed->lanes; lane++) {
        read_lane(&as_f32, order, first + lane, read);
        for (size_t position = 0; position < order->depth; position++) {
            float value = ((const float *)read)[position];
            ((double *)packed->values)[position * WIDTH + lane] =
                isfinite(value) ? (double)value
                                : read_double(source, first + lane, order->k[position]);
        }
    }
}

static void pack_doubles(const pack_source *source, const panel_order *order, size_t first,
                         panel *packed)
{
    tcemu_format from = source->reader.from;
    memset(packed->values, 0, order->depth * WIDTH * sizeof(double));
    if (source->reader.to == TCEMU_F64 &&
        (from == TCEMU_F16 || from == TCEMU_BF16 || from == TCEMU_F32)) {
        pack_widened(source, order, first, packed);
        return;
    }
    for (size_t position = 0; position < order->depth; position++) {
        for (size_t lane = 0; lane < packed->lanes && order->k[position] != NO_K; lane++)
            ((double *)packed->values)[position * WIDTH + lane] =
                read_double(source, first + lane, order->k[position]);
    }
}

void ISA(pack)(const pack_source *source, const panel_order *order, size_t first, size_t lanes,
               bool as_doubles, panel *panels)
{
    const tcemu_unit *unit = source->product->unit;
    if (!as_doubles)
        (source->lane_stride == 1 && lanes >= LANES ? pack_across : pack_along)(
            source, order, first, lanes, panels);
    for (size_t done = 0; done < lanes; done += WIDTH, panels++) {
        panels->lanes = tcemu_smaller(WIDTH, lanes - done);
        if (as_doubles)
            pack_doubles(source, order, first + done, panels);
        else if (unit->flush_inputs && !tcemu_is_integer(source->reader.to))
            flush_subnormals(source, order->depth, panels);
        if (unit->scale_format)
            pack_scales(source, order, first + done, panels);
    }
}
