/* From records to a profile. */
#pragma once

#include "tools/profile/profile.h"

/* Reads a recording, or a profile or trace of Caliper's; "-" is standard input. A file that was
 * cut short gives what is whole, and sets the health's `truncated`. The caller frees the result. */
CbProfile *cb_profile_read(const char *path, GError **error);
