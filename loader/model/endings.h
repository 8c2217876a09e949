/* Processes that a signal has killed: the note about them, and learning of them without BPF. */
#pragma once

#include "loader/model/profile.h"

#include <sys/types.h>

/* As in "TERM"; NULL for a real-time signal. */
const char *cb_signal_name(int signal_number);

/* Adds the note, once for a pid, and sets the meta key "fatal_signal" to the first such signal. */
void cb_note_fatal_signal(CbProfile *profile, pid_t pid, const char *program, int signal_number);

/* Watches processes that need not be our children. From Linux 6.15 the kernel keeps their status
 * for us. Before that it can be read only until their parents have waited for them. */
typedef struct CbEndings CbEndings;

/* The notes go to `notes`. */
CbEndings *cb_endings_new(CbProfile *notes);
void cb_endings_free(CbEndings *endings);

/* `connection` is a socket that it has connected, or -1. With one, it may have ended already. A
 * later call renames it. */
void cb_endings_watch(CbEndings *endings, pid_t pid, const char *program, int connection);
void cb_endings_check(CbEndings *endings);
