/* cruncher STEPS: a process with no marks, which computes twenty calls deep. */
#include "tests/bench/timing.h"

#include <stdint.h>
#include <stdlib.h>

static long steps;

__attribute__((noinline)) static uint64_t crunch(int depth, uint64_t value)
{
    if (depth > 0)
        value = crunch(depth - 1, value);
    for (long i = 0; depth == 0 && i < steps; i++)
        value = (value ^ value >> 31) * 0x9e3779b97f4a7c15U;
    __asm__ volatile("" : "+r"(value));
    return value;
}

/* Elapsed time, since a kernel may keep interrupts out of CPU time. */
static double run_round(void)
{
    const double start_ns = read_clock_ns(CLOCK_MONOTONIC);
    crunch(20, 1);
    return read_clock_ns(CLOCK_MONOTONIC) - start_ns;
}

int main(int argc, char **argv)
{
    if (argc != 2 || (steps = strtol(argv[1], NULL, 10)) < 1)
        return 2;
    serve_rounds(run_round);
    return 0;
}
