/*
 * The processes that join `run`'s in-process recording. Each comes to the invitation first. That
 * gives the tables to one that has lost its environment or cannot see us in /proc, tells us of one
 * that cannot join, and lets us look at it while it is sure to be there.
 */
#pragma once

#include "loader/tables/options.h"

#include <sys/types.h>

typedef struct CbGuests CbGuests;

/* Notes and losses go to `notes`. */
CbGuests *cb_guests_new(const CbRecordOptions *options, CbProfile *notes, GError **error);
void cb_guests_free(CbGuests *guests);

int cb_guests_fd(const CbGuests *guests); /* readable while one waits */
void cb_guests_respond(CbGuests *guests);

/* Of one that has appeared in the tables. A forked child does not wait at the invitation. */
void cb_guests_add(CbGuests *guests, pid_t pid, pid_t parent, const char *program);

/* Notes fatal signals. Call it after those two, which give the names. */
void cb_guests_check_endings(CbGuests *guests);

/* Our number for the process that has `pid` in the PID namespace of that inode; 0 if it is gone. */
pid_t cb_guests_translate(CbGuests *guests, uint32_t pid_namespace, pid_t pid);

/* Whether it has the tables. If we may not look, it is taken to. */
gboolean cb_guests_has_joined(const CbGuests *guests, pid_t pid);

/* Now and then, looks for marked descendants that have neither joined nor told us. */
void cb_guests_survey(CbGuests *guests);
/* At the end of the recording. */
void cb_guests_finish(CbGuests *guests);
