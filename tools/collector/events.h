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

#include "tools/collector/thread_state.h"

#pragma GCC visibility push(hidden)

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
