/* A CbSpread's numbers as entries. Its record has a process, but no thread. */
#pragma once

#include "loader/model/profile.h"
#include "tools/cali/record.h"

#define CB_SPREAD_PREFIX "ranks."

/* Appends CbEntry. */
void cb_spread_encode(const CbSpread *spread, CbStore *store, GArray *entries);
/* Sets only the numbers. FALSE if the record has none. */
gboolean cb_spread_decode(const CbRecord *record, CbSpread *spread);
