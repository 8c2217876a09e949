/*
 * Makes rows of the profiles and traces that Caliper itself writes. What they do not hold is marked
 * unknown. Their processes and threads have a `merged` of 0: the file does not say how many they
 * are. The events of a trace of cali-bpf go the same way, and so does what a query has aggregated.
 *
 * Such a file is the result of some query, and does not say which. So each record is judged by its
 * columns (foreign_names.h, foreign_columns.h): it is an event, a sum of events, a row of a
 * profile, a row that is reduced over ranks (foreign_ranks.h), a block of a loop's iterations
 * (foreign_loops.h) or a sample (foreign_samples.h).
 */
#pragma once

#include "tools/cali/context.h"

/* The global that a file of the recipe `spot` has. */
#define CB_SPOT_VERSION "spot.format.version"

typedef struct CbForeign CbForeign;

/* Rows go to `profile`; `paths` is the one that has the contexts' paths. All must outlive the
 * result.
 */
CbForeign *cb_foreign_new(CbProfile *profile, CbProfile *paths, CbStore *store);
void cb_foreign_free(CbForeign *foreign);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbForeign, cb_foreign_free)

void cb_foreign_add(CbForeign *foreign, const CbRecord *record, const CbContext *context,
                    const CbRole *roles);

/* Completes the rows, after the last record and the globals. */
void cb_foreign_finish(CbForeign *foreign);
