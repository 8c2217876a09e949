/*
 * For the measured programs. Each runs a round for every line that it reads, and answers with a
 * line: nanoseconds an operation, then the unit.
 */
#pragma once

#include <stdio.h>
#include <time.h>

static inline double read_clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

/* Two calls of clock_gettime: the least that timing a region in the usual way can cost. */
static inline double measure_unit_ns(void)
{
    const int pairs = 50000;
    struct timespec now;
    const double start_ns = read_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    for (int i = 0; i < 2 * pairs; i++)
        clock_gettime(CLOCK_MONOTONIC, &now);
    return (read_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) / pairs;
}

static inline void serve_rounds(double (*run_round)(void))
{
    setlinebuf(stdout);
    puts("ready");
    while (getchar() != EOF) {
        const double ns = run_round();
        printf("%f %f\n", ns, measure_unit_ns());
    }
}
