/* The recording that a reading command takes when it is given none. */
#pragma once

#include <glib.h>

/* The name of the .cali or .cali.gz file in the working directory that was changed last.
 * The caller frees it. */
char *cb_newest_recording(GError **error);

/* Whether a directory's entry is taken for a recording. */
gboolean cb_is_recording_name(const char *name);
