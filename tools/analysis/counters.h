/* The columns of named counters, and of what follows from them. They last as long as the program.
 */
#pragma once

#include "tools/analysis/columns.h"
#include "tools/analysis/coverage.h"

/* The sums over all system calls, which a view adds to its tallies. */
#define CB_TALLY_SYSCALLS "syscall.count"
#define CB_TALLY_SYSCALLS_NS "syscall.ns"

/* By a tally's name, or a ratio's such as "ipc". NULL if it can be neither. */
const CbColumn *cb_counter_column(const char *name);

/* IPC and the miss rates. Ends with a NULL name. */
extern const CbColumn cb_ratio_columns[];

typedef enum {
    CB_COUNTERS_MAIN,      /* perf's events, ratios, all system calls together, I/O and memory */
    CB_COUNTERS_ESTIMATES, /* and the estimated parts of the events */
    CB_COUNTERS_CALLS,     /* and each system call */
} CbCounterDetail;

/* The columns that have a value in these figures. The caller frees the array. */
GPtrArray *cb_counter_columns(const CbFigures *figures, CbCounterDetail detail);

/* Whether the column is a counter's or a ratio's, and rests on an estimate here. */
gboolean cb_counter_is_estimate(const CbColumn *column, const CbFigures *figures);

/* Drops the tallies that only some files have, and adds the sums over system calls. */
void cb_counters_settle(CbTallies *tallies, const CbCoverage *coverage);

typedef struct {
    const char *name;
    uint64_t count;
    uint64_t time_ns;
    gboolean timed;
} CbSyscall;

/* The calls that were made, the longest in sum first. The caller frees the array. */
GArray *cb_syscalls_list(const CbTallies *tallies);
