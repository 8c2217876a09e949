/* The records of Caliper's sampler, with the functions, lines and callers that it looked up. */
#pragma once

#include "tools/cali/foreign_columns.h"

/* Its timer runs whether or not the thread does. */
#define CB_SAMPLE_WALL "wall-clock"

typedef struct CbForeignSamples CbForeignSamples;

/* Both must outlive the result. */
CbForeignSamples *cb_foreign_samples_new(CbStore *store, const CbForeignColumns *columns);
void cb_foreign_samples_free(CbForeignSamples *samples);

/* `totals` are those of the row of the thread and path. */
void cb_foreign_samples_add(CbForeignSamples *samples, const CbRecord *record,
                            const CbForeignValues *values, const CbThread *thread,
                            const CbPath *path, CbForeignTotals *totals);

/* After the globals, which have the rate. The records' own times are multiplied by `scale`. With
 * `sets_times` the samples' weights go to the totals too; gives whether any did. */
gboolean cb_foreign_samples_finish(CbForeignSamples *samples, double scale, gboolean sets_times,
                                   CbProfile *profile);
