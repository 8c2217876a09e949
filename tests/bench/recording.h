/* Recording a workload with cali-bpf, into the working directory. */
#pragma once

#include "tests/bench/rounds.h"

#include <jansson.h>

/* Returns once the profiler is counting. */
Child recording_start(const Child *workload, const char *options);
void recording_stop(const Child *profiler);

/*
 * The regions of the last recording, which the caller owns. It ends the benchmark unless they are
 * exactly the load's rounds and `hot_paths` others, each with all its visits: a profiler that
 * records nothing is very fast.
 */
json_t *recording_check(const Load *load, size_t hot_paths);
/* The records in the last recording, a trace. Call it first. */
long recording_count_traced(void);
/* The samples in the last recording, which is then removed. */
long recording_count_samples(void);
double self_ns_a_visit(const json_t *regions, const char *name);
