/* Where a slot's account of a thread's time and events starts, and what stays out of it. The
 * functions need the state's lock. */
#pragma once

#include "tools/collector/thread_state.h"

#pragma GCC visibility push(hidden)

/* Has the thread's marks go to the slot from now on. FALSE if there is no room for it. */
gboolean cb_start_folding(const struct thread *record, struct thread_state *state, uint32_t slot);

/* The time since the last mark was ours. */
void cb_pass_overhead(const struct thread *record, struct thread_state *state);

/* For a wrapper of one of the program's calls, and without the lock. The first gives the calling
 * thread's state, or NULL if it has none or the call is our own. The second takes its lock as a
 * mark would, unless that means waiting. */
struct thread_state *cb_own_state(void);
gboolean cb_hold_between_marks(struct thread_state *state);
/* The same, but it waits for another thread's flush. So the caller must be outside malloc. */
gboolean cb_wait_between_marks(struct thread_state *state);
void cb_release_between_marks(struct thread_state *state);

#pragma GCC visibility pop
