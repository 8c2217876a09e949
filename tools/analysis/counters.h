/* The columns of named counters, and of what follows from them. They last as long as the program.
 */
#pragma once

#include "tools/analysis/columns.h"
#include "tools/analysis/coverage.h"

/* By a counter's name, or a ratio's such as "ipc". NULL if it can be neither. */
const CbColumn *cb_counter_column(const char *name);

/* IPC and the miss rates. Ends with a NULL name. */
extern const CbColumn cb_ratio_columns[];

/* The columns that have a value in these figures. The caller frees the array. */
GPtrArray *cb_counter_columns(const CbFigures *figures, CbDetail detail);

/* Whether the column is a counter's or a ratio's, and rests on an estimate here. */
gboolean cb_counter_is_estimate(const CbColumn *column, const CbFigures *figures);

/* Drops the counters that only some files have, and adds the totals of families. */
void cb_counters_finish(CbCounters *counters, const CbCoverage *coverage);

typedef struct {
    const char *name;
    uint64_t count;
    uint64_t time_ns;
    gboolean timed;
} CbSyscall;

/* The calls that were made, the longest in sum first. The caller frees the array. */
GArray *cb_syscalls_list(const CbCounters *counters);
