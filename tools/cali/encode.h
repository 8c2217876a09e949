/* From a profile to records. */
#pragma once

#include "loader/model/profile.h"
#include "tools/cali/writer.h"

/* Gives `take` the records of a whole recording, with their nodes in `store`. */
void cb_profile_encode(const CbProfile *profile, CbStore *store, CbRecordFunc *take, void *data);

/* Adds them to a writer that has no other records, before or after. */
void cb_profile_write(const CbProfile *profile, CbWriter *writer);
