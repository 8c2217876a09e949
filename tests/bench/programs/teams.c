/* Two threads run SIZE empty parallel regions; or, given an argument, one with SIZE barriers. With
 * MARKED, that is within a region. */
#include "tests/bench/programs/timing.h"

#ifdef MARKED
#include <caliper/cali.h>
#else
#define CALI_MARK_BEGIN(name) ((void)0)
#define CALI_MARK_END(name) ((void)0)
#endif

#define LONGER_THAN_A_SPIN_US 20000

static long size;

static void run_regions(void)
{
    for (long i = 0; i < size; i++) {
#pragma omp parallel num_threads(2)
        __asm__ volatile("");
    }
}

static void run_barriers(void)
{
#pragma omp parallel num_threads(2)
    for (long i = 0; i < size; i++) {
#pragma omp barrier
    }
}

static void (*run)(void);

/* The worker goes to sleep before the next player's turn. */
static Timing run_round(long operations)
{
    size = operations;
    CALI_MARK_BEGIN("solve");
    const Timing timing = time_operations(run, operations);
    CALI_MARK_END("solve");
    usleep(LONGER_THAN_A_SPIN_US);
    return timing;
}

int main(int argc, char **argv)
{
    (void)argv;
    run = argc > 1 ? run_barriers : run_regions;
    CALI_MARK_BEGIN("main");
    serve_rounds(run_round);
    CALI_MARK_END("main");
    return 0;
}
