/* Running the measured programs (timing.h), and taking medians. */
#pragma once

#include "tests/bench/child.h"

#define MAX_ROUNDS 15

typedef struct {
    const char *shape;
    long iterations; /* a round and thread */
    int threads;
    int rounds;
} Load;

typedef struct {
    double ns, units;
} Cost;

/* `program` is one of those that CMakeLists.txt names; `environment` is words for env(1). */
Child start_workload(const char *program, const char *environment, const Load *load);
/* The medians of so many rounds. */
Cost run_rounds(const Child *child, int rounds);
/* How often the whole load visits each of its hot paths. */
long visits_of(const Load *load);
/* Sorts the values. */
double median(double *values, int count);
