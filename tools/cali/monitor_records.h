/* The immediate entries of a CbSnapshot's record. */
#pragma once

#include "loader/model/monitor.h"
#include "tools/cali/record.h"

/* Also before the names of its counters and quantities, so that no tool adds them to the rows'. */
#define CB_SNAPSHOT_PREFIX "snapshot."

/* Appends CbEntry. `declared` remembers the store's attributes, by pointers of this module's. */
void cb_snapshot_encode(const CbSnapshot *snapshot, CbStore *store, GHashTable *declared,
                        GArray *entries);

/* Sets the numbers and sums. FALSE if the record is no snapshot's. */
gboolean cb_snapshot_decode(const CbRecord *record, CbSnapshot *snapshot);
