/* The files and reports that a configuration asks for. */
#pragma once

#include "tools/cali/trace.h"
#include "tools/session/config.h"
#include "tools/session/session.h"

typedef struct CbOutputs CbOutputs;

/* Whose results they are. */
typedef struct {
    const char *directory; /* the program's at the start */
    pid_t pid;
    gboolean is_child;
    const CbTerminal *streams; /* as for cb_end_reports_print */
} CbOrigin;

/* Fixes their names, and checks that they can be written. A forked child's get its pid. */
CbOutputs *cb_outputs_open(const CbConfig *config, const CbOrigin *origin, GError **error);
void cb_outputs_free(CbOutputs *outputs);

/* NULL unless the configuration traces. */
CbTrace *cb_outputs_trace(const CbOutputs *outputs);

/* Any number of times. These give the processes their rank. */
gboolean cb_outputs_write(CbOutputs *outputs, CbProfile *profile, int verbosity, GError **error);
gboolean cb_outputs_write_recording(CbOutputs *outputs, CbProfile *profile, int verbosity,
                                    GError **error);

/* Only the files, and without a word: a failure is told when the program asks for them. */
gboolean cb_outputs_have_files(const CbOutputs *outputs);
void cb_outputs_write_checkpoint(CbOutputs *outputs, CbProfile *profile);

/* In the program, before a write: what it has printed comes before a report. */
void cb_outputs_flush_stdout(const CbConfig *config);
