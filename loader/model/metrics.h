/*
 * The numbers in one row of a profile, and the one table that describes them (metrics.def).
 *
 * A metric is a self value: it leaves out the regions below. The fixed metrics are those that every
 * recording has or could have, and are members of CbMetrics. All others are counters, which a row
 * keeps in a short list by name, so that they cost nothing where they were not measured. A family
 * of counters, such as one for each system call, is one row of the table.
 */
#pragma once

#include "loader/model/mpi_times.h"
#include "loader/model/series.h"
#include "loader/model/stats.h"
#include "loader/model/value.h"

/* ---- The table ---- */

typedef enum {
#define FIXED(id, ...) CB_METRIC_##id,
#define COUNTER FIXED
#include "loader/model/metrics.def"
    CB_N_METRICS
} CbMetricId;

#define CB_N_FIXED_METRICS (CB_METRIC_SYSTEM_TICKS + 1)
/* The fixed metrics from here on come from the operating system, and not every collector has them.
 */
#define CB_FIRST_OS_METRIC CB_METRIC_CPU_NS
#define CB_OS_METRICS ((1U << CB_N_FIXED_METRICS) - (1U << CB_FIRST_OS_METRIC))

typedef enum {
    CB_UNIT_COUNT,
    CB_UNIT_NS,
    CB_UNIT_BYTES,
    /* Only derived columns have these. */
    CB_UNIT_SHARE, /* in parts of CB_WHOLE */
    CB_UNIT_RATIO, /* the same */
    CB_UNIT_RANK,
} CbUnit;

typedef enum {
    CB_MERGE_SUM,
    CB_MERGE_MAX,
} CbMerge;

/* The least detailed listing that has a counter. */
typedef enum {
    CB_DETAIL_MAIN,      /* reports, exports and the page */
    CB_DETAIL_ESTIMATES, /* CSV */
    CB_DETAIL_CALLS,     /* CSV with --counters */
    CB_DETAIL_HIDDEN,    /* only where it is asked for by name */
} CbDetail;

/* An output whose name is NULL here leaves the metric out. */
typedef struct {
    const char *attribute; /* in .cali files and queries; of a family, how its names begin */
    CbUnit unit;
    CbMerge merge; /* over threads, processes and files; the fixed metrics all add up */
    /* It is a state, so an interval has its latest value and not its growth. A counter that is one
     * must merge by maximum, since the intervals of `serve` are merged like any other files. */
    gboolean is_gauge;

    const char
        *column;       /* of a fixed metric, in CSV, JSON and --columns; counters use `attribute` */
    const char *title; /* the column's heading; a family's members go by their names */
    const char *json_object, *json; /* of a counter: the object around it, if any, and its key */
    const char *prometheus, *help;  /* a name without "cali_bpf_"; one that grows ends in _total */

    const char *label;  /* makes it a family: what the rest of a name is, as a Prometheus label */
    const char *suffix; /* if set, the family has only the names that end so */
    /* What turns it on, such as "io" of --counters. A report of several files shows a source's
     * counters only if all have some. Without it, each counter is its own source. */
    const char *source;
    CbDetail detail;
    CbMetricId beside;    /* if set, its column follows that one's and not the table's order */
    CbMetricId total_of;  /* if set, it is in no file: a report adds up that family for it */
    gboolean is_estimate; /* nor is this: a report works it out from all its files together */
} CbMetric;

extern const CbMetric cb_metric_table[CB_N_METRICS];

#define CB_ATTRIBUTE(id) (cb_metric_table[CB_METRIC_##id].attribute)

/* The row of the counter with this name, or NULL. */
const CbMetric *cb_metric_find(const char *name);
/* The same, but only if files hold it. */
const CbMetric *cb_metric_find_stored(const char *name);

/* ---- Counters ---- */

typedef struct {
    const char *name; /* from g_intern_string */
    const CbMetric *metric;
    uint64_t value;
} CbCounter;

/* Sorted by name. All zero is the empty list. */
typedef struct {
    uint32_t n;
    CbCounter *items;
} CbCounters;

static inline gboolean cb_counter_is(const CbCounter *counter, CbMetricId id)
{
    return counter->metric == &cb_metric_table[id];
}

/* The rest of its name, such as "read" of "syscall.ns#read". Empty unless it is of a family. */
const char *cb_counter_member(const CbCounter *counter);

