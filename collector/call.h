/*
 * Everything but a mark happens inside a call. One thread is in a call at a time; it takes no
 * signals and is not cancelled there, numbers are in the C locale, and the time is overhead.
 * The program's floating-point traps, flags and rounding neither act on a call nor change by it.
 */
#pragma once

#include <fenv.h>
#include <glib.h>
#include <locale.h>
#include <signal.h>

typedef struct {
    sigset_t blocked, pending;
    fenv_t floating_point;
    locale_t locale;
    int cancel_state, saved_errno;
} CbCall;

CbCall cb_call_begin(void);
void cb_call_end(CbCall *call);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CbCall, cb_call_end)

/* The rest of the block is a call. */
#define CB_IN_A_CALL G_GNUC_UNUSED g_auto(CbCall) call = cb_call_begin()

/* Around a fork, so that the child finds nothing half done. The parent unlocks. */
void cb_call_lock(void);
void cb_call_unlock(void);
void cb_call_reset(void);
