/*
 * A recording, from its start to the profile. It prints nothing and writes no file.
 *
 * A marked program keeps a stack of open regions for each thread. While it is recorded, the fold
 * (bpf/fold/) aggregates its marks into tables, which tables/reader.h turns into a profile. Two
 * back ends run that same fold:
 *
 * - bpf_back_end.c loads the BPF programs and places uprobes (attach/). Threads queue their marks
 *   in a ring, and the programs fold them in the kernel, along with context switches and page
 *   faults. It can attach to running processes, and it serves --sample (samples/), --counters
 *   (perf/), --func and --usdt (probes/).
 * - in_process_back_end.c needs no privilege. The command that `run` starts loads the in-process
 *   collector, which folds each mark at once into memory that it shares with us.
 *
 * The caller drives either from one thread: start, work in a loop, stop, and take the profile. It
 * may take snapshots in between.
 */
#pragma once

#include "loader/tables/harvest.h"

typedef struct CbRecorder CbRecorder;

/* Every mark that a process in scope makes after this returns is counted. */
CbRecorder *cb_recorder_start(const CbRecordOptions *options, GError **error);

/* A recording of a command that uses the programs, tables and probes of `host`, a recorder with BPF
 * and options->has_members. Of `command`, only pids, handshake_name and on_process count; the other
 * options are the host's, which must have no trace and no probes. The host's `work` serves all its
 * members, and it is freed after them. It takes CB_MOST_MEMBERS in its life. */
CbRecorder *cb_recorder_join(CbRecorder *host, const CbRecordOptions *command, GError **error);
#define CB_MOST_MEMBERS (CB_MEMBERS - 1)

/* Takes all probes and programs out of the kernel. */
void cb_recorder_free(CbRecorder *recorder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbRecorder, cb_recorder_free)

/* Handles the recording's events for a few milliseconds at most; less if `wake_fd` becomes
 * readable. Call it over and over. */
void cb_recorder_work(CbRecorder *recorder, int wake_fd);

/* Whether the processes that were named have ended, and with them every annotated descendant. */
gboolean cb_recorder_targets_ended(CbRecorder *recorder);

CbActivity cb_recorder_activity(const CbRecorder *recorder);

/* No mark from now on is counted. */
void cb_recorder_stop(CbRecorder *recorder);

/* A new profile of everything so far, which is complete once the recording has been stopped. */
CbProfile *cb_recorder_profile(CbRecorder *recorder);

/* For pacing snapshots: the CPU time that the calling thread has used, and that which the last one
 * stands for in another process. */
gint64 cb_thread_cpu_us(void);
gint64 cb_recorder_remote_cost_us(const CbRecorder *recorder);
