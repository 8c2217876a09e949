/* cruncher STEPS: a process with no marks, which computes twenty calls deep. */
#include "tests/bench/programs/timing.h"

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

static void run(void)
{
    crunch(20, 1);
}

static Timing run_round(void)
{
    return time_operations(run, 1);
}

int main(int argc, char **argv)
{
    if (argc != 2 || (steps = strtol(argv[1], NULL, 10)) < 1)
        return 2;
    serve_rounds(run_round);
    return 0;
}
