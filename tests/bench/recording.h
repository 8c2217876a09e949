/* Making recordings with cali-bpf, and reading them. */
#pragma once

#include "tests/bench/child.h"
#include "tests/bench/tally.h"

#include <jansson.h>

/* Returns once the profiler is counting. */
Child recording_start(GPid pid, const char *file, const char *options);
void recording_stop(const Child *profiler);

/* The JSON report's regions, which the caller owns. No mark may have been lost. */
json_t *recording_regions(const char *file);
/* Fills the tally, and ends the benchmark if any one path's count is wrong. */
void recording_tally(const char *file, Tally *tally);
/* The column "count" of a query with this SELECT clause. */
long recording_count(const char *file, const char *selection);
