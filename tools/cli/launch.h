/* The processes of `cali-bpf run`, and its signals. The command runs as the user behind sudo. */
#pragma once

#include "loader/model/profile.h"

#include <glib.h>
#include <sys/types.h>

/* ---- Signals: a command that records blocks them, and reads them from a descriptor ---- */

#define CB_STATUS_SIGNALLED 128

/* Call first of all, so that none ends the start half way. Later calls change nothing. */
void cb_signals_hold(void);
/* In a child, before its exec. It also gets back the limit of open files that we began with. */
void cb_signals_release(void);

/* Holds them, and gives a signalfd. */
int cb_signals_open(void);

/* Launchers send the others to a job to have it save its state. */
gboolean cb_signal_asks_to_stop(int signal_number);

/* If such a signal has come, says so and gives the status to exit with; otherwise 0. */
int cb_signals_check_start(void);

/* ---- The command: forked first, and held before its exec until the recorder is ready ---- */

typedef struct {
    pid_t pid;
    gboolean has_ended;               /* and has been waited for */
    GArray *earlier_children;         /* CbProcessStatus: those of a shell that became us by exec */
    int go, failure, witness, status; /* private */
} CbLaunch;

/* For timing a command apart from whatever records it. */
typedef struct {
    gboolean (*before_exec)(void *data); /* in the child; FALSE, with errno, if it must not run */
    void (*before_go)(pid_t pid, void *data);
    void (*before_wait)(void *data);
    void *data;
} CbLaunchObserver;

/* Of this process's launches from now on. It must outlive them. */
void cb_launch_observe(const CbLaunchObserver *new_observer);

/* What the command's process does first. Nothing changes unless we are root by way of sudo. */
gboolean cb_launch_become_caller(void);

/* Call before any thread is started. `handshake_name` may be NULL; see loader/attach/handshake.h.
 */
gboolean cb_launch_prepare(CbLaunch *launch, char **command, const char *handshake_name,
                           gboolean in_process, GError **error);
void cb_launch_clear(CbLaunch *launch);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CbLaunch, cb_launch_clear)

/* 0 once the command runs. If it cannot: sets *error, and gives the status that a shell would. */
int cb_launch_go(CbLaunch *launch, const char *program, GError **error);

/* Sends the command a signal that we got, unless that went to our whole group and so to it. */
void cb_launch_pass_on(const CbLaunch *launch, int signal_number);

void cb_launch_cancel(CbLaunch *launch);

/* Waits for the command, unless that has been done, and gives its status as a shell would. */
int cb_launch_wait(CbLaunch *launch);

/* ---- Its descendants ---- */

/*
 * The command of `run` and all that it starts. Orphans become our children, so none is overlooked.
 * One that is not recorded may be about to start a marked program, or may be a daemon that never
 * will; so those are waited for, but only for a few seconds.
 */
typedef struct CbFamily CbFamily;

/* Call before the command is let go. Without `follows_children`, only the command counts. */
CbFamily *cb_family_new(CbLaunch *launch, gboolean follows_children);
void cb_family_free(CbFamily *family);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbFamily, cb_family_free)

/* Waits for those that have ended. Gives whether the command still runs. */
gboolean cb_family_reap(CbFamily *family);

/* Passes a signal on to the command; FALSE if that has ended. After one that asks to stop, little
 * is waited for. */
gboolean cb_family_signal(CbFamily *family, int signal_number);

/* Whether to go on, when nothing has been recorded for so long. */
gboolean cb_family_is_awaited(CbFamily *family, gint64 idle_us);

/* Notes the fatal signals; and if the profile is complete, those that are left running. */
void cb_family_account(CbFamily *family, CbProfile *profile);
