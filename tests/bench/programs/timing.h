/*
 * For the measured programs. Each says "ready" and its PID, then runs a round for every line that
 * it reads, which gives the work's size, and answers with a line of two numbers: a Timing.
 */
#pragma once

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

typedef struct {
    double ns, waited_ns; /* of one operation: the time it took, and that spent without a CPU */
} Timing;

static inline double read_clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static inline double read_waited_ns(void)
{
    static const char path[] = "/proc/thread-self/schedstat";
    char text[96] = "", *second;
    const int fd = open(path, O_RDONLY);
    if (fd < 0 || read(fd, text, sizeof text - 1) <= 0) {
        perror(path);
        exit(1);
    }
    close(fd);
    strtod(text, &second);
    return strtod(second, NULL);
}

/*
 * Elapsed time less the thread's waits for a CPU. CPU time would not do: some kernels keep
 * interrupts out of it, and the profiler does part of its work in them.
 */
static inline Timing time_operations(void (*run)(void), long operations)
{
    const double before_ns = read_waited_ns();
    const double start_ns = read_clock_ns(CLOCK_MONOTONIC);
    run();
    const double elapsed_ns = read_clock_ns(CLOCK_MONOTONIC) - start_ns;
    const double waited_ns = read_waited_ns() - before_ns;
    return (Timing){(elapsed_ns - waited_ns) / (double)operations, waited_ns / (double)operations};
}

static inline void serve_rounds(Timing (*run_round)(long size))
{
    setlinebuf(stdout);
    printf("ready %d\n", getpid());
    for (char line[32]; fgets(line, sizeof line, stdin);) {
        const Timing timing = run_round(strtol(line, NULL, 10));
        printf("%f %f\n", timing.ns, timing.waited_ns);
    }
}
