/* From records to a profile. */
#pragma once

#include "loader/base/lines.h"
#include "loader/model/profile.h"

/* Reads a recording, or a profile or trace of Caliper's; "-" is standard input. A file that was
 * cut short gives what is whole, and sets the health's `truncated`. A benchmark gives its median
 * run. The caller frees the result. */
CbProfile *cb_profile_read(const char *path, GError **error);

/* The same, telling `progress` how far it is. */
CbProfile *cb_profile_read_watched(const char *path, const CbProgress *progress, GError **error);

/* The same, with all the runs of a benchmark (runs.h). */
CbProfile *cb_profile_read_runs(const char *path, const CbProgress *progress, GError **error);
