/* The recording that a reading command takes when it is given none. */
#pragma once

#include <glib.h>

/* The name of the .cali or .cali.gz file in the working directory that was changed last.
 * The caller frees it. */
char *cb_newest_recording(GError **error);

/* The names of all of them, sorted; an error if there is none. The caller frees the list. */
GStrv cb_list_recordings(GError **error);

/* Whether a directory's entry is taken for a recording. */
gboolean cb_is_recording_name(const char *name);
