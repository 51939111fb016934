/* The arithmetic is that of fused32.h, with its L, E and F, on values that are not scaled.
 *
 * A product's exponent is read from |b| times the power of two that the unit takes for a's. That is
 * right for a zero, and gives an infinity or a NaN if either is one. For a subnormal b it is too
 * low, since the unit takes the smallest normal exponent. So each block has a least E, at which no
 * subnormal b could have set a higher one, and a sum whose E falls below that is given up. */
#include "ops/gemm/kernel/vector/few_rows.h"

#include "ops/gemm/kernel/vector/fused32.h"
#include "ops/gemm/kernel/vector/pack.h"

#include <fenv.h>

enum {
    /* With more, packing B pays. Both figures are measured. */
    MOST_ROWS = LANES > 8 ? 16 : 7,
    /* A narrower B takes no time to pack. */
    LEAST_COLUMNS = 8,
    /* So many k of LANES columns are read at a time: a cache line of each, in a 16-bit format. */
    SLICE = 32,
    /* And so many vectors of columns. */
    STRIP = 2,
    STRIP_COLUMNS = STRIP * LANES,
    /* The elements of A that are prepared at a time. Long runs of k are the quickest to read. */
    A_ELEMENTS = 16384,
    /* Between these, 2^(F-E) and each sum are normal numbers, and a product that underflows is cut
     * to zero anyway. */
    LEAST_E = -90,
    MOST_E = 100
};

/* One row of A, for one slice. */
typedef struct a_slice {
    float values[2 * SLICE]; /* Its elements, and then the power of two that each counts as. */
    /* For each block, the field of its least E, and all ones unless the block is all zeros. */
    struct {
        uint32_t least, is_live;
    } blocks[SLICE / BLOCK_MULTIPLE];
} a_slice;

typedef struct few_rows {
    const tcemu_unit *unit;
    const tcemu_tile *tile;
    pack_source b;
    size_t start, count;     /* The k in hand. */
    size_t depth;            /* The same, filled up to whole steps. */
    a_slice *a;              /* Slice after slice, and within one, row after row. */
    floats *sums;            /* Strip after strip of columns, and within one, row after row. */
    uint32_t fraction_field; /* F, where f32 has its exponent. */
    uint32_t kept;           /* The bits of an f32 that a result keeps. */
} few_rows;

/* One slice of a few vectors of columns. */
typedef struct strip {
    floats b[STRIP * SLICE];
    ints given_up[STRIP];
    size_t depth;
    const a_slice *a;
    floats *sums;
} strip;

static bool suits(const tcemu_unit *unit)
{
    return unit->accumulator == TCEMU_F32 && unit->term_rounding == TCEMU_TOWARD_ZERO &&
           unit->rounding == TCEMU_TOWARD_ZERO && unit->c_join == TCEMU_C_WITH_PRODUCTS &&
           carries_suffice(unit) && !unit->normalize_products && !unit->flush_inputs &&
           !unit->scale_format && !unit->interleave && unit->block_size % BLOCK_MULTIPLE == 0 &&
           SLICE % tcemu_step_size(unit) == 0;
}

static int min_exponent_of(const tcemu_unit *unit, tcemu_format format)
{
    return tcemu_min_exponent(unit->widen_to ? unit->widen_to : format);
}

/* Returns false if the block's sum might pass 32 bits. In units of the last bit kept, each product
 * is below 2^(F+1) times its a's significand, and c is below 2^(F+1). */
static bool describe_block(const tcemu_unit *unit, a_slice *slice, size_t block)
{
    const uint32_t one = 1 << F32_FRACTION_BITS;
    uint64_t significands = one;
    uint32_t top = 0;
    const size_t size = (size_t)unit->block_size;
    for (size_t i = block * size; i < (block + 1) * size; i++) {
        uint32_t value, power;
        memcpy(&value, &slice->values[i], sizeof value);
        memcpy(&power, &slice->values[SLICE + i], sizeof power);
        significands += one + (value & (one - 1));
        top = power > top ? power : top;
    }
    int least = unit->exponent_floor > LEAST_E ? unit->exponent_floor : LEAST_E;
    int of_subnormal =
        (int)(top >> F32_FRACTION_BITS) - F32_BIAS + min_exponent_of(unit, unit->b_format);
    least = of_subnormal > least ? of_subnormal : least;
    slice->blocks[block].least = FIELD(F32_BIAS + least);
    slice->blocks[block].is_live = top ? UINT32_MAX : 0;
    return least <= MOST_E && significands <= UINT64_C(1)
                                                  << (F32_FRACTION_BITS + 30 - unit->fraction_bits);
}

