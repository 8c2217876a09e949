/* Takes what a trace is to have beside the marks (loader/tables/readings.h). All of it is safe in a
 * signal handler. A slot with readings has CPU times too, so its marks take the slow way. */
#pragma once

#include "loader/tables/readings.h"
#include "tools/collector/thread_state.h"

#pragma GCC visibility push(hidden)

/* By any slot that has been opened. */
extern uint32_t cb_readings_wanted;

/* In the thread's own mark, with its state held: before the mark is folded, and after. */
void cb_readings_take(const struct thread *record, struct thread_state *state);
void cb_readings_send(const struct thread *record, struct thread_state *state);

/* Around a call of the program's that reads or writes. The first gives whether the second is due.
 */
gboolean cb_readings_begin_io(int fd, gboolean is_write);
void cb_readings_end_io(uint64_t bytes, gboolean is_write);
/* After a block is allocated, and before one is freed. */
void cb_readings_note_block(CbAllocator by, const void *address, size_t size, size_t element_size);
void cb_readings_note_free(const void *address);

/* With any thread's state held: counts those that had to be dropped as lost, in these slots. */
void cb_readings_count_dropped(struct thread_state *state, uint32_t slots);

#pragma GCC visibility pop
