/* The ways to record the workload: one file a tool. */
#pragma once

#include "tests/bench/player.h"

struct Tool {
    const char *name;
    const char *program; /* the build of the workload that it records */
    const char *needs;   /* for another tool than ours: a command that it installs */
    double reading_ns;   /* about what reading its output takes, for each region that ran */

    /* Any of these may be NULL. The words that go before the workload's command: */
    char *(*launcher)(const Player *player);
    /* A profiler that is counting, and stops at SIGINT. */
    Child (*attach)(const Player *player);
    /* Fills the tally. `printed` is the profiler's last output, or else the workload's. */
    void (*read)(Player *player, const char *printed);
};

extern const Tool nobody_tool, attach_tool, config_tool, in_process_tool;
extern const Tool caliper_tool, idle_caliper_tool, bpftrace_tool, uftrace_tool, callgrind_tool;
