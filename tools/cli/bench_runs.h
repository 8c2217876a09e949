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
} CbBenchSetup;

typedef struct {
    uint64_t elapsed_ns, user_ns, system_ns, context_switches, page_faults;
    int64_t others_ns; /* other work on its CPUs meanwhile */
    uint64_t pace_ns;  /* cb_cpu_pace_ns, just before */
} CbRunUsage;

typedef struct CbBenchRuns CbBenchRuns;

/* Holds back the signals that ask to stop, until it is freed. The setup must outlive it. */
CbBenchRuns *cb_bench_runs_new(const CbBenchSetup *setup, GError **error);
void cb_bench_runs_free(CbBenchRuns *runs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbBenchRuns, cb_bench_runs_free)

/* Runs the command once, and keeps the recording under `number`. Fails with the reason, or with no
 * error if it was interrupted. */
gboolean cb_bench_runs_next(CbBenchRuns *runs, guint number, CbRunUsage *measured, GError **error);

/* The signal that asked to stop, or 0. */
int cb_bench_runs_interruption(const CbBenchRuns *runs);

/* The last lines that the latest run wrote to standard error. The caller frees the list. */
GStrv cb_bench_runs_last_errors(const CbBenchRuns *runs);

/* The caller frees it. Recordings wait on disk, so that the runs are forked from a small process.
 */
CbProfile *cb_bench_runs_recording(const CbBenchRuns *runs, guint number, GError **error);
