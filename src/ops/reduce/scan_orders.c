/* The orders of the card's scans. Those of whole blocks follow CUB 3.0's block scan and reduction.
 */
#include "base/sizes.h"
#include "ops/floats.h"
#include "ops/reduce/scan.h"

enum {
    WARP = 32
};

static double combine(const tcemu_scan_row *row, double left, double right)
{
    /* Rounding twice is harmless here: a double has over twice the digits of a float. */
    const double result = row->multiplies ? left * right : left + right;
    if (row->format == TCEMU_F64)
        return result;
    return row->format == TCEMU_F32 ? (float)result : tcemu_round_float((float)result, row->format);
}

/* What kernels start from. It turns a sum of -0 into +0. */
static double initial(const tcemu_scan_row *row)
{
    return row->multiplies ? 1 : 0;
}

/* What changes no value, and so stands for a step that the card skips. */
static double neutral(const tcemu_scan_row *row)
{
    return row->multiplies ? 1 : -0.0;
}

static size_t tile_of(const tcemu_scan_row *row)
{
    return (size_t)row->plan->threads * (size_t)row->plan->items;
}

static void scan_in_order(const tcemu_scan_row *row, double *values, size_t count, double start)
{
    for (size_t i = 0; i < count; i++)
        start = values[i] = combine(row, start, values[i]);
}

static void scan_sklansky(const tcemu_scan_row *row)
{
    for (size_t first = 0; first < row->length; first += tile_of(row)) {
        double *values = row->values + first;
        const size_t count = tcemu_smaller(tile_of(row), row->length - first);
        values[0] = combine(row, values[0], first ? values[-1] : initial(row));
        for (size_t span = 1; span < count; span *= 2) {
            for (size_t i = span; i < count; i = (i + 1) | span)
                values[i] = combine(row, values[i], values[(i & ~(span - 1)) - 1]);
        }
    }
}

/* Neighbours in pairs, then the pairs in pairs, and so on. It spoils `values`. */
static double total_in_pairs(const tcemu_scan_row *row, double *values, size_t count)
{
    for (size_t span = 1; span < count; span *= 2) {
        for (size_t i = 0; i + span < count; i += 2 * span)
            values[i] = combine(row, values[i], values[i + span]);
    }
    return values[0];
}

/* A thread's items are `stride` apart, from element `first` on. */
static double total_of_thread(const tcemu_scan_row *row, size_t first, size_t stride)
{
    double items[TCEMU_MOST_SCAN_ITEMS] = {neutral(row)};
    size_t count = 0;
    for (size_t i = first; count < (size_t)row->plan->items && i < row->length; i += stride)
        items[count++] = row->values[i];
    if (row->plan->items_in_pairs)
        return total_in_pairs(row, items, count);
    scan_in_order(row, items, count, neutral(row));
    return items[count ? count - 1 : 0];
}

/* Scans the tile from element `first` on, after `prefix`, and returns the tile's own total. */
static double scan_tile(const tcemu_scan_row *row, size_t first, double prefix)
{
    const size_t items = (size_t)row->plan->items;
    const size_t end = tcemu_smaller(first + tile_of(row), row->length);
    double earlier_warps = neutral(row);
    for (; first < end; first += WARP * items) {
        double lanes[WARP];
        for (size_t lane = 0; lane < WARP; lane++)
            lanes[lane] = total_of_thread(row, first + lane * items, 1);
        for (size_t span = 1; span < WARP; span *= 2) {
            for (size_t lane = WARP - 1; lane >= span; lane--)
                lanes[lane] = combine(row, lanes[lane - span], lanes[lane]);
        }
        for (size_t lane = 0, own = first; lane < WARP && own < end; lane++, own += items) {
            double before = lane ? combine(row, earlier_warps, lanes[lane - 1]) : earlier_warps;
            scan_in_order(row, row->values + own, tcemu_smaller(items, end - own),
                          combine(row, prefix, before));
        }
        earlier_warps = combine(row, earlier_warps, lanes[WARP - 1]);
    }
    return earlier_warps;
}

/* A tile looks back, 32 tiles at a time, to the nearest that has finished. Which that is depends on
 * timing. Here it is the last of the previous 32, so the first 33 tiles all go back to tile 0. */
static void scan_looking_back(const tcemu_scan_row *row)
{
    for (size_t tile = 0; tile * tile_of(row) < row->length; tile++) {
        double window[WARP] = {neutral(row)};
        const size_t count = tile ? (tile - 1) % WARP + 1 : 0;
        for (size_t i = 0; i < count; i++)
            window[i] = row->totals[tile - 1 - i];
        const double prefix = total_in_pairs(row, window, count);
        const double own = scan_tile(row, tile * tile_of(row), prefix);
        row->totals[tile] = tile % WARP ? own : combine(row, prefix, own);
    }
}

/* Pairs within each warp, and then the warps in order. It spoils `values`. */
static double total_of_block(const tcemu_scan_row *row, double *values, size_t count)
{
    double total = initial(row);
    for (size_t first = 0; first < count; first += WARP)
        total = combine(row, total,
                        total_in_pairs(row, values + first, tcemu_smaller(WARP, count - first)));
    return total;
}

static void scan_in_two_passes(const tcemu_scan_row *row)
{
    const size_t threads = (size_t)row->plan->threads;
    const size_t tiles = tcemu_divide_up(row->length, tile_of(row));
    const size_t share = tcemu_divide_up(tiles, (size_t)row->plan->blocks) * tile_of(row);
    double by_thread[TCEMU_MOST_SCAN_THREADS];
    for (size_t block = 0; block * share < row->length; block++) {
        for (size_t earlier = 0; earlier < block; earlier++)
            by_thread[earlier] = row->totals[earlier];
        double running = total_of_block(row, by_thread, block);
        row->totals[block] = initial(row);
        const size_t end = tcemu_smaller((block + 1) * share, row->length);
        for (size_t first = block * share; first < end; first += tile_of(row)) {
            for (size_t thread = 0; thread < threads; thread++)
                by_thread[thread] = total_of_thread(row, first + thread, threads);
            row->totals[block] =
                combine(row, row->totals[block], total_of_block(row, by_thread, threads));
            running = combine(row, running, scan_tile(row, first, running));
        }
    }
}

void tcemu_scan_values(const tcemu_scan_row *row)
{
    switch (row->plan->method) {
    case TCEMU_SCAN_IN_ORDER:
        scan_in_order(row, row->values, row->length, initial(row));
        break;
    case TCEMU_SCAN_SKLANSKY:
        scan_sklansky(row);
        break;
    case TCEMU_SCAN_LOOK_BACK:
        scan_looking_back(row);
        break;
    case TCEMU_SCAN_TWO_PASSES:
        scan_in_two_passes(row);
        break;
    }
}
