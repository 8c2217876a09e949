/* A thread folds each of its marks as it makes it, into every active slot. This is what the
 * uprobe's BPF program is to the other collector. All of it is safe in a signal handler. */
#pragma once

#include "tools/collector/events.h"
#include "tools/collector/following.h"

#pragma GCC visibility push(hidden)

/* Called, in no call, before a thread's marks first go to a slot. A forked child starts its
 * recordings there, which takes the modules above this one. */
extern void (*cb_before_first_mark)(void);

/* As in usdt/collector.h. */
void cb_marks_prepare(struct thread *thread);
void cb_marks_fold(struct thread *thread);
void cb_marks_fold_nested(struct thread *thread, uint64_t stamp, uint64_t word, uint64_t operand);

/* For a thread that need not have marked. The first gives it a record, or NULL. The second has it
 * enter the active slots, and gives whether it could. */
struct thread *cb_marks_own_record(void);
gboolean cb_marks_enter(void);

/* Folds marks into one slot only, as the calling thread's. Each has its operand in place of a
 * stamp, and leaves the stack as it is. */
void cb_marks_push(int slot, const struct cali_abi_mark *marks, size_t count);

/* ---- For any thread that holds the state's lock ---- */

/* Folds what the thread has left in its ring, and counts as lost whatever else its record says that
 * it has marked. */
void cb_catch_up(const struct thread *record, struct thread_state *state);

/* Has a slot that has just begun to follow the thread fold its ring from `first` on. */
void cb_step_back(const struct thread *record, struct cb_thread *thread, uint64_t first);

/* Brings a thread that is followed already up to now. */
void cb_bring_up_to_now(const struct thread *record, struct thread_state *state);

/* The record has passed to a new thread. `cali-bpf run` sees for itself that the old has gone. */
void cb_retire_last_owner(const struct thread *record, struct thread_state *state);
void cb_retire_from_slot(struct thread_state *state, uint32_t slot);

/* A handler has left a fold for good. Its mark may be half counted, so the stack is read anew. */
void cb_recover(const struct thread *record, struct thread_state *state);

#pragma GCC visibility pop
