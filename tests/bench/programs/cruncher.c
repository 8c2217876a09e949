/* A process with no marks, which computes SIZE steps, twenty calls deep. */
#include "tests/bench/programs/timing.h"

#include <stdint.h>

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

static Timing run_round(long size)
{
    steps = size;
    return time_operations(run, 1);
}

int main(void)
{
    serve_rounds(run_round);
    return 0;
}
