/*
 * Withholds the times that are too small beside the cost of traps to be trusted.
 *
 * A trap costs microseconds, and bpf/traps.h can take out only an estimate of that. What is left in
 * a function of ten nanoseconds is the estimate's error, and would rank it by its number of calls.
 */
#pragma once

#include "loader/model/profile.h"

/* Takes the times out of each path whose `uncertain_ns` could explain them, and the inclusive times
 * out of those that are noticeably short for it. Counts stay. Counts CB_LOSS_TRAP_COST. */
void cb_withhold_uncertain_times(CbProfile *profile);
