/*
 * Hands profiles from the thread that looks after a recording to the threads that show it. The
 * recording never waits for them, and spends at most a fifth of its time on their account.
 */
#pragma once

#include "loader/model/profile.h"

typedef struct CbRelay CbRelay;

CbRelay *cb_relay_new(void);
void cb_relay_free(CbRelay *relay);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbRelay, cb_relay_free)

/* A new profile that was taken after this call began, or a copy of the last one of all. */
CbProfile *cb_relay_ask(CbRelay *relay);

/* The recording's side. If somebody asks, call cb_relay_answer with a new profile, which it takes.
 */
gboolean cb_relay_is_asked(CbRelay *relay);
void cb_relay_answer(CbRelay *relay, CbProfile *profile);

/* Copies the profile, as the answer to every question from now on. */
void cb_relay_close(CbRelay *relay, const CbProfile *last);
