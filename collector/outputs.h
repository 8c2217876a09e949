/* The files and reports that a configuration asks for. */
#pragma once

#include "tools/config/config.h"
#include "tools/profile/trace.h"

typedef struct CbOutputs CbOutputs;

/* Fixes their names, and checks that they can be written. A forked child's get its pid. */
CbOutputs *cb_outputs_open(const CbConfig *config, gboolean is_child, GError **error);
void cb_outputs_free(CbOutputs *outputs);

/* NULL unless the configuration traces. */
CbTrace *cb_outputs_trace(const CbOutputs *outputs);

/* Any number of times. These give the processes their rank. */
gboolean cb_outputs_write(CbOutputs *outputs, CbProfile *profile, GError **error);
gboolean cb_outputs_write_recording(CbOutputs *outputs, CbProfile *profile, GError **error);
