/* Where a slot's account of a thread's time and events starts, and what stays out of it. The
 * functions need the state's lock. */
#pragma once

#include "tools/collector/thread_state.h"

#pragma GCC visibility push(hidden)

/* Has the thread's marks go to the slot from now on. FALSE if there is no room for it. */
gboolean cb_start_folding(const struct thread *record, struct thread_state *state, uint32_t slot);

/* The time since the last mark was ours. */
void cb_pass_overhead(const struct thread *record, struct thread_state *state);

#pragma GCC visibility pop
