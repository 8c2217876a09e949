/*
 * The runs of a benchmark. Each is made by a process of its own, which does just what `cali-bpf
 * run` does. The clock starts at the command's exec, when the profiler is ready, and stops at its
 * exit.
 */
#pragma once

#include "loader/model/profile.h"
#include "tools/bench/cpus.h"
#include "tools/session/record_options.h"

typedef struct {
    char **words;
    CbRecordArguments *arguments; /* NULL: no profiler */
    CbCpus cpus;                  /* those that the command may use */
    gboolean pinned;
    gboolean show_output; /* on standard error */
} CbTrialSetup;

typedef struct {
    uint64_t elapsed_ns, user_ns, system_ns, context_switches, page_faults;
    int64_t others_ns; /* other work on its CPUs meanwhile */
    uint64_t pace_ns;  /* cb_cpu_pace_ns, just before */
} CbTrial;

typedef struct CbTrials CbTrials;

/* Holds back the signals that ask to stop, until it is freed. The setup must outlive it. */
CbTrials *cb_trials_new(const CbTrialSetup *setup, GError **error);
void cb_trials_free(CbTrials *trials);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbTrials, cb_trials_free)

/* Runs the command once, and keeps the recording under `number`. Fails with the reason, or with no
 * error if it was interrupted. */
gboolean cb_trials_run(CbTrials *trials, guint number, CbTrial *trial, GError **error);

/* The signal that asked to stop, or 0. */
int cb_trials_interruption(const CbTrials *trials);

/* The last lines that the latest run wrote to standard error. The caller frees the list. */
GStrv cb_trials_last_words(const CbTrials *trials);

/* The caller frees it. Recordings wait on disk, so that the runs are forked from a small process.
 */
CbProfile *cb_trials_recording(const CbTrials *trials, guint number, GError **error);
