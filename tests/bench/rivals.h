/* The other tools that have a column in the table. */
#pragma once

#include "tests/bench/player.h"

typedef enum {
    CALIPER,
    BPFTRACE,
    UFTRACE,
    CALLGRIND,
    N_RIVALS
} Rival;

#define SEE_MARKS (1U << CALIPER | 1U << BPFTRACE)
#define REPORT_TIMES (SEE_MARKS | 1U << UFTRACE)
#define ALL_RIVALS (REPORT_TIMES | 1U << CALLGRIND)

const char *rival_name(Rival rival);
gboolean rival_is_installed(Rival rival);
/* It is installed, and the command line does not leave it out. */
gboolean rival_plays(Rival rival);
/* Gives the load to each of the first N_RIVALS players whose bit is set, and who plays. */
void rivals_seat(Player *players, unsigned rivals, Load load);