static const char *element_of(const pack_source *source, size_t lane, size_t k)
{
    ptrdiff_t index = (ptrdiff_t)lane * source->lane_stride + (ptrdiff_t)k * source->k_stride;
    return source->data + index * (ptrdiff_t)tcemu_format_bytes(source->reader.from);
}

/* How many of a slice's k lie within the span. */
static size_t filled(const few_rows *work, size_t first)
{
    return tcemu_smaller(SLICE, work->count - first);
}

/* One slice of a row of A or a column of B, filled up with zeros. */
static void read_lane(const few_rows *work, const pack_source *source, size_t lane, size_t first,
                      floats values[SLICE / LANES])
{
    memset(values, 0, SLICE * sizeof(float));
    ISA(read_row)
    (&source->reader, element_of(source, lane, work->start + first), source->k_stride,
     filled(work, first), values);
}

static bool prepare_a(const few_rows *work, const pack_source *a)
{
    const tcemu_unit *unit = work->unit;
    ints smallest = all_ints((int32_t)FIELD(F32_BIAS + min_exponent_of(unit, unit->a_format)));
    a_slice *slice = work->a;
    for (size_t first = 0; first < work->count; first += SLICE) {
        for (size_t row = 0; row < work->tile->rows; row++, slice++) {
            floats *values = (floats *)slice->values;
            read_lane(work, a, work->tile->row + row, first, values);
            for (size_t v = 0; v < SLICE / LANES; v++)
                ((ints *)(slice->values + SLICE))[v] =
                    max_ints(exponent_bits(values[v]), smallest) & (magnitude_bits(values[v]) != 0);
            for (size_t block = 0; block < SLICE / (size_t)unit->block_size; block++) {
                if (!describe_block(unit, slice, block))
                    return false;
            }
        }
    }
    return true;
}

/* Whole slices of whole vectors of f16 or bf16, as a model's weights are. */
INLINE void read_halves(const char *start, const pack_source *source, tcemu_format format,
                        floats b[SLICE])
{
    const bool is_f16 = format == TCEMU_F16;
    if (source->lane_stride == 1) {
        const ptrdiff_t pitch = 2 * source->k_stride;
        for (size_t k = 0; k < SLICE; k++, start += pitch) {
            __builtin_prefetch(start + SLICE * pitch, 0, 2);
            b[k] = is_f16 ? load_f16(start) : (floats)(load_halves(start) << 16);
        }
        return;
    }
    const ptrdiff_t pitch = 2 * source->lane_stride;
    const uint32_t *columns[LANES];
    UNROLLED_FOR (ptrdiff_t i = 0; i < LANES; i++) {
        columns[i] = (const void *)(start + i * pitch);
        __builtin_prefetch(start + (i + STRIP_COLUMNS) * pitch, 0, 2);
    }
    if (is_f16) {
        for (size_t k = 0; k < SLICE; k += LANES) {
            floats square[LANES];
            UNROLLED_FOR (size_t i = 0; i < LANES; i++)
                square[i] = load_f16((const char *)columns[i] + 2 * k);
            transpose(square);
            UNROLLED_FOR (size_t i = 0; i < LANES; i++)
                b[k + i] = square[i];
        }
        return;
    }
    /* Two bf16 are transposed as one word, which halves the work. */
    UNROLLED_FOR (size_t k = 0; k < SLICE; k += 16) {
        words pairs[8];
        load_across(columns, k / 2, pairs);
        UNROLLED_FOR (size_t i = 0; i < 8; i++) {
            b[k + 2 * i] = (floats)(pairs[i] << 16);
            b[k + 2 * i + 1] = (floats)(pairs[i] & 0xFFFF0000U);
        }
    }
}

static void read_any(const few_rows *work, size_t column, size_t lanes, size_t first,
                     floats b[SLICE])
{
    const pack_source *source = &work->b;
    if (source->lane_stride == 1) {
        memset(b, 0, SLICE * sizeof *b);
        for (size_t k = 0; k < filled(work, first); k++)
            ISA(read_row)
        (&source->reader, element_of(source, column, work->start + first + k), 1, lanes, &b[k]);
        return;
    }
    floats read[LANES][SLICE / LANES] = {0};
    for (size_t i = 0; i < lanes; i++)
        read_lane(work, source, column + i, first, read[i]);
    for (size_t k = 0; k < SLICE; k += LANES) {
        UNROLLED_FOR (size_t i = 0; i < LANES; i++)
            b[k + i] = read[i][k / LANES];
        transpose(&b[k]);
    }
}

