/* A copy of a profile with fewer regions. profile.h has the other copies. */
#pragma once

#include "loader/model/profile.h"

/* As cb_profile_append. `left_out` is by path index: such a region's visits go, and its time and
 * all below it move to the region around. */
void cb_profile_append_without(CbProfile *into, const CbProfile *from, const gboolean *left_out);
