/*
 * Perf events of the program's own threads. An event lives by its mapping alone: the descriptor is
 * closed at once, a fork copies nothing of it, and exec ends it. The mapping is read-only, which
 * makes the kernel write on round the ring, so that its head counts all that was ever written.
 *
 * All but cb_perf_rings_init is safe in a signal handler, and none is a cancellation point.
 */
#pragma once

#include "tools/collector/collector.h"

#pragma GCC visibility push(hidden)

void cb_perf_rings_init(void);
/* In a forked child. */
void cb_perf_rings_forget(void);

/* Whether the calling thread has a seccomp filter that the program has added since we were loaded.
 * That may punish with death any system call that the program does not make itself. */
gboolean cb_is_sandboxed(void);

/* 0 if the calling thread may try perf_event_open; else a cause for cb_perf_explain_refusal. */
int cb_perf_refusal(void);

/* Whether a time namespace has moved our CLOCK_MONOTONIC away from that of their records. */
gboolean cb_perf_clock_differs(void);

/* An event of a thread of this process, with a ring of one page. Ask cb_perf_refusal first. Gives
 * NULL and such a cause on failure. */
const struct perf_event_mmap_page *cb_perf_ring_open(const struct perf_event_attr *attr, pid_t tid,
                                                     int *cause);
/* For an event that is open already. NULL for want of locked memory. */
const struct perf_event_mmap_page *cb_perf_ring_map(int fd);
void cb_perf_ring_close(const struct perf_event_mmap_page *ring);

#pragma GCC visibility pop
