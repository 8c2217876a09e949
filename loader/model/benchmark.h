/*
 * The profile of a benchmark, which holds several runs of one command. Each process has the number
 * of its run, and each run ends with one more process, whose only row has the run's own figures.
 */
#pragma once

#include "loader/model/profile.h"

#define CB_MAX_RUNS 100000

/* The counters of that row. All but the last two are of the command and the children it waited for.
 */
#define CB_RUN_ELAPSED "bench.command.elapsed_ns"
#define CB_RUN_USER "bench.command.user_ns"
#define CB_RUN_SYSTEM "bench.command.system_ns"
#define CB_RUN_CONTEXT_SWITCHES "bench.command.context_switches"
#define CB_RUN_PAGE_FAULTS "bench.command.page_faults"
#define CB_RUN_MARKS "bench.command.marks"
#define CB_RUN_OVERHEAD "bench.command.overhead_ns"

/* Adds a copy of a recording as run `number`, which counts from 1, with the figures of its command.
 * `run` is left with that number. */
void cb_runs_add(CbProfile *benchmark, uint32_t number, CbProfile *run, const CbCounters *figures);

/* The figures of each whole run, in order, as CbCounters; none unless the profile is a benchmark's.
 * NULL if it is several recordings joined. The caller frees the array. */
GPtrArray *cb_runs_list(const CbProfile *profile, const char *file, GError **error);

/* Takes a profile. Of a benchmark's, gives the run of median elapsed time, with a note that says
 * so, since a sum over runs would pass for one run. Gives any other as it is. */
CbProfile *cb_runs_choose(CbProfile *profile, const char *file, GError **error);
