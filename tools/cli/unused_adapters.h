/* Which adapters a recorded program could have used, going by what its executable imports. */
#pragma once

#include "loader/model/profile.h"

/* Sets CB_META_UNUSED_ADAPTERS, once the profile has the rest of its metadata. */
void cb_note_unused_adapters(CbProfile *profile);
