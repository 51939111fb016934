#include "analysis/spread.h"

#include "base/error.h"

#include <float.h>
#include <math.h>

static void widen(tcemu_spread *spread, uint64_t count, double share, double relative)
{
    if (!spread->count)
        *spread = (tcemu_spread){count, {share, share}, {relative, relative}, 0, 0};
    spread->share[0] = fmin(spread->share[0], share);
    spread->share[1] = fmax(spread->share[1], share);
    spread->relative[0] = fmin(spread->relative[0], relative);
    spread->relative[1] = fmax(spread->relative[1], relative);
}

static void cover(tcemu_spread *spread, const tcemu_difference *found)
{
    spread->rtol = fmax(spread->rtol, found->rtol);
    spread->atol = fmax(spread->atol, found->atol);
}

void tcemu_spread_take(tcemu_spread *spread, const tcemu_difference *found)
{
    widen(spread, found->count, (double)found->differing / (double)found->count, found->relative);
    cover(spread, found);
}

/* There are thousands of cases, so this takes one pass where tcemu_series_compare takes several.
 * `scale` keeps the squares within a double's range. */
static void take_case(const double *values, const double *references, size_t count, double scale,
                      tcemu_spread *spread)
{
    size_t differing = 0;
    double errors = 0;
    double sizes = 0;
    for (size_t i = 0; i < count; i++) {
        double x = values[i];
        double y = references[i];
        double error = (x - y) * scale;
        if (isfinite(error)) {
            differing += x != y;
            errors += error * error;
            sizes += (y * scale) * (y * scale);
        } else {
            differing += x != y && !(isnan(x) && isnan(y));
        }
    }
    widen(spread, count, (double)differing / (double)count, errors == 0 ? 0 : sqrt(errors / sizes));
}

/* Each output's least and largest finite value. Both are NaN where it has none. */
static tcemu_status find_bounds(tcemu_series_list list, size_t count, tcemu_series bounds[2],
                                tcemu_error *error)
{
    TCEMU_TRY(tcemu_series_create(&bounds[0], count, false, error));
    TCEMU_TRY(tcemu_series_create(&bounds[1], count, false, error));
    for (size_t i = 0; i < count; i++) {
        double least = NAN;
        double most = NAN;
        for (size_t j = 0; j < list.count; j++) {
            double value = list.items[j].high[i];
            if (isfinite(value)) {
                least = least <= value ? least : value;
                most = most >= value ? most : value;
            }
        }
        bounds[0].high[i] = least;
        bounds[1].high[i] = most;
    }
    return TCEMU_OK;
}

static double scale_for(const tcemu_series bounds[2], size_t count)
{
    double largest = DBL_MIN;
    for (size_t i = 0; i < count; i++)
        largest = fmax(largest, fmax(fabs(bounds[0].high[i]), fabs(bounds[1].high[i])));
    return 1 / largest;
}

/* A tolerance that covers the ends of two intervals covers all that lies within them. */
tcemu_status tcemu_spread_measure(tcemu_series_list values, tcemu_series_list references,
                                  size_t count, tcemu_format format, tcemu_spread *spread,
                                  tcemu_error *error)
{
    tcemu_series bounds[2][2] = {0};
    tcemu_status status = find_bounds(values, count, bounds[0], error);
    if (status == TCEMU_OK)
        status = find_bounds(references, count, bounds[1], error);
    double scale = status == TCEMU_OK ? scale_for(bounds[1], count) : 1;
    for (size_t i = 0; status == TCEMU_OK && i < values.count * references.count; i++)
        take_case(values.items[i / references.count].high,
                  references.items[i % references.count].high, count, scale, spread);
    for (int end = 0; status == TCEMU_OK && end < 2; end++) {
        tcemu_difference found = {.size = sizeof found};
        status =
            tcemu_series_compare(bounds[0][end], bounds[1][1 - end], count, format, &found, error);
        cover(spread, &found);
    }
    for (int i = 0; i < 4; i++)
        tcemu_series_free(&bounds[i / 2][i % 2]);
    return status;
}
