/*
 * CPUs that come online during a recording, as all but one do after a suspend. Our perf events are
 * opened for each CPU, and the kernel ends those of one that goes offline.
 */
#pragma once

#include "loader/attach/kernel.h"
#include "loader/samples/sampler.h"

/* Opens the events on those that have come since the last call, and gives how many they are. Those
 * that may still be on their way wait for the next, unless this is the `last`. */
uint32_t cb_cpus_follow(CbKernel *kernel, CbSampler *sampler, gboolean last);
