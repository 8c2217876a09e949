#include "tools/diff/statistics.h"
#include "loader/base/memory.h"

#include <math.h>
#include <stdlib.h>

#define MAX_TERMS 1000
#define PRECISION 1e-13
#define TINY 1e-300
#define MAX_NEWTON_STEPS 200
#define NORMAL_CRITICAL 1.959963 /* at CB_CONFIDENCE; Student's is always above it */

#define OUTLIER_SCORE 3.5
#define OUTLIER_LEAST_VALUES 5
#define OUTLIER_LEAST_SHARE                                                                        \
    0.01 /* of the median: in very steady runs, anything would stand out                           \
          */
#define NORMAL_MEDIAN_DEVIATION 0.6745

/* What rounding to whole numbers hides. Without it, 0, 0 against 1, 1 would be a certainty. */
#define LEAST_VARIANCE (1.0 / 12)

static double log_beta(double a, double b)
{
    return lgamma(a) + lgamma(b) - lgamma(a + b);
}

/* The regularised incomplete beta function by its continued fraction, with Lentz's method. It
 * converges quickly for x < (a + 1) / (a + b + 2). `rest` is 1 - x, without the rounding. */
static double beta_fraction(double a, double b, double x, double rest)
{
    double fraction = 1, c = 1, d = 0;
    for (int term = 1; term <= MAX_TERMS; term++) {
        const double m = floor(term / 2.0);
        const double above = term % 2 ? -(a + m) * (a + b + m) : m * (b - m);
        const double numerator = above * x / ((a + term - 1) * (a + term));
        d = 1 + numerator * d;
        c = 1 + numerator / c;
        d = 1 / (fabs(d) < TINY ? TINY : d);
        c = fabs(c) < TINY ? TINY : c;
        fraction *= c * d;
        if (fabs(c * d - 1) < PRECISION)
            break;
    }
    return exp(a * log(x) + b * log(rest) - log_beta(a, b)) / (a * fraction);
}

double cb_student_tails(double t, double freedom)
{
    const double a = freedom / 2, b = 0.5;
    const double x = freedom / (freedom + t * t), rest = t * t / (freedom + t * t);
    return x < (a + 1) / (a + b + 2) ? beta_fraction(a, b, x, rest)
                                     : 1 - beta_fraction(b, a, rest, x);
}

static double student_density(double t, double freedom)
{
    return exp(-(freedom + 1) / 2 * log1p(t * t / freedom) - log_beta(freedom / 2, 0.5)) /
           sqrt(freedom);
}

/* The tails are convex in t, so Newton's steps from below never overshoot. */
double cb_student_critical(double freedom)
{
    const double tails = 1 - CB_CONFIDENCE;
    double t = NORMAL_CRITICAL;
    for (int i = 0; i < MAX_NEWTON_STEPS; i++) {
        const double step =
            (cb_student_tails(t, freedom) - tails) / (2 * student_density(t, freedom));
        t += step;
        if (step <= t * 1e-7)
            break;
    }
    return t;
}

static int compare_numbers(const void *left, const void *right)
{
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static double sort_for_median(double *values, guint n)
{
    qsort(values, n, sizeof *values, compare_numbers);
    return (values[(n - 1) / 2] + values[n / 2]) / 2;
}

CbSummary cb_summarise(const double *values, guint n)
{
    g_autofree double *sorted = cb_memdup(values, n * sizeof *values);
    CbSummary summary = {n, sort_for_median(sorted, n), .stddev = NAN};
    summary.min = sorted[0];
    summary.max = sorted[n - 1];

    double offsets = 0, squares = 0;
    for (guint i = 0; i < n; i++)
        offsets += values[i] - summary.median;
    summary.mean = summary.median + offsets / n;
    for (guint i = 0; i < n; i++) {
        squares += (values[i] - summary.mean) * (values[i] - summary.mean);
        sorted[i] = fabs(values[i] - summary.median);
    }
    summary.median_deviation = sort_for_median(sorted, n);
    if (n > 1)
        summary.stddev = sqrt(squares / (n - 1));
    return summary;
}

double cb_summary_margin(const CbSummary *summary)
{
    return summary->n < 2
               ? NAN
               : cb_student_critical(summary->n - 1) * summary->stddev / sqrt(summary->n);
}

gboolean cb_is_outlier(const CbSummary *summary, double value)
{
    const double distance = fabs(value - summary->median);
    return summary->n >= OUTLIER_LEAST_VALUES && distance > OUTLIER_LEAST_SHARE * summary->median &&
           NORMAL_MEDIAN_DEVIATION * distance > OUTLIER_SCORE * summary->median_deviation;
}

static CbTest t_test(double difference, double variance, double freedom)
{
    const double error = sqrt(variance);
    return (CbTest){cb_student_tails(difference / error, freedom),
                    cb_student_critical(freedom) * error};
}

/* Welch's test alone raises far too many alarms, at the small p that many regions call for, when a
 * few runs meet many. Student's is exact there, and never finds less when the numbers are equal. */
CbTest cb_test_means(const CbSummary *first, const CbSummary *second)
{
    const double n1 = first->n, n2 = second->n, difference = second->mean - first->mean;
    const double v1 = fmax(first->stddev * first->stddev, LEAST_VARIANCE);
    const double v2 = fmax(second->stddev * second->stddev, LEAST_VARIANCE);
    const double e1 = v1 / n1, e2 = v2 / n2;
    const CbTest welch = t_test(difference, e1 + e2,
                                (e1 + e2) * (e1 + e2) / (e1 * e1 / (n1 - 1) + e2 * e2 / (n2 - 1)));
    if (first->n == second->n)
        return welch;
    const double pooled = ((n1 - 1) * v1 + (n2 - 1) * v2) / (n1 + n2 - 2);
    const CbTest student = t_test(difference, pooled * (1 / n1 + 1 / n2), n1 + n2 - 2);
    return (CbTest){fmax(welch.p, student.p), fmax(welch.margin, student.margin)};
}

static int compare_pointed(const void *left, const void *right)
{
    return compare_numbers(*(double *const *)left, *(double *const *)right);
}

void cb_holm_adjust(double **p_values, guint n)
{
    if (n > 0)
        qsort(p_values, n, sizeof *p_values, compare_pointed);
    double least = 0;
    for (guint i = 0; i < n; i++)
        least = *p_values[i] = fmax(least, fmin(1, *p_values[i] * (n - i)));
}
