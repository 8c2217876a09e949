/* Forks, and the ends of threads and of the process. */
#pragma once

#include <glib.h>
#include <sys/types.h>

void cb_life_init(void);

/* The calling thread is about to be followed. It is not in a call, and may be in a handler. */
void cb_life_thread_marks(void);

/* After a fork of any kind, starts the child's own recordings. Safe in a signal handler; the caller
 * is not in a call. */
void cb_life_catch_up(void);

/* In a child of vfork these are its parent's, whose memory and thread record it is using. */
pid_t cb_life_pid(void);
pid_t cb_life_tid(void);

/* Whether the collector hears of threads as they end, and so can free their room. */
gboolean cb_life_sees_threads_end(void);