/* All three merge by the metric's rule. `name` must be one that cb_metric_find knows. */
void cb_counters_add(CbCounters *counters, const char *name, uint64_t value);
void cb_counters_put(CbCounters *counters, const CbCounter *counter);
void cb_counters_merge(CbCounters *into, const CbCounters *from);
/* FALSE if it was not measured. */
gboolean cb_counters_get(const CbCounters *counters, const char *name, uint64_t *value);
void cb_counters_clear(CbCounters *counters);

/* ---- A row's numbers ---- */

/* The values that an aggregatable attribute was given while the region was innermost. */
typedef struct {
    const char *attribute;
    CbType type; /* int, uint or double */
    uint64_t count;
    long double sum, min, max; /* exact for 64-bit integers */
} CbQuantity;

/* What a file from another tool may leave unsaid. A recorder sets only those of time. In a sum,
 * any fixed metric's bit may be set, and says that some of the time came without it. */
typedef enum {
    CB_UNKNOWN_COUNT = 1 << CB_METRIC_COUNT,
    CB_UNKNOWN_OPEN = 1 << CB_METRIC_OPEN,
    CB_UNKNOWN_THREADS = 1 << CB_METRIC_THREADS,
    CB_UNKNOWN_TIME = 1 << CB_METRIC_SELF_NS,
    CB_UNKNOWN_OVERHEAD = 1 << CB_METRIC_OVERHEAD_NS,
    /* The cost of traps hides some of the time, here or below. With CB_UNKNOWN_TIME, the self time
     * too. */
    CB_UNKNOWN_INCLUSIVE = 1 << CB_N_FIXED_METRICS,
} CbUnknown;

/* Inclusive time is not held: it is the self time of a path and of all below it. */
typedef struct {
    union {
        uint64_t fixed[CB_N_FIXED_METRICS]; /* by CbMetricId */
        struct {
            uint64_t count;   /* visits that ended during the recording */
            uint64_t open;    /* visits still running at its end */
            uint64_t threads; /* threads that have this path */
            uint64_t self_ns;
            uint64_t overhead_ns; /* what this region's marks cost; not part of any time */
            uint64_t cpu_ns, blocked_ns, runqueue_ns, context_switches, page_faults;
            /* Scheduler ticks that found the thread in user or kernel mode. CPU time is split into
             * user and system time in their ratio; with no tick, the split was not measured. */
            uint64_t user_ticks, system_ticks;
        };
    };
    uint32_t measured;         /* which of CB_OS_METRICS were measured, as 1 << CbMetricId */
    uint32_t unknown;          /* CbUnknown bits */
    uint64_t uncertain_ns;     /* a self time below this may be the traps'; in no file */
    CbStats visits;            /* inclusive times of the visits that were seen from begin to end */
    CbStats iterations;        /* the same for a loop's iterations */
    int64_t slowest_iteration; /* the number of the one that took iterations.max_ns */
    uint32_t n_quantities;
    CbQuantity *quantities; /* by name, then type */
    CbSeries series;
    CbMpiTimes mpi;
    CbCounters counters;
} CbMetrics;

/* Whether the fixed metric has a value here. */
static inline gboolean cb_metrics_has(const CbMetrics *metrics, CbMetricId id)
{
    return ((metrics->measured | ~CB_OS_METRICS) & ~metrics->unknown & 1U << id) != 0;
}

/* Another tool's file leaves the time of a region that has none in its parent. A recorder does not.
 */
static inline gboolean cb_metrics_time_is_in_parent(const CbMetrics *metrics)
{
    return (metrics->unknown & (CB_UNKNOWN_TIME | CB_UNKNOWN_INCLUSIVE)) == CB_UNKNOWN_TIME;
}

void cb_metrics_clear(CbMetrics *metrics);
/* Adds `from` to `into`. All zero is the empty sum. */
void cb_metrics_merge(CbMetrics *into, const CbMetrics *from);
/* How a source gives a row any metric of the table. `member` is NULL unless that is a family. */
void cb_metrics_add(CbMetrics *metrics, CbMetricId id, const char *member, uint64_t value);
/* Both copy, and merge with what is there. */
void cb_metrics_add_quantity(CbMetrics *metrics, const CbQuantity *quantity);
/* One thread's: at most CB_MAX_SPANS, all but the last with the same count, a power of two. */
void cb_metrics_add_series(CbMetrics *metrics, const CbSpan *spans, size_t n);
/* The user share of the CPU time; the rest is system time. FALSE if it was not measured. */
gboolean cb_metrics_user_ns(const CbMetrics *metrics, uint64_t *user_ns);
