/* Talking to a measured program, as programs/timing.h describes. */
#pragma once

#include "tests/bench/child.h"
#include "tests/bench/programs/timing.h"

/* Gives its PID, which is not the child's if that is a tool. */
GPid await_ready(const Child *child);
Timing run_round(const Child *child, long size);
double median_round_ns(const Child *child, long size, int rounds);
