/* Starts the command of `run`, as the user who called sudo. It waits until it is let go. */
#pragma once

#include <glib.h>
#include <sys/types.h>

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

/* Call before any thread is started. `invitation` may be NULL; see loader/attach/invitation.h. */
gboolean cb_launch_prepare(CbLaunch *launch, char **command, const char *invitation,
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
