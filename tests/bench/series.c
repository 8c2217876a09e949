#include "tests/bench/series.h"

#include <glib.h>
#include <math.h>
#include <stdlib.h>

/* With fewer values, not even their whole range holds the median 95 times in 100. */
#define FEWEST 6

void series_add(Series *series, double value)
{
    g_assert(series->rounds < MAX_ROUNDS);
    series->at[series->rounds++] = value;
}

static int compare(const void *a, const void *b)
{
    const double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

Figure figure_of(const Series *series)
{
    double sorted[MAX_ROUNDS];
    int n = 0;
    for (int i = 0; i < series->rounds; i++)
        if (!isnan(series->at[i]))
            sorted[n++] = series->at[i];
    if (n == 0)
        return (Figure){NAN, NAN, NAN, NAN};
    qsort(sorted, n, sizeof *sorted, compare);

    /* The number of values below the true median is binomial, whatever their distribution. */
    const int outside = MAX((int)((n - 1.96 * sqrt(n)) / 2) - 1, 0);
    const double median = (sorted[(n - 1) / 2] + sorted[n / 2]) / 2;
    const double margin = MAX(median - sorted[outside], sorted[n - 1 - outside] - median);
    return (Figure){median, sorted[n / 10], sorted[n - 1 - n / 10], n < FEWEST ? NAN : margin};
}

Figure ratio_of(const Series *a, const Series *b)
{
    Series ratios = {0};
    for (int i = 0; i < MIN(a->rounds, b->rounds); i++)
        series_add(&ratios, a->at[i] / b->at[i]);
    return figure_of(&ratios);
}

Figure excess_of(const Series *a, const Series *b)
{
    const Figure ratio = ratio_of(a, b);
    return (Figure){100 * (ratio.median - 1), 100 * (ratio.low - 1), 100 * (ratio.high - 1),
                    100 * ratio.margin};
}
