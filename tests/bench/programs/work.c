#include "tests/bench/programs/work.h"

#include <stdint.h>

#define SIDE 256
#define SOURCE 1.0
#define DAMPING 0.8

static _Alignas(4096) double now[SIDE + 2][SIDE + 2], next[SIDE + 2][SIDE + 2];
static volatile double change;

void work_chain(long steps)
{
    static uint64_t last = 1;
    uint64_t value = last;
    for (long i = 0; i < steps; i++) {
        value *= 0x9e3779b97f4a7c15U;
        __asm__ volatile("" : "+r"(value));
    }
    last = value;
}

static int next_row(int *row)
{
    return *row = *row % SIDE + 1;
}

void work_smooth(long rows)
{
    static int row;
    while (rows-- > 0)
        for (int y = next_row(&row), x = 1; x <= SIDE; x++)
            next[y][x] =
                (SOURCE + now[y - 1][x] + now[y + 1][x] + now[y][x - 1] + now[y][x + 1]) / 4;
}

void work_compare(long rows)
{
    static int row;
    double squares = 0;
    while (rows-- > 0)
        for (int y = next_row(&row), x = 1; x <= SIDE; x++)
            squares += (next[y][x] - now[y][x]) * (next[y][x] - now[y][x]);
    change = squares;
}

void work_relax(long rows)
{
    static int row;
    while (rows-- > 0)
        for (int y = next_row(&row), x = 1; x <= SIDE; x++)
            now[y][x] += DAMPING * (next[y][x] - now[y][x]);
}
