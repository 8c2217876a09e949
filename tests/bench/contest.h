/* Players that are compared take turns on one CPU, in a new order each round. */
#pragma once

#include "tests/bench/player.h"

/* Each series is for one region. */
typedef struct {
    Series ns;
    Series units;       /* against the unit as it was just after the turn */
    Series reported_ns; /* by the tool, less the waits for a CPU; only for a shape with laps */
} Result;

/*
 * Runs a round to warm up and then so many more, of which a slow tool sits out some, and checks
 * what was recorded. Gives a result for each player, in one block that the caller frees.
 */
Result *contest_run(Player *players, int n_players, int rounds);
/* The size at which one region of this load takes so long, with nobody attached. */
long contest_calibrate(Load load, double region_ns);
