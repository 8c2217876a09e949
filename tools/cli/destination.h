/* Where a reading command's output goes: standard output, or what -o names. */
#pragma once

#include <glib.h>
#include <stdio.h>

/* `name` is for messages. The caller looks for write errors. */
typedef gboolean CbWriteOutput(FILE *out, const char *name, void *data, GError **error);

/* NULL and "-" are standard output. So is "stdout", and "stderr" the other, as in Caliper. */
FILE *cb_standard_stream(const char *path);

/* For output that is no recording: with its name forgotten, -o takes the first input's. */
gboolean cb_spares_recordings(const char *path, GError **error);

/* An old file stays unless the whole output is written, and none of `inputs` is ever replaced. */
gboolean cb_write_to(const char *path, char **inputs, CbWriteOutput *write, void *data,
                     GError **error);
