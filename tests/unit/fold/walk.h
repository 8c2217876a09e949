/* Random behaviour for a program. A seed always gives the same walk. */
#pragma once

#include "tests/unit/fold/program.h"

enum {
    WALK_WAITS = 1 << 0,    /* sleeps, preemption and kernel events */
    WALK_TRAPS = 1 << 1,    /* pauses */
    WALK_SLOPPY = 1 << 2,   /* muted, skipped, mismatched and too deep marks */
    WALK_GAPS = 1 << 3,     /* marks that nobody hears */
    WALK_OVERRUNS = 1 << 4, /* marks that are written over before a drain */
    WALK_EVERYTHING = (1 << 5) - 1
};

struct walk {
    uint32_t steps, names, max_depth;
    uint32_t time_bits; /* stretches of time are spread evenly over this many buckets */
    unsigned flags;
};

uint64_t random_bits(GRand *rand, uint32_t bits);
uint32_t random_below(GRand *rand, uint32_t limit);
void walk_randomly(Program *program, GRand *rand, const struct walk *walk);
