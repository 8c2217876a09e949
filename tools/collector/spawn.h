/* Starting a program that the process neither waits for nor is told of. Safe in a signal handler.
 */
#pragma once

#include <glib.h>

#define CB_SPAWN_FDS 5

/* Notes what the process is like when the collector loads. */
void cb_spawn_init(void);
/* Before a fork, in the parent. */
void cb_spawn_before_fork(void);
void cb_spawn_after_fork(void);

/* FALSE if starting a program now could harm this one. */
gboolean cb_spawn_is_harmless(void);
/* The same for a thread. */
gboolean cb_spawn_allows_thread(void);

/*
 * The program gets `fds` as its descriptors from 3 on (-1: none), and no others; a session of its
 * own; and the caller's signal mask, which must block all. TRUE does not mean that it runs.
 */
gboolean cb_spawn(char *const *argv, char *const *environment, const int fds[CB_SPAWN_FDS]);
