/*
 * A thread's time off the CPU, from its ring of context-switch records (perf_rings.h).
 *
 * A record has the time of a switch, out or in, and says whether it was a preemption. So a wait
 * after a preemption is run-queue time, exactly. Two things are left in doubt:
 *
 *  - A sleep ends in a wait for a CPU, and no record tells of the wake-up.
 *  - The ring holds about a hundred waits. The event's time_running still gives the sum of those
 * that were written over, but their kinds are guessed from the rest.
 *
 * The kernel's run_delay is the thread's true run-queue time. Each reading of it (polling.h)
 * settles the doubts since the last: what it shows beyond the preemptions is shared among them.
 * This file only does that arithmetic.
 */
#pragma once

#include "loader/tables/arena.h"

#define CB_MOST_DOUBTS 64
#define CB_WAIT_BYTES 32UL /* two records, each a header and a time */

typedef struct {
    uint64_t runqueue_ns, blocked_ns;
    uint64_t guessed_ns; /* the part of runqueue_ns that may have been blocked */
    uint64_t doubts;     /* how many of the waits are in doubt */
} CbWaits;

/* All zero before the ring is opened. Times are of CLOCK_MONOTONIC. */
typedef struct {
    uint64_t read_bytes;
    uint64_t until_ns; /* waits up to here have been taken */
    int64_t off_ns;    /* until_ns less the event's time_running then */
    enum {
        CB_RUNS,
        CB_IS_PREEMPTED,
        CB_SLEEPS
    } state;

    uint64_t settled_ns, run_delay_ns; /* the last reading that was used; 0 if none */
    uint64_t runqueue_since_ns;        /* what has been taken as such since */
    uint32_t n_doubts;
    CbWaits doubts[CB_MOST_DOUBTS]; /* the first is of all that belongs to no region */
} CbWaitLog;

/* What came since the last call. */
typedef struct {
    CbWaits waits;
    uint64_t switches;
    CbWaits unsettled;   /* the part that is still in doubt, for cb_waits_keep */
    uint64_t sampled_ns; /* how much of what readings have moved could have belonged elsewhere */
    /* If a reading was used: the doubts that it has settled, and what it has moved in each from
     * blocked to run-queue time. The log is empty again. */
    uint32_t n_settled;
    int64_t moved_ns[CB_MOST_DOUBTS];
} CbNewWaits;

/* Where a ring is: so far from cb_no_ring. So in a forked child, which has zeros in place of the
 * thread's state and nothing in place of its rings, an interrupted mark reads an empty one. */
typedef intptr_t CbRingOffset;

#pragma GCC visibility push(hidden)

extern char cb_no_ring[];

static inline const volatile struct perf_event_mmap_page *cb_ring_at(const CbRingOffset *offset)
{
    return (void *)((intptr_t)cb_no_ring + __atomic_load_n(offset, __ATOMIC_RELAXED));
}

static inline uint64_t cb_ring_head(const CbRingOffset *offset)
{
    return __atomic_load_n(&cb_ring_at(offset)->data_head, __ATOMIC_ACQUIRE);
}

/* The 64-bit word of the ring at this position. */
uint64_t cb_ring_word(const CbRingOffset *offset, uint64_t position);

/* For a ring that has just been mapped. */
void cb_waits_start(CbWaitLog *log, const CbRingOffset *ring);

/* Takes what is new in the ring, and uses those of two readings that are new. A wait that goes on
 * is taken up to now. */
void cb_waits_take(CbWaitLog *log, const CbRingOffset *ring, const CbReading readings[2],
                   CbNewWaits *taken);

/* Keeps doubts for the next reading, at a place up to the log's n_doubts. */
void cb_waits_keep(CbWaitLog *log, uint32_t place, const CbWaits *waits);

#pragma GCC visibility pop
