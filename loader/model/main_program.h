/* Which program a recording is about, when shells and launchers are in it too. */
#pragma once

#include "loader/model/profile.h"

/* A process of the build with the most time in regions, or else on a CPU. NULL if there is none. */
const CbProcess *cb_profile_main_process(const CbProfile *profile);