/* A vector for each k of the slice, with a column in each lane. */
INLINE void read_b(const few_rows *work, size_t column, size_t lanes, size_t first, floats b[SLICE])
{
    const pack_source *source = &work->b;
    bool is_plain = lanes == LANES && filled(work, first) == SLICE &&
                    (source->lane_stride == 1 || source->k_stride == 1);
    if (is_plain && source->reader.from == TCEMU_BF16)
        read_halves(element_of(source, column, work->start + first), source, TCEMU_BF16, b);
    else if (is_plain && source->reader.from == TCEMU_F16)
        read_halves(element_of(source, column, work->start + first), source, TCEMU_F16, b);
    else
        read_any(work, column, lanes, first, b);
}

/* NOLINTNEXTLINE(bugprone-macro-parentheses): this declares its argument. */
#define FOR_EACH_IN_STRIP(v) UNROLLED_FOR (size_t v = 0; v < STRIP; v++)

/* Takes a row's sums through one block, rounding toward zero as the mode must. The vectors take
 * turns, as they do not wait for each other. */
INLINE void run_block(const few_rows *work, strip *in, size_t row, size_t block, size_t size)
{
    const a_slice *a = &in->a[row];
    const float *values = a->values + block * size;
    const floats *b = in->b + block * size;
    floats *sums = in->sums + row * STRIP;
    /* Or gcc keeps a pointer to each element, and runs out of registers. */
    __asm__("" : "+r"(values), "+r"(b));
    words largest[STRIP] = {0};
    UNROLLED_FOR (size_t i = 0; i < size; i++) {
        FOR_EACH_IN_STRIP(v)
        {
            words power = (words)((floats)magnitude_bits(b[v * SLICE + i]) * values[SLICE + i]);
            largest[v] = max_words(largest[v], power);
            KEEP_IN_REGISTER(largest[v]);
        }
    }
    const ints least = all_ints((int32_t)a->blocks[block].least);
    words quanta[STRIP], terms[STRIP];
    floats scales[STRIP];
    FOR_EACH_IN_STRIP(v)
    {
        ints exponent = max_ints(exponent_bits((floats)largest[v]), exponent_bits(sums[v]));
        ints is_live = (magnitude_bits(sums[v]) | (int32_t)a->blocks[block].is_live) != 0;
        in->given_up[v] |=
            ((exponent < least) & is_live) | (exponent > (int32_t)FIELD(F32_BIAS + MOST_E));
        quanta[v] = (words)max_ints(exponent, least) - work->fraction_field;
        scales[v] = (floats)(FIELD(2 * F32_BIAS) - quanta[v]);
        terms[v] = (words)truncate_to_ints(sums[v] * scales[v]);
    }
    /* And would keep B in registers, or on the stack. */
    __asm__("" : "+r"(b));
    UNROLLED_FOR (size_t i = 0; i < size; i++) {
        FOR_EACH_IN_STRIP(v)
        {
            terms[v] += (words)truncate_to_ints(b[v * SLICE + i] * values[i] * scales[v]);
            KEEP_IN_REGISTER(terms[v]);
        }
    }
    FOR_EACH_IN_STRIP(v)
    sums[v] = (floats)((words)(to_floats((ints)terms[v]) * (floats)quanta[v]) & work->kept);
}

INLINE void run_blocks(const few_rows *given, strip *in, size_t size)
{
    const few_rows work = *given;
    for (size_t block = 0, rows = work.tile->rows; block < in->depth / size; block++) {
        for (size_t row = 0; row < rows; row++)
            run_block(&work, in, row, block, size);
    }
}

/* Not inlined, so that the compiler moves no arithmetic across a change of mode. */
__attribute__((noinline)) static void run_slice(const few_rows *work, strip *in)
{
    switch (work->unit->block_size) {
    case 4:
        run_blocks(work, in, 4);
        break;
    case 8:
        run_blocks(work, in, 8);
        break;
    case 16:
        run_blocks(work, in, 16);
        break;
    default:
        run_blocks(work, in, SLICE);
    }
}

