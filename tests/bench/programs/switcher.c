/* A process whose two threads pass a byte to and fro SIZE times on one CPU; or, given an argument,
 * which touches SIZE new pages. With MARKED, each wait or fault is in a region. */
#include "tests/bench/programs/timing.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef MARKED
#include <caliper/cali.h>
#else
#define CALI_MARK_BEGIN(name) ((void)0)
#define CALI_MARK_END(name) ((void)0)
#endif

static int there[2], back[2];

static int pass(int out, int in)
{
    char byte = 0;
    CALI_MARK_BEGIN("event");
    const int passed = write(out, &byte, 1) == 1 && read(in, &byte, 1) == 1;
    CALI_MARK_END("event");
    return passed;
}

static void *echo(void *unused)
{
    char byte;
    if (read(there[0], &byte, 1) == 1)
        while (pass(back[1], there[0]))
            continue;
    return unused;
}

/* CPU time, since each thread waits for the other. */
static Timing run_round(long trips)
{
    const double start_ns = read_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    for (long i = 0; i < trips; i++)
        if (!pass(there[1], back[0]))
            exit(1);
    const double spent_ns = read_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start_ns;
    return (Timing){spent_ns / (double)(2 * trips), 0};
}

static Timing touch_round(long pages)
{
    const size_t page = (size_t)getpagesize(), size = (size_t)pages * page;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        exit(1);
    madvise(memory, size, MADV_NOHUGEPAGE);
    const double start_ns = read_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    for (size_t at = 0; at < size; at += page) {
        CALI_MARK_BEGIN("event");
        ((volatile char *)memory)[at] = 1;
        CALI_MARK_END("event");
    }
    const double spent_ns = read_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start_ns;
    munmap(memory, size);
    return (Timing){spent_ns / (double)pages, 0};
}

int main(int argc, char **argv)
{
    (void)argv;
    const int cpu = sched_getcpu();
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(cpu, &cpus);
    pthread_t thread;
    if (sched_setaffinity(0, sizeof cpus, &cpus) || pipe(there) || pipe(back) ||
        pthread_create(&thread, NULL, echo, NULL))
        return 1;
    serve_rounds(argc > 1 ? touch_round : run_round);
    return 0;
}
