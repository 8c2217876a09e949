/* Times the command that this process launches, whatever records it meanwhile. */
#pragma once

#include "tools/cli/trials.h"

/* In memory that is shared with the process that waits for this one. */
typedef struct {
    CbTrial trial;
    gboolean ended;
    int signal_number; /* that ended the command, or 0 */
    gint pid;          /* the command's, while it is safe to send it a signal */
    gint stop;         /* set it, then look at `pid` */
    /* The rest is private. */
    CbTrial before;
    uint64_t start_ns, busy_ns;
} CbStopwatch;

/* The command gets no input, and these two descriptors for its output. */
void cb_stopwatch_attach(CbStopwatch *watch, const CbTrialSetup *setup, int out, int err);
