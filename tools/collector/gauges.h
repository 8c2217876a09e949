/*
 * What Caliper's services read at every snapshot, for a slot that asks (CbGauges). Each reading
 * is a value of a quantity of the path that was open up to the mark, so rows have its range.
 *
 * The sizes of the process cost a read of /proc, whose time is no region's. A path that has been
 * visited very often gets them only about once per millisecond.
 *
 * All is safe in a signal handler, and needs the state's lock.
 */
#pragma once

#include "tools/collector/thread_state.h"

#pragma GCC visibility push(hidden)

/* Adds a value of a quantity to the next snapshot of each monitor that has sums. */
void cb_count_for_snapshots(struct cb_thread *thread, uint64_t attribute, uint32_t form,
                            uint64_t value);

/* Just before the mark is folded. */
void cb_gauges_take(const struct thread *record, struct cb_thread *thread, uint64_t word);

extern uint32_t cb_gauges_wanted; /* by any slot so far */

/* Between marks. A copy's time is shared between its read and its write. */
void cb_gauges_note_io(const struct thread_state *state, CbIoKind kind, uint64_t ns);

/* heap.c keeps it: the bytes that regions have allocated, and that have not been freed. */
extern uint64_t *cb_heap_bytes;
void cb_gauges_note_allocation(struct cb_thread *thread, uint64_t size, uint64_t all_bytes,
                               const uint64_t *paths_bytes);

#pragma GCC visibility pop
