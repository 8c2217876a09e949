/* A recording as the user sees it: signals, the status line, checkpoints, the file and the end. */
#pragma once

#include "loader/recorder.h"
#include "tools/cli/launch.h"
#include "tools/session/record_options.h"

#include <sys/types.h>

typedef struct CbRecording CbRecording;

/* Checks that the file can be written, and starts recording. `pid` goes into the default name. */
CbRecording *cb_recording_start(const CbRecordArguments *arguments, pid_t pid, GError **error);

/* For a command that shows a recording while it runs. Both are called by cb_recording_complete. */
typedef struct {
    /* Every few milliseconds. FALSE stops the recording. */
    gboolean (*step)(CbRecorder *recorder, void *data);
    /* With the complete profile, before anything is written or printed. */
    void (*end)(const CbProfile *profile, void *data);
    void *data;
} CbWatcher;

/* The same, but it outlasts its targets, has no status line, and writes no file unless the options
 * ask for one. */
CbRecording *cb_recording_start_watched(const CbRecordArguments *arguments, pid_t pid,
                                        const CbWatcher *watcher, GError **error);
void cb_recording_free(CbRecording *recording);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbRecording, cb_recording_free)

const char *cb_recording_path(const CbRecording *recording);

/*
 * Records until the targets end, `seconds` pass (0: no limit) or a signal comes, and writes the
 * file. While the command of `family` (NULL: none) runs, signals are passed on to it and the
 * terminal is left to it.
 */
gboolean cb_recording_complete(CbRecording *recording, double seconds, CbFamily *family,
                               GError **error);
