/*
 * What the kernel programs are to BPF: runs the fold on the process's threads, into any number of
 * arenas at once, each in a slot. A thread folds each of its marks as it makes it.
 *
 * The first three functions are those of usdt/collector.h. The others are for whoever is inside a
 * call (call.h), and so for one thread at a time.
 */
#pragma once

#include "loader/arena.h"
#include "usdt/collector.h"

#define CB_SLOTS 32

void cb_threads_meet(struct thread *thread);
void cb_threads_fold(struct thread *thread);
void cb_threads_fold_nested(struct thread *thread, uint64_t stamp, uint64_t word, uint64_t operand);

void cb_threads_init(struct process *process);

/* -1 if all slots are taken. `process` is an index of the arena's. */
int cb_slot_open(CbArena *arena, uint32_t process);
void cb_slot_start(int slot);
void cb_slot_stop(int slot);
/* FALSE if a thread is stuck in a mark, and may yet write to the arena. */
gboolean cb_slot_close(int slot);

/* In a forked child: no slot is open, though the marks are still heard. */
void cb_threads_forget(void);
/* The calling thread's open regions are its parent's. */
void cb_threads_note_fork(void);

/* Brings every thread's time up to now, and holds its next mark back until the release. Slots
 * may start and stop meanwhile. */
void cb_threads_hold(void);
void cb_threads_release(void);

/* The time between these is not the calling thread's regions'. */
void cb_threads_pause(void);
void cb_threads_resume(void);

/* The calling thread's time, or every thread's, ends here unless it marks again. */
void cb_threads_leave(gboolean all);

/* Whether the calling thread is between a pause and a resume. */
gboolean cb_threads_is_paused(void);
