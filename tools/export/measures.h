/* The kinds of cost that an export has: what the regions measured, and what was sampled. */
#pragma once

#include "tools/analysis/view.h"

typedef struct {
    const char *name; /* as --event takes it */
    CbUnit unit;
    const CbColumn *column; /* one of these two is NULL */
    const char *event;
    gboolean counts_samples; /* and does not weigh them */
} CbMeasure;

/* Those that the view has for all of its regions or samples, the wanted one first. NULL if that is
 * not among them. The caller frees the array. */
GArray *cb_measures_list(const CbView *view, const char *wanted, GError **error);

/* Such as "cpu-clock (sampled, ns)", safe for a terminal. The caller frees it. */
char *cb_measure_describe(const CbMeasure *measure);