/* The strip that begins at the tile's `column`, for the slice that begins at `first`. */
static bool run_strip(const few_rows *work, size_t column, size_t first)
{
    static const int32_t lane_numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const size_t lanes = tcemu_smaller(STRIP_COLUMNS, work->tile->columns - column);
    strip in;
    in.depth = tcemu_smaller(SLICE, work->depth - first);
    in.a = &work->a[first / SLICE * work->tile->rows];
    in.sums = &work->sums[column / LANES * work->tile->rows];
    for (size_t v = 0; v < STRIP; v++) {
        if (v * LANES < lanes)
            read_b(work, work->tile->column + column + v * LANES,
                   tcemu_smaller(LANES, lanes - v * LANES), first, &in.b[v * SLICE]);
        else
            memset(&in.b[v * SLICE], 0, SLICE * sizeof *in.b);
        in.given_up[v] = (ints){0};
    }
    run_slice(work, &in);
    ints given_up = {0};
    for (size_t v = 0; v < STRIP; v++)
        given_up |= in.given_up[v] &
                    ((ints)load_floats(lane_numbers) < (int32_t)lanes - (int32_t)(v * LANES));
    return !any(given_up);
}

/* Goes through B in the order in which it lies in memory. */
static bool run_strips(const few_rows *work)
{
    const size_t strips = tcemu_divide_up(work->tile->columns, STRIP_COLUMNS);
    const size_t slices = tcemu_divide_up(work->count, SLICE);
    const bool across = work->b.lane_stride == 1;
    for (size_t outer = 0; outer < (across ? slices : strips); outer++) {
        for (size_t inner = 0; inner < (across ? strips : slices); inner++) {
            if (!run_strip(work, (across ? inner : outer) * STRIP_COLUMNS,
                           (across ? outer : inner) * SLICE))
                return false;
        }
    }
    return true;
}

static void copy_sums(const few_rows *work, float *values, bool to_tile)
{
    floats *sums = work->sums;
    for (size_t column = 0; column < work->tile->columns; column += STRIP_COLUMNS) {
        for (size_t row = 0; row < work->tile->rows; row++, sums += STRIP) {
            void *in_tile = values + row * work->b.product->tile_stride + column;
            memcpy(to_tile ? in_tile : sums, to_tile ? sums : in_tile, STRIP * sizeof *sums);
        }
    }
}

/* Leaves the tile as it was if it gives up. */
static bool try_span(const few_rows *work, const pack_source *a, float *values)
{
    if (!prepare_a(work, a))
        return false;
    copy_sums(work, values, false);
    fesetround(FE_TOWARDZERO);
    bool done = run_strips(work);
    fesetround(FE_TONEAREST);
    if (done)
        copy_sums(work, values, true);
    return done;
}

_Static_assert(WIDTH % STRIP_COLUMNS == 0, "a tile's rows hold whole strips");
_Static_assert(sizeof(a_slice) % VECTOR_BYTES == 0, "the slices are read as vectors");

size_t ISA(few_rows_workspace_bytes)(const tcemu_tile_product *product)
{
    size_t own =
        A_ELEMENTS / SLICE * sizeof(a_slice) +
        tcemu_smaller(product->tile_rows, MOST_ROWS) * product->tile_stride * sizeof(float);
    return tcemu_larger(own, ISA(workspace_bytes)(product));
}

bool ISA(few_rows_chain)(tcemu_worker *worker, const tcemu_chain_operands *operands,
                         const tcemu_tile *tile, tcemu_span span, void *values, bool from_c)
{
    const tcemu_tile_product *product = worker->product;
    const pack_source b = ISA(pack_source)(product, operands, tile->batch, false);
    /* B is read while the rounding mode is changed, so it must need no rounding. */
    if (tile->rows > MOST_ROWS || tile->columns < LEAST_COLUMNS || span.run || b.reader.rounds ||
        !suits(product->unit))
        return ISA(chain)(worker, operands, tile, span, values, from_c);
    const pack_source a = ISA(pack_source)(product, operands, tile->batch, true);
    few_rows work = {.unit = product->unit,
                     .tile = tile,
                     .b = b,
                     .fraction_field = FIELD(product->unit->fraction_bits),
                     .kept = ~0U << (F32_FRACTION_BITS - tcemu_result_bits(product->unit)),
                     .a = worker->workspace,
                     .sums = (floats *)((a_slice *)worker->workspace + A_ELEMENTS / SLICE)};
    const size_t at_once = A_ELEMENTS / SLICE / tile->rows * SLICE;
    for (size_t done = 0; done < span.count; done += at_once) {
        work.start = span.start + done;
        work.count = tcemu_smaller(at_once, span.count - done);
        work.depth = tcemu_round_up(work.count, tcemu_step_size(work.unit));
        if (!try_span(&work, &a, values)) {
            const tcemu_span rest = {work.start, span.count - done, 0, 0};
            return ISA(chain)(worker, operands, tile, rest, values, from_c && !done);
        }
        worker->counts.in_32_bits += tile->rows;
        if (!tcemu_worker_advance(worker, tile->rows * tile->columns * work.count, 1))
            return false;
    }
    return true;
}
