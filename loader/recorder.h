/* A recording, from loading the BPF programs to the profile. It prints and writes nothing. */
#pragma once

#include "loader/tables/harvest.h"
#include "loader/tables/options.h"

typedef struct CbRecorder CbRecorder;

/* Every mark that a process in scope makes after this returns is counted. */
CbRecorder *cb_recorder_start(const CbRecordOptions *options, GError **error);

/* Takes all probes and programs out of the kernel. */
void cb_recorder_free(CbRecorder *recorder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbRecorder, cb_recorder_free)

/* Looks after the recording for a few milliseconds at most; less if `wake_fd` becomes readable.
 * Call it over and over. */
void cb_recorder_work(CbRecorder *recorder, int wake_fd);

/* Whether the processes that were named have ended, and with them every annotated descendant. */
gboolean cb_recorder_targets_ended(CbRecorder *recorder);

CbActivity cb_recorder_activity(const CbRecorder *recorder);

/* No mark from now on is counted. */
void cb_recorder_stop(CbRecorder *recorder);

/* A new profile of everything so far, which is complete once the recording has been stopped. */
CbProfile *cb_recorder_profile(CbRecorder *recorder);
