/* From a profile to records. */
#pragma once

#include "loader/model/profile.h"
#include "tools/cali/writer.h"

/* Adds the whole profile to a writer that has no other records, before or after. */
void cb_profile_encode(const CbProfile *profile, CbWriter *writer);
