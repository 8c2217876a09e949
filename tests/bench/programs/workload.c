/* workload SHAPE ITERATIONS THREADS: times rounds of marked work, for one iteration. */
#include "tests/bench/programs/workload.h"

#include "tests/bench/programs/regions.h"
#include "tests/bench/programs/shapes.h"
#include "tests/bench/programs/timing.h"

#include <pthread.h>
#include <sys/mman.h>

#define MAX_THREADS 64

static Shape *shape;
static long iterations, size, threads;
static Timing timings[MAX_THREADS];
static pthread_barrier_t barrier;
static __thread volatile char *fresh_page;

/* The page fault has the profiler take in the last marks while the clock still runs. */
static void run_shape(void)
{
    shape(iterations, size);
    *fresh_page = 1;
}

REGION void whole_round(Timing *timing)
{
    BEGIN(ROUND);
    *timing = time_operations(run_shape, iterations);
    END(ROUND);
}

static void run_part(Timing *timing)
{
    void *page = mmap(NULL, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        exit(1);
    fresh_page = page;
    pthread_barrier_wait(&barrier);
    whole_round(timing);
    pthread_barrier_wait(&barrier);
    munmap(page, 1);
}

static void *help(void *timing)
{
    for (;;)
        run_part(timing);
    return NULL;
}

static Timing run_round(long new_size)
{
    Timing mean = {0};
    size = new_size;
    run_part(&timings[0]);
    for (long i = 0; i < threads; i++) {
        mean.ns += timings[i].ns / (double)threads;
        mean.waited_ns += timings[i].waited_ns / (double)threads;
    }
    return mean;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    shape = shape_named(argv[1]);
    iterations = strtol(argv[2], NULL, 10);
    threads = strtol(argv[3], NULL, 10);
    if (!shape || iterations < 1 || threads < 1 || threads > MAX_THREADS)
        return 2;

    pthread_barrier_init(&barrier, NULL, (unsigned)threads);
    for (long i = 1; i < threads; i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, help, &timings[i]))
            return 1;
    }
    serve_rounds(run_round);
    return 0;
}
