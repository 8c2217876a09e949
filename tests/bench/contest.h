/* Players that are compared take turns on one CPU, in a new order each round. */
#pragma once

#include "tests/bench/player.h"

/* Each series is for one region. */
typedef struct {
    Series ns, waited_ns;
    Series units;       /* against the unit as it was just after the turn */
    Series reported_ns; /* by the tool; only for a shape with laps */
} Result;

/* After each round everyone's size is set anew, so that this player's regions take so long even
 * though the machine changes speed. */
typedef struct {
    int player;
    double region_ns;
} Pace;

/*
 * Runs a round to warm up and then so many more, of which a slow tool sits out some, and checks
 * what was recorded. `pace` may be NULL. Gives the players' results in a block to be freed.
 */
Result *contest_run(Player *players, int n_players, int rounds, const Pace *pace);
