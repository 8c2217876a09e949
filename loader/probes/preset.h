/* Files that list the regions of somebody else's program (man cali-bpf-probes). */
#pragma once

#include "loader/probes/request.h"

/* Adds the pairs of an installed preset, or of the file with this path. */
gboolean cb_preset_read(CbProbeRequest *request, const char *name, GError **error);
