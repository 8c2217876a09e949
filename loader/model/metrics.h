/* The numbers in one row of a profile, and how two rows add up. */
#pragma once

#include "loader/model/series.h"
#include "loader/model/stats.h"
#include "loader/model/tallies.h"
#include "loader/model/value.h"

/* The values that an aggregatable attribute was given while the region was innermost. */
typedef struct {
    const char *attribute;
    CbType type; /* int, uint or double */
    uint64_t count;
    long double sum, min, max; /* exact for 64-bit integers */
} CbQuantity;

/* Self values. */
typedef enum {
    CB_COUNTER_CPU_NS,
    CB_COUNTER_BLOCKED_NS,
    CB_COUNTER_RUNQUEUE_NS,
    CB_COUNTER_CONTEXT_SWITCHES,
    CB_COUNTER_PAGE_FAULTS,
    /* Scheduler ticks that found the thread in user or kernel mode. CPU time is split into user
     * and system time in their ratio; with no tick, the split was not measured. */
    CB_COUNTER_USER_TICKS,
    CB_COUNTER_SYSTEM_TICKS,
    CB_N_COUNTERS
} CbCounter;

/* What a file from another tool may leave unsaid. A recorder sets only those of time. */
typedef enum {
    CB_UNKNOWN_COUNT = 1 << 0,
    CB_UNKNOWN_OPEN = 1 << 1,
    CB_UNKNOWN_THREADS = 1 << 2,
    CB_UNKNOWN_TIME = 1 << 3,
    CB_UNKNOWN_OVERHEAD = 1 << 4,
    /* Traps have drowned some of the time, here or below. With CB_UNKNOWN_TIME, the self time too.
     */
    CB_UNKNOWN_INCLUSIVE = 1 << 5,
} CbUnknown;

/* Inclusive time is not held: it is the self time of a path and of all below it. */
typedef struct {
    uint64_t count;   /* visits that ended during the recording */
    uint64_t open;    /* visits still running at its end */
    uint64_t threads; /* threads that have this path */
    uint64_t self_ns;
    uint64_t overhead_ns;      /* what this region's marks cost; not part of any time */
    uint64_t uncertain_ns;     /* a self time below this may be the traps'; in no file */
    CbStats visits;            /* inclusive times of the visits that were seen from begin to end */
    CbStats iterations;        /* the same for a loop's iterations */
    int64_t slowest_iteration; /* the number of the one that took iterations.max_ns */
    uint32_t measured;         /* bit c is set if counters[c] was measured */
    uint64_t counters[CB_N_COUNTERS];
    uint32_t unknown; /* CbUnknown bits */
    uint32_t n_quantities;
    CbQuantity *quantities; /* by name, then type */
    CbSeries series;
    CbTallies tallies;
} CbMetrics;

/* Another tool's file leaves the time of a region that has none in its parent. A recorder does not.
 */
static inline gboolean cb_metrics_time_is_in_parent(const CbMetrics *metrics)
{
    return (metrics->unknown & (CB_UNKNOWN_TIME | CB_UNKNOWN_INCLUSIVE)) == CB_UNKNOWN_TIME;
}

void cb_metrics_clear(CbMetrics *metrics);
/* Adds `from` to `into`. All zero is the empty sum. */
void cb_metrics_merge(CbMetrics *into, const CbMetrics *from);
/* Both copy, and merge with what is there. */
void cb_metrics_add_quantity(CbMetrics *metrics, const CbQuantity *quantity);
/* One thread's: at most CB_MAX_SPANS, all but the last with the same count, a power of two. */
void cb_metrics_add_series(CbMetrics *metrics, const CbSpan *spans, size_t n);
/* The user share of the CPU time; the rest is system time. FALSE if it was not measured. */
gboolean cb_metrics_user_ns(const CbMetrics *metrics, uint64_t *user_ns);
