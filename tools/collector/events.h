/*
 * What the kernel does to a thread, charged to its regions without BPF and with no system call in a
 * mark: waits and context switches (waits.h), page faults, and --counters.
 *
 * Each is a perf event of the thread's own, with a ring (perf_rings.h). A mark compares two heads
 * with what they were, and nearly always finds them unchanged. Otherwise all that is new has come
 * since the last mark, and so belongs to the region on top. A page fault is a sample with no
 * fields, so that the head alone counts them. A counter that is too busy for that is sampled about
 * 1,000 times per second, with its value, and the region on top gets the growth up to the newest
 * sample.
 *
 * The functions need the state's lock. All are safe in a signal handler.
 */
#pragma once

#include "tools/collector/collector.h"
#include "tools/collector/waits.h"

enum {
    CB_RING_SWITCHES,
    CB_RING_FAULTS,
    CB_RING_COUNTERS,
    CB_RINGS = CB_RING_COUNTERS + CB_MOST_COUNTERS
};

typedef enum {
    CB_IO_READ,
    CB_IO_WRITE,
    CB_IO_COPY,
    CB_IO_KINDS
} CbIoKind;

typedef struct {
    uint64_t heads; /* the sum of the first two, while a mark has nothing to do */
    CbRingOffset rings[CB_RINGS];
    uint64_t counts[CB_RINGS];       /* taken so far */
    int refusal;                     /* why it has no rings, or 0 */
    gboolean reopens;                /* they were closed as the thread ended, and it may yet mark */
    gboolean has_usage;              /* `faults_before` is set */
    uint64_t faults_before;          /* getrusage's count, less the ring's */
    int64_t unseen_runs;             /* schedstat's count less the ring's, at most */
    uint64_t blocked_ns;             /* of the last charge */
    struct cb_calls io[CB_IO_KINDS]; /* io.h; yet to be charged */
    CbWaitLog log;
    uint32_t doubt_nodes[CB_SLOTS][CB_MOST_DOUBTS]; /* whose the log's doubts are, or 0 */
} CbThreadEvents;

struct thread;
struct thread_state;

#pragma GCC visibility push(hidden)

static inline gboolean cb_has_rings(const CbThreadEvents *events)
{
    return events->rings[CB_RING_SWITCHES] != 0;
}

static inline gboolean cb_has_new_events(const CbThreadEvents *events)
{
    return cb_ring_at(&events->rings[CB_RING_SWITCHES])->data_head +
               cb_ring_at(&events->rings[CB_RING_FAULTS])->data_head !=
           __atomic_load_n(&events->heads, __ATOMIC_RELAXED);
}

/* Before the slot starts to fold the thread's marks. `is_new` if it has just added the thread. */
void cb_events_follow(const struct thread *record, struct thread_state *state, uint32_t slot,
                      gboolean is_new);

/* Charges what has come since the last call to the regions that are open. */
void cb_events_charge(const struct thread *record, struct thread_state *state);
/* After the marks that this was for have been folded. */
void cb_events_trim(const struct thread_state *state);
/* What has come was our own doing. */
void cb_events_skip(struct thread_state *state);

/* The same as cb_events_charge, with a fresh reading of /proc. Not for a mark. */
void cb_events_settle(const struct thread *record, struct thread_state *state);

/* For the thread itself, without the lock. */
void cb_events_add_io(CbThreadEvents *events, CbIoKind kind, uint64_t bytes);
/* Only that part of cb_events_charge. */
void cb_events_charge_io(struct thread_state *state);

void cb_events_close(struct thread_state *state);

/* A handler forks within a fold, which may be about to read a ring. The child has zeros there. */
void cb_events_before_fork(const struct thread_state *state);
void cb_events_blank(void);

#pragma GCC visibility pop
