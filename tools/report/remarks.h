/* What a reader of a profile must know to trust its numbers, in sentences. */
#pragma once

#include "tools/profile/profile.h"

/* "12 marks", "80 samples" or both. The caller frees it. */
char *cb_profile_amount(const CbProfile *profile);

/*
 * Losses and their cures, mismatched ends, an incomplete or empty recording, the overhead, regions
 * too small to mark, and the recorder's notes. Each is one line, safe for a terminal.
 * The caller frees the list with g_strfreev.
 */
GStrv cb_profile_remarks(const CbProfile *profile);

/* The sum of the losses whose unit is marks. */
uint64_t cb_health_lost_marks(const CbHealth *health);
