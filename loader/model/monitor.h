/*
 * Monitors: Caliper's services that take a snapshot now and then, and not at every mark.
 *
 * A loop monitor takes one at the begin and the end of a loop, and between iterations at an
 * interval. A region monitor takes one at the end of a region that has been long before. Each
 * snapshot has what its thread has done since the one before, so they make a time series.
 *
 * Only the in-process collector runs monitors (tools/collector/monitor.h). Their snapshots are in a
 * profile beside its rows, and add nothing to those.
 */
#pragma once

#include "loader/model/profile.h"

#define CB_MAX_MONITORS 4

typedef enum {
    CB_MONITOR_LOOPS = 1 << 0,
    CB_MONITOR_REGIONS = 1 << 1,
    CB_MONITOR_SUMS = 1 << 2,   /* with the thread's counts, counters and quantities */
    CB_MONITOR_PARTS = 1 << 3,  /* and those of each path */
    CB_MONITOR_MEMORY = 1 << 4, /* with the sizes of the process */
} CbMonitorFlags;

/* It has no padding or pointers: it is compared as bytes, and lies in shared memory. */
typedef struct {
    uint64_t flags;
    uint64_t iterations, ns; /* the interval; either may be 0 */
    /* How the names of the loops to watch begin, each with its NUL, and then another. None: any. */
    char loops[1024];
} CbMonitor;

/* What is read at every begin and end, and kept as quantities of the rows. */
typedef enum {
    CB_READ_VALUES = 1 << 0,   /* the program's aggregatable attributes that have a value */
    CB_READ_PAGES = 1 << 1,    /* the sizes of the process */
    CB_READ_HEAP = 1 << 2,     /* the bytes that regions have allocated, and each allocation */
    CB_READ_MESSAGES = 1 << 3, /* at the end of a comm region, the MPI messages of that visit */
    CB_READ_IO_TIME = 1 << 4,  /* how long each call that reads or writes took */
    CB_READ_PUSHES = 1 << 5,   /* each snapshot that the program pushes, as CB_PUSHED_SNAPSHOTS */
} CbGauges;

/* All that a recording runs. All zero is none. */
typedef struct {
    uint32_t n;
    gboolean counts_iterations; /* of each visit of each loop, as the quantity CB_ITERATION_COUNT */
    gboolean watch_regions;     /* some do */
    uint32_t gauges;            /* CbGauges */
    uint64_t log_bytes;         /* for their snapshots; the arena sets it */
    CbMonitor each[CB_MAX_MONITORS];
} CbMonitors;

#define CB_ITERATION_COUNT "iter.count"
#define CB_PUSHED_SNAPSHOTS "pushed.snapshots"

/* What tells its snapshots from those of other monitors. */
uint64_t cb_monitor_id(const CbMonitor *monitor);
/* Whether it watches a loop of this name, unless that is within another that it does. Safe in a
 * signal handler. */
gboolean cb_monitor_watches(const CbMonitor *monitor, const char *loop);

/* ID, and its name in files after CB_SNAPSHOT_PREFIX. */
#define CB_SNAPSHOT_NUMBERS(NUMBER)                                                                \
    NUMBER(MONITOR, "monitor")                                                                     \
    NUMBER(OFFSET_NS, "offset.ns") /* one that lacks this is a part, or the sum of several */      \
    NUMBER(DURATION_NS, "duration.ns")                                                             \
    NUMBER(ITERATIONS, "iterations")                                                               \
    NUMBER(START_ITERATION, "start_iteration")                                                     \
    NUMBER(IS_PART, "is_part") /* one path's share of the next snapshot that is none */            \
    NUMBER(ENDS, "ends")       /* of regions and iterations */                                     \
    NUMBER(EVENTS,                                                                                 \
           "events") /* a part's ends and its children's begins; or the snapshots of a sum */      \
    NUMBER(CPU_NS, "cpu.ns")                                                                       \
    NUMBER(TIME_US, "time.us") /* since 1970 */                                                    \
    NUMBER(VIRTUAL_PAGES, "pages.virtual")                                                         \
    NUMBER(RESIDENT_PAGES, "pages.resident")                                                       \
    NUMBER(DATA_PAGES, "pages.data")

typedef enum {
#define NUMBER(id, name) CB_SNAPSHOT_##id,
    CB_SNAPSHOT_NUMBERS(NUMBER)
#undef NUMBER
    CB_N_SNAPSHOT_NUMBERS
} CbSnapshotNumber;

typedef struct {
    uint64_t present; /* a bit for each */
    uint64_t of[CB_N_SNAPSHOT_NUMBERS];
} CbSnapshotNumbers;

static inline gboolean cb_snapshot_has(const CbSnapshotNumbers *numbers, CbSnapshotNumber which)
{
    return (numbers->present >> which & 1) != 0;
}

static inline void cb_snapshot_add(CbSnapshotNumbers *numbers, CbSnapshotNumber which,
                                   uint64_t amount)
{
    numbers->present |= UINT64_C(1) << which;
    numbers->of[which] += amount;
}

typedef struct {
    const CbThread *thread;
    const CbPath *path;
    const CbGroup *values; /* of the open iterations and the program's attributes */
    CbSnapshotNumbers numbers;
    CbMetrics *sums; /* only its counters and quantities; NULL if there are none */
} CbSnapshot;

/* Its sums, to add to. */
CbMetrics *cb_snapshot_sums(CbSnapshot *snapshot);
void cb_snapshot_clear(CbSnapshot *snapshot);

/* Appends a copy. Its thread, path and values are this profile's. */
void cb_profile_add_snapshot(CbProfile *profile, const CbSnapshot *snapshot);
