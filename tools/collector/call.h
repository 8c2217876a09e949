/*
 * Everything but a mark happens inside a call. One thread is in a call at a time; it takes no
 * signals and is not cancelled there, numbers are in the C locale, and the time is overhead.
 * The program's floating-point traps, flags and rounding neither act on a call nor change by it.
 *
 * A call may allocate, so a mark or a fork handler, which may have interrupted malloc, never enters
 * one. It makes do with a shield: no signals, no cancellation, and errno kept.
 */
#pragma once

#include <fenv.h>
#include <glib.h>
#include <locale.h>
#include <signal.h>

typedef struct {
    sigset_t blocked, pending;
    int cancel_state, saved_errno;
    int counter_mode; /* of PR_SET_TSC; within the shield, clocks can be read */
} CbShield;

CbShield cb_shield_begin(void);
void cb_shield_end(CbShield *shield);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CbShield, cb_shield_end)

typedef struct {
    CbShield shield;
    fenv_t floating_point;
    locale_t locale;
} CbCall;

CbCall cb_call_begin(void);
void cb_call_end(CbCall *call);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CbCall, cb_call_end)

/* The rest of the block is shielded, or is a call. */
#define CB_SHIELDED G_GNUC_UNUSED g_auto(CbShield) shield = cb_shield_begin()
#define CB_IN_A_CALL G_GNUC_UNUSED g_auto(CbCall) call = cb_call_begin()

/* Puts a line on stderr, with no allocation. It is written as it is. */
void cb_say_plainly(const char *line);

/* Around a fork, so that the child finds nothing half done. The parent unlocks. */
void cb_call_lock_for_fork(void);
void cb_call_unlock_after_fork(void);
void cb_call_reset(void);
