/* Slots, and what acts on all threads. But for the calls and the fork handlers, it is for whoever
 * is in a call or is starting a forked child (lifecycle.c), and so for one thread at a time. */
#pragma once

#include "tools/collector/collector.h"

#include <fenv.h>
#include <locale.h>

/* One thread is in a call at a time. It is shielded there, numbers are in the C locale, and the
 * time is overhead. The program's floating-point traps, flags and rounding neither act on a call
 * nor change by it. */
typedef struct {
    CbShield shield;
    fenv_t floating_point;
    locale_t locale;
} CbCallState;

/* In two steps, since a forked child must reset the lock in between: see CB_IN_A_CALL. */
CbCallState cb_call_begin(void);
void cb_call_lock(CbCallState *call);
void cb_call_end(CbCallState *call);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CbCallState, cb_call_end)

/* Sets the arena's mark_cost_ns, which is kept out of the regions' times, unless another process
 * has. Only the first time needs a call. */
void cb_calibrate_marks(CbArena *arena);

/* -1 if all slots are taken. `process` is an index of the arena's. */
int cb_slot_open(CbArena *arena, uint32_t process);
/* For the arena of `cali-bpf run`. */
int cb_slot_open_shared(CbArena *arena, uint32_t process);
/* In place of the slot `old`, unless that is -1. It must yet be stopped, with all threads held. */
void cb_slot_start(int slot, int old);
void cb_slot_stop(int slot);
/* FALSE if a thread is stuck in a mark, and may yet write to the arena. */
gboolean cb_slot_close(int slot);

/* Closes a stopped slot, so that another arena can have it. Gives the threads' places in its own,
 * or NULL as cb_slot_close gives FALSE. */
GArray *cb_slot_park(int slot);
/* Takes those, for a slot that has just been opened for the same arena. */
void cb_slot_resume(int slot, GArray *places);

/* No call runs in between, so that the child finds nothing half done. */
void cb_threads_before_fork(void);
void cb_threads_after_fork(void); /* in the parent */
/* In a forked child: no slot is open, though marks still come to the collector. Gives whether a
 * signal handler has forked in the middle of a fold, which will go on when it returns. */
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

/* The calling thread's time, or every thread's, ends here unless it marks again. */
void cb_threads_leave(gboolean all);
