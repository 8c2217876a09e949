/*
 * What the kernel programs are to BPF: runs the fold on the process's threads, into any number of
 * arenas at once, each in a slot. A thread folds each of its marks as it makes it.
 *
 * The first three functions are those of usdt/collector.h. The others are for whoever is inside a
 * call (call.h) or is starting a forked child (life.c), and so for one thread at a time.
 */
#pragma once

#include "loader/tables/arena.h"
#include "usdt/collector.h"

#define CB_SLOTS 32

void cb_threads_meet(struct thread *thread);
void cb_threads_fold(struct thread *thread);
void cb_threads_fold_nested(struct thread *thread, uint64_t stamp, uint64_t word, uint64_t operand);

void cb_threads_init(struct process *process);

/* -1 if all slots are taken. `process` is an index of the arena's. */
int cb_slot_open(CbArena *arena, uint32_t process);
/* For the arena of `cali-bpf run`. */
int cb_slot_open_shared(CbArena *arena, uint32_t process);
/* In place of the slot `old`, unless that is -1. It must yet be stopped, with all threads held. */
void cb_slot_start(int slot, int old);
void cb_slot_stop(int slot);
/* FALSE if a thread is stuck in a mark, and may yet write to the arena. */
gboolean cb_slot_close(int slot);

void cb_threads_before_fork(void);
void cb_threads_after_fork(void); /* in the parent */
/* In a forked child: no slot is open, though the marks are still recorded. Gives whether a signal
 * handler has forked in the middle of a fold, which will go on when it returns. */
gboolean cb_threads_forget(void);
/* The calling thread's open regions are its parent's. */
void cb_threads_note_fork(void);

/* Brings every thread's time up to now, and leaves its marks in its ring until the release.
 * Slots may start and stop meanwhile. */
void cb_threads_hold(void);
void cb_threads_release(void);

/* The time between these is not the calling thread's regions'. */
void cb_threads_pause(void);
void cb_threads_resume(void);

/* The same for a forked child, which has nothing to settle, and may be within a fold. */
void *cb_threads_step_aside(void);
void cb_threads_step_back(void *interrupted);

/* The calling thread's time, or every thread's, ends here unless it marks again. */
void cb_threads_leave(gboolean all);

/* Whether the calling thread is between a pause and a resume. */
gboolean cb_threads_is_paused(void);
