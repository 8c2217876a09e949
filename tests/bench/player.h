/* A workload under one tool, from its start to the check of what the tool recorded. */
#pragma once

#include "tests/bench/rounds.h"
#include "tests/bench/tally.h"

typedef struct Tool Tool;

typedef struct {
    const Tool *tool;    /* NULL: nobody plays here */
    const char *program; /* a build of the workload; NULL for the tool's usual one */
    const char *options; /* for cali-bpf; may be NULL */
    Load load;
    gboolean excluded; /* the tool is to leave out the shape's regions */

    char *copy;   /* of the program, since probes are on a file and would slow its other users */
    char *output; /* a file or folder for the tool */
    Child workload, profiler;
    GPid pid;
    gint64 lifetime_us; /* of the workload, once finished */
    Tally tally;
} Player;

void player_start(Player *player);
/* One round, timed for one region. */
Timing player_turn(Player *player);
/* Fills the tally, and ends the benchmark if it is wrong. */
void player_finish(Player *player);
