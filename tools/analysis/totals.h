/*
 * What happened between two snapshots of a recording. Threads and processes that end are summed
 * with others, so snapshots are compared by program, where everything only grows.
 */
#pragma once

#include "loader/model/profile.h"

/* Some of a profile's threads. All zero is all of them. */
typedef struct {
    const char *program;
    int64_t pid, tid;
} CbChoice;

/* A new profile with one process and thread for each program, that holds the chosen threads' rows
 * and samples, and the whole summary. `choice` may be NULL. */
CbProfile *cb_totals_of(const CbProfile *profile, const CbChoice *choice);

/*
 * A new profile of what the totals `now` have gained over `before`, which may be NULL. Rows that
 * gained nothing are left out unless `keep_idle`.
 *
 * A running thread's last stretch of time is a forecast, and its tables are read as they change, so
 * `before` may be a little ahead. Such a number gains 0 and is raised in `now`: with that as the
 * next `before`, nothing is counted twice.
 *
 * What cannot be had by subtraction is left out: thread counts, quantities, time series and the
 * names of mismatched ends. Open visits and the resident size are those of `now`. The shortest and
 * longest visit come from the histogram, unless they are the first of their kind.
 */
CbProfile *cb_totals_gain(const CbProfile *before, CbProfile *now, gboolean keep_idle);

/* The meta "duration_ns"; 0 if there is none. */
uint64_t cb_profile_duration_ns(const CbProfile *profile);
