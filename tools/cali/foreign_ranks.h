/*
 * Profiles that Caliper has reduced over ranks, such as spot's. They become one process with
 * n_ranks, whose rows have the sums and whose spreads have the least and greatest.
 */
#pragma once

#include "tools/cali/foreign_columns.h"

/* Holds the records until the globals have come. */
typedef GArray CbForeignRanks;

CbForeignRanks *cb_foreign_ranks_new(void);

/* Whether the record has a time's least, mean or greatest over ranks. */
static inline gboolean cb_foreign_is_reduced(const CbForeignValues *values)
{
    const unsigned stats = 1U << CB_OVER_MIN | 1U << CB_OVER_MEAN | 1U << CB_OVER_MAX;
    return ((values->found[CB_FOREIGN_SELF_TIME] | values->found[CB_FOREIGN_INCLUSIVE_TIME] |
             values->found[CB_FOREIGN_ENDS]) &
            stats) != 0;
}

/* Its sums are the caller's to add to `totals`; those that it lacks are added by the finish. */
void cb_foreign_ranks_add(CbForeignRanks *ranks, const CbForeignValues *values, const CbPath *path,
                          CbMetrics *metrics, CbForeignTotals *totals);

/* `process` has the records; NULL if they name ranks or threads, and so are no sum of ranks. */
void cb_foreign_ranks_finish(CbForeignRanks *ranks, CbForeignColumns *columns, CbProcess *process,
                             CbProfile *profile);
