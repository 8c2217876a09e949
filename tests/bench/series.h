/* One number a round, and what they come to. */
#pragma once

#define MAX_ROUNDS 512

typedef struct {
    int rounds;
    double at[MAX_ROUNDS]; /* NAN for a round that was sat out */
} Series;

/* All NAN for a series with no number in it. */
typedef struct {
    double median;
    double low, high; /* the 10th and 90th percentiles */
    double margin;    /* the longer side of the median's 95% confidence interval, or NAN */
} Figure;

void series_add(Series *series, double value);
Figure figure_of(const Series *series);
/* Of a / b, round by round, so that the machine's changes of speed cancel. */
Figure ratio_of(const Series *a, const Series *b);
/* Likewise, by how many per cent a is more than b. */
Figure excess_of(const Series *a, const Series *b);
