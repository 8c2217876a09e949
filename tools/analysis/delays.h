/*
 * Who made whom wait in MPI, where and why: an estimate from sums, with no trace and no common
 * clock.
 *
 * A rank waits because another is still at work. So a wait of d, after a burst of w, is matched
 * with other ranks' bursts of w + d that were not followed by a wait themselves, and put down to
 * the regions in which those took longer than the waiter's. A wait that finds no such match may
 * have been passed on from a delay that did, or be for a peer that could only start when we had
 * finished. Waits too short to have been kept apart go to the ranks that had most time in a region.
 * What is left has no known cause. The table of rules in delays.c has the order.
 */
#pragma once

#include "tools/analysis/blame.h"

typedef struct {
    GArray *delays;   /* CbDelay, greatest first */
    uint64_t wait_ns; /* of all ranks, also between polls; more than the delays' sum if some has no
                         known cause */
} CbDelays;

/* When all of the job's rows are in. */
CbDelays *cb_delays_find(CbMpiJob *job);
void cb_delays_free(CbDelays *delays);
