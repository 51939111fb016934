#include "ops/gemm/filter/vector/decide.h"

/* A mask of the lanes in which two values, in either order, are finite and give the same bits in
 * bf16 or f16, to nearest even. It may leave out a lane in which one of them is a tie. */
INLINE ints round_alike(floats one, floats other, tcemu_format output)
{
    ints least = min_ints((ints)one, (ints)other);
    ints most = max_ints((ints)one, (ints)other);
    /* If the signs agree, `most` has the larger magnitude. */
    ints finite = exponent_bits((floats)most) != (int32_t)F32_EXPONENT;
    if (output == TCEMU_BF16)
        return finite & ((((words)least + 0x7FFF) ^ ((words)most + 0x8000)) < 0x10000) &
               ((least ^ most) >= 0);
    uint16_t codes[2][LANES];
    store_f16(codes[0], one);
    store_f16(codes[1], other);
    return finite & (load_halves(codes[0]) == load_halves(codes[1]));
}

INLINE floats bound_at(const summed_square *square, size_t i, size_t v)
{
    floats sizes = square->sums->sizes[i][v] + (floats)magnitude_bits(square->sums->totals[i][v]);
    return fma_floats(sizes, all_floats(square->of_totals),
                      square->a_norms[i] * square->b_norms[v]);
}

/* Takes both ends of each interval through the task's ending. */
static void find_ends(const summed_square *given)
{
    const summed_square square = *given;
    for (size_t i = 0; i < square.part.rows; i++) {
        for (size_t v = 0; v * LANES < square.part.columns; v++) {
            floats middle = square.sums->totals[i][v], bound = bound_at(&square, i, v);
            (*square.ends)[0][i][v] = middle - bound;
            (*square.ends)[1][i][v] = middle + bound;
        }
    }
    const tcemu_ending *ending = square.task->ending;
    tcemu_tile_product layout = *square.task->worker->product;
    layout.tile_rows = layout.tile_columns = layout.tile_stride = STRIP;
    ending->apply(ending->context, &layout, &given->part, (*square.ends)[0]);
    ending->apply(ending->context, &layout, &given->part, (*square.ends)[1]);
}

INLINE size_t mark_undecided(const summed_square *given, tcemu_format output, bool has_ending)
{
    const summed_square square = *given;
    const size_t c_stride = square.task->worker->product->tile_stride;
    size_t count = 0;
    for (size_t v = 0; v * LANES < square.part.columns; v++) {
        const uint32_t in_use = lanes_in_use(square.part.columns, v);
        for (size_t i = 0; i < square.part.rows; i++) {
            floats middle = square.sums->totals[i][v], bound = bound_at(&square, i, v);
            ints decided =
                has_ending ? round_alike((*square.ends)[0][i][v], (*square.ends)[1][i][v], output)
                           : round_alike(middle - bound, middle + bound, output);
            uint32_t bits = ~lane_bits(decided) & in_use;
            square.marks[v * square.mark_stride + i] = (lane_marks)bits;
            count += (size_t)__builtin_popcount(bits);
            if (square.c)
                square.sums->totals[i][v] =
                    choose_floats(decided, middle, ((const floats *)(square.c + i * c_stride))[v]);
        }
    }
    return count;
}

size_t ISA(decide)(const summed_square *square)
{
    const bool is_bf16 = square->task->worker->product->filtered_output == TCEMU_BF16;
    if (!square->task->ending)
        return is_bf16 ? mark_undecided(square, TCEMU_BF16, false)
                       : mark_undecided(square, TCEMU_F16, false);
    find_ends(square);
    return is_bf16 ? mark_undecided(square, TCEMU_BF16, true)
                   : mark_undecided(square, TCEMU_F16, true);
}
