/* A process with no marks, whose two threads pass a byte to and fro SIZE times on one CPU. */
#include "tests/bench/programs/timing.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

static int there[2], back[2];

static void *echo(void *unused)
{
    char byte;
    while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1)
        continue;
    return unused;
}

/* CPU time, since each thread waits for the other. */
static Timing run_round(long trips)
{
    char byte = 0;
    const double start_ns = read_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    for (long i = 0; i < trips; i++)
        if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
            exit(1);
    const double spent_ns = read_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start_ns;
    return (Timing){spent_ns / (double)(2 * trips), 0};
}

int main(void)
{
    const int cpu = sched_getcpu();
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(cpu, &cpus);
    pthread_t thread;
    if (sched_setaffinity(0, sizeof cpus, &cpus) || pipe(there) || pipe(back) ||
        pthread_create(&thread, NULL, echo, NULL))
        return 1;
    serve_rounds(run_round);
    return 0;
}
