/* What a tool recorded of a load, and whether that is right: one that records nothing is fast. */
#pragma once

#include "tests/bench/load.h"
#include "tests/bench/series.h"

typedef struct {
    Load load;
    int turns;         /* the rounds that the workload ran */
    gboolean excluded; /* the tool was told to leave out the shape's regions */

    long rounds, visits[MAX_NAMES];
    double self_ns[MAX_NAMES]; /* only from cali-bpf */
    double lap_ns[MAX_ROUNDS]; /* the time reported for each turn's timed regions */
} Tally;

/* Names that are not the load's are passed over. */
void tally_add(Tally *tally, const char *name, long visits, double self_ns);
void tally_add_lap(Tally *tally, long turn, double ns);
/* Each match of the pattern has the groups "name" and "visits". */
void tally_add_matches(Tally *tally, const char *text, const char *pattern);
/* Each has the groups "turn" and "time", the latter in units of `unit_ns`. */
void tally_add_laps(Tally *tally, const char *text, const char *pattern, double unit_ns);
/* Ends the benchmark unless every count is exact. */
void tally_check(const Tally *tally, const char *tool);
