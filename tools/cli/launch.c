#include "tools/cli/launch.h"

#include "loader/attach/invitation.h"
#include "loader/base/descendants.h"
#include "loader/base/error.h"
#include "tools/cli/signals.h"
#include "tools/session/caller.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define WITNESS_WAIT_NS 20000000
#define STATUS_CANNOT_RUN 126
#define STATUS_NOT_FOUND 127

static const CbLaunchObserver *observer;

void cb_launch_observe(const CbLaunchObserver *new_observer)
{
    observer = new_observer;
}

gboolean cb_launch_become_caller(void)
{
    const CbCaller caller = cb_caller();
    if (caller.uid == (uid_t)-1)
        return TRUE;
    const struct passwd *user = getpwuid(caller.uid);
    if (user) {
        setenv("HOME", user->pw_dir, 1);
        setenv("USER", user->pw_name, 1);
        setenv("LOGNAME", user->pw_name, 1);
    }
    return (user ? initgroups(user->pw_name, caller.gid) : setgroups(0, NULL)) == 0 &&
           setgid(caller.gid) == 0 && setuid(caller.uid) == 0;
}

static G_NORETURN void be_child(char **command, int go, int failure)
{
    char byte;
    if (read(go, &byte, 1) != 1)
        _exit(STATUS_CANNOT_RUN);
    cb_signals_release();
    if (cb_launch_become_caller() && (!observer || observer->before_exec(observer->data)))
        execvp(command[0], command);
    const int cause = errno;
    const gboolean told = write(failure, &cause, sizeof cause) == sizeof cause;
    _exit(told && cause == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN);
}

/* A signal does not say whom else it was sent to. This process is there to have been sent it too.
 */
static G_NORETURN void be_witness(int questions, const char *invitation)
{
    sigset_t set;
    sigfillset(&set);
    sigprocmask(SIG_BLOCK, &set, NULL);
    prctl(PR_SET_NAME, "signal-witness"); /* out of the way of `pkill cali-bpf` */
    for (int signal_number; read(questions, &signal_number, sizeof(int)) == sizeof(int);) {
        const struct timespec a_moment = {.tv_nsec = WITNESS_WAIT_NS};
        sigemptyset(&set);
        sigaddset(&set, signal_number);
        const bool got_it = sigtimedwait(&set, NULL, &a_moment) == signal_number;
        send(questions, &got_it, 1, MSG_NOSIGNAL);
    }
    if (invitation) /* we may have been killed */
        cb_invitation_remove_file(invitation);
    _exit(0);
}

/* -1 if that failed; every signal is then passed on. It is a grandchild, so that with no child
 * left we know that nothing of the command is. */
static int start_witness(const char *invitation)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return -1;
    const pid_t child = fork();
    if (child == 0) {
        close(ends[0]);
        if (fork() == 0)
            be_witness(ends[1], invitation);
        _exit(0);
    }
    if (child > 0)
        waitpid(child, NULL, 0);
    close(ends[1]);
    return ends[0];
}

void cb_launch_pass_on(const CbLaunch *launch, int signal_number)
{
    bool got_it = false;
    if (send(launch->witness, &signal_number, sizeof(int), MSG_NOSIGNAL) < 0 ||
        read(launch->witness, &got_it, 1) != 1 || !got_it || getpgid(launch->pid) != getpgrp())
        kill(launch->pid, signal_number);
}

gboolean cb_launch_prepare(CbLaunch *launch, char **command, const char *invitation,
                           gboolean in_process, GError **error)
{
    int go[2], failure[2];
    launch->witness = start_witness(invitation);
    launch->earlier_children = cb_list_descendants();
    if (pipe2(go, O_CLOEXEC) != 0 || pipe2(failure, O_CLOEXEC) != 0 || (launch->pid = fork()) < 0)
        return cb_fail(error, "cannot start a process: %s; check `ulimit -a`", g_strerror(errno));
    if (launch->pid == 0) {
        close(go[1]);
        if (invitation)
            cb_invitation_hand_down(invitation, in_process);
        be_child(command, go[0], failure[1]);
    }
    signal(SIGCHLD, SIG_DFL); /* if it came to us ignored, the status would be thrown away */
    close(go[0]);
    close(failure[1]);
    launch->go = go[1];
    launch->failure = failure[0];
    return TRUE;
}

void cb_launch_clear(CbLaunch *launch)
{
    g_clear_pointer(&launch->earlier_children, g_array_unref);
}

/* The usual reasons for which a program is not found. */
static const char *advise_on_missing(const char *program)
{
    if (!strchr(program, '/') && g_file_test(program, G_FILE_TEST_IS_REGULAR))
        return "; for the one in this directory, put ./ before its name";
    if (g_file_test(program, G_FILE_TEST_EXISTS))
        return "; the file is there, but its interpreter or dynamic linker is not";
    if (strchr(program, '='))
        return "; to set a variable, put `env` before it";
    if (strchr(program, ' '))
        return "; give each argument as a word of its own, or use `sh -c`";
    return !strchr(program, '/') && cb_caller().uid != (uid_t)-1
               ? "; sudo sets its own PATH, so give the whole path"
               : "";
}

int cb_launch_go(CbLaunch *launch, const char *program, GError **error)
{
    if (observer)
        observer->before_go(launch->pid, observer->data);
    int cause = EPIPE;
    const gboolean running =
        write(launch->go, "", 1) == 1 && read(launch->failure, &cause, sizeof cause) == 0;
    close(launch->go);
    close(launch->failure);
    if (running)
        return 0;
    cb_fail(error, "cannot run %s: %s%s", program, g_strerror(cause),
            cause == ENOENT ? advise_on_missing(program) : "");
    return cb_launch_wait(launch);
}

void cb_launch_cancel(CbLaunch *launch)
{
    close(launch->go);
    close(launch->failure);
    cb_launch_wait(launch);
}

int cb_launch_wait(CbLaunch *launch)
{
    if (observer)
        observer->before_wait(observer->data);
    if (!launch->has_ended)
        waitpid(launch->pid, &launch->status, 0);
    launch->has_ended = TRUE;
    return WIFSIGNALED(launch->status) ? CB_STATUS_SIGNALLED + WTERMSIG(launch->status)
                                       : WEXITSTATUS(launch->status);
}
