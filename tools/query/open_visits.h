/*
 * Each interval of `cali-bpf serve` states the visits that are open at its end, and only the latest
 * is still true. So an aggregation gets such rows late, with region.open 0 if they are out of date.
 */
#pragma once

#include "tools/cali/record.h"

typedef struct CbOpenVisits CbOpenVisits;

CbOpenVisits *cb_open_visits_new(CbStore *store, CbRecordFunc *sink, void *data);
void cb_open_visits_free(CbOpenVisits *visits);

/* Takes each globals record. Returns whether the rows that follow are an interval's. */
gboolean cb_open_visits_begin(CbOpenVisits *visits, const CbRecord *globals);

/* Takes a row of that interval. Returns FALSE if it has no open visit, and is left to the caller.
 */
gboolean cb_open_visits_hold(CbOpenVisits *visits, const CbRecord *row);

void cb_open_visits_finish(CbOpenVisits *visits);
