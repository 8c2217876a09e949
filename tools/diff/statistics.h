/* What a few repeated measurements say, and whether two sets of them differ. */
#pragma once

#include <glib.h>

#define CB_CONFIDENCE 0.95

/* The chance that Student's t with so many degrees of freedom lies further from 0 than `t`. */
double cb_student_tails(double t, double freedom);
/* The t that it stays within with CB_CONFIDENCE. */
double cb_student_critical(double freedom);

/* With one value, stddev is NAN. */
typedef struct {
    guint n;
    double median, mean, stddev, min, max;
    double median_deviation; /* the median distance from the median */
} CbSummary;

CbSummary cb_summarise(const double *values, guint n);

/* Half the confidence interval of the mean; NAN for one value. */
double cb_summary_margin(const CbSummary *summary);

/* By the modified z-score of Iglewicz and Hoaglin. It takes five values to tell. */
gboolean cb_is_outlier(const CbSummary *summary, double value);

typedef struct {
    double p;      /* two-sided */
    double margin; /* half the confidence interval of the difference of the means */
} CbTest;

/* Of whole numbers, at least two a side: Welch's t-test, or Student's where that finds less. */
CbTest cb_test_means(const CbSummary *first, const CbSummary *second);

/* Holm's correction, in place. */
void cb_holm_adjust(double **p_values, guint n);
