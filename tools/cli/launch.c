#include "tools/cli/launch.h"

#include "loader/attach/handshake.h"
#include "loader/base/memory.h"
#include "loader/base/procfs.h"
#include "loader/model/endings.h"
#include "tools/session/session.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* ---- Signals ---- */

static const int wanted[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGCHLD, SIGUSR1, SIGUSR2, SIGALRM};
static sigset_t held, mask_before;
static gboolean holding;

/* A recording changes these, and a command may be launched after one that failed to start. */
static struct {
    int number;
    struct sigaction action;
} first_actions[] = {{.number = SIGPIPE}, {.number = SIGXFSZ}, {.number = SIGCHLD}};
static struct rlimit first_descriptor_limit;

void cb_signals_hold(void)
{
    if (holding)
        return;
    holding = TRUE;
    for (size_t i = 0; i < G_N_ELEMENTS(first_actions); i++)
        sigaction(first_actions[i].number, NULL, &first_actions[i].action);
    getrlimit(RLIMIT_NOFILE, &first_descriptor_limit);
    sigemptyset(&held);
    for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++) {
        struct sigaction action;
        sigaction(wanted[i], NULL, &action);
        if (wanted[i] != SIGHUP || action.sa_handler != SIG_IGN) /* nohup */
            sigaddset(&held, wanted[i]);
    }
    sigprocmask(SIG_BLOCK, &held, &mask_before);
}

void cb_signals_release(void)
{
    if (!holding)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(first_actions); i++)
        sigaction(first_actions[i].number, &first_actions[i].action, NULL);
    setrlimit(RLIMIT_NOFILE, &first_descriptor_limit);
    sigprocmask(SIG_SETMASK, &mask_before, NULL);
    holding = FALSE;
}

int cb_signals_open(void)
{
    cb_signals_hold();
    /* A lost terminal or a file size limit is an error to handle, not the end of the recording. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    return signalfd(-1, &held, SFD_NONBLOCK | SFD_CLOEXEC);
}

gboolean cb_signal_asks_to_stop(int signal_number)
{
    return signal_number == SIGINT || signal_number == SIGTERM || signal_number == SIGHUP ||
           signal_number == SIGQUIT;
}

int cb_signals_check_start(void)
{
    sigset_t pending;
    sigpending(&pending);
    for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++) {
        if (cb_signal_asks_to_stop(wanted[i]) && sigismember(&pending, wanted[i])) {
            cb_say("interrupted before the recording began; nothing was written");
            return CB_STATUS_SIGNALLED + wanted[i];
        }
    }
    return 0;
}

/* ---- The command ---- */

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

static _Noreturn void be_child(char **command, int go, int failure)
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
static _Noreturn void be_witness(int questions, const char *handshake_name)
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
    if (handshake_name) /* we may have been killed */
        cb_handshake_remove_file(handshake_name);
    _exit(0);
}

/* -1 if that failed; every signal is then passed on. It is a grandchild, so that with no child
 * left we know that nothing of the command is. */
static int start_witness(const char *handshake_name)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return -1;
    const pid_t child = fork();
    if (child == 0) {
        close(ends[0]);
        if (fork() == 0)
            be_witness(ends[1], handshake_name);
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

gboolean cb_launch_prepare(CbLaunch *launch, char **command, const char *handshake_name,
                           gboolean in_process, GError **error)
{
    int go[2], failure[2];
    launch->witness = start_witness(handshake_name);
    launch->earlier_children = cb_list_descendants();
    if (pipe2(go, O_CLOEXEC) != 0 || pipe2(failure, O_CLOEXEC) != 0 || (launch->pid = fork()) < 0)
        return cb_fail(error, "cannot start a process: %s; check `ulimit -a`", g_strerror(errno));
    if (launch->pid == 0) {
        close(go[1]);
        if (handshake_name)
            cb_handshake_publish(handshake_name, in_process);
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
    close(launch->witness);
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

/* ---- Its descendants ---- */

#define PATIENCE_US 5000000
/* For those that got the same signal as the command. */
#define SHORT_PATIENCE_US 200000
#define POLL_US 10000
#define MAX_NAMED 8

struct CbFamily {
    CbLaunch *launch;
    gboolean follows_children;
    int interruption; /* the signal, or 0 */
    GArray *killed;   /* CbProcessStatus */
};

CbFamily *cb_family_new(CbLaunch *launch, gboolean follows_children)
{
    const CbFamily family = {launch, follows_children,
                             .killed = g_array_new(FALSE, FALSE, sizeof(CbProcessStatus))};
    if (follows_children)
        prctl(PR_SET_CHILD_SUBREAPER, 1);
    return cb_memdup(&family, sizeof family);
}

void cb_family_free(CbFamily *family)
{
    g_array_unref(family->killed);
    g_free(family);
}

gboolean cb_family_reap(CbFamily *family)
{
    CbLaunch *launch = family->launch;
    for (;;) {
        siginfo_t state = {0};
        if (waitid(P_ALL, 0, &state, WEXITED | WNOHANG | WNOWAIT) != 0 || !state.si_pid)
            return !launch->has_ended;
        const gboolean is_command = state.si_pid == launch->pid && !launch->has_ended;
        CbProcessStatus status = {.pid = state.si_pid};
        if (state.si_code != CLD_EXITED && (is_command || family->killed->len <= MAX_NAMED)) {
            cb_procfs_status(state.si_pid, &status);
            status.exit_status = state.si_status;
            g_array_append_val(family->killed, status);
        }
        if (is_command)
            cb_launch_wait(launch);
        else
            waitpid(state.si_pid, NULL, 0);
    }
}

gboolean cb_family_signal(CbFamily *family, int signal_number)
{
    if (cb_signal_asks_to_stop(signal_number))
        family->interruption = signal_number;
    if (!cb_family_reap(family))
        return FALSE;
    cb_launch_pass_on(family->launch, signal_number);
    return TRUE;
}

static gboolean lists(const GArray *processes, pid_t pid)
{
    for (guint i = 0; i < processes->len; i++)
        if (g_array_index(processes, CbProcessStatus, i).pid == pid)
            return TRUE;
    return FALSE;
}

static GArray *list_members(CbFamily *family)
{
    GArray *members = g_array_new(FALSE, FALSE, sizeof(CbProcessStatus));
    const GArray *earlier = family->launch->earlier_children;
    g_autoptr(GArray) strangers = g_array_new(FALSE, FALSE, sizeof(CbProcessStatus));
    g_array_append_vals(strangers, earlier->data, earlier->len);
    /* Twice: a daemon may fork and go between the listing and the reading of its status. */
    for (int pass = 0; pass < 2 && family->follows_children && !members->len; pass++) {
        cb_family_reap(family);
        g_autoptr(GArray) all = cb_list_descendants();
        for (guint i = 0; i < all->len; i++) {
            const CbProcessStatus *status = &g_array_index(all, CbProcessStatus, i);
            const gboolean is_stranger =
                lists(strangers, status->pid) || lists(strangers, status->parent);
            g_array_append_vals(is_stranger ? strangers : members, status, 1);
        }
    }
    return members;
}

gboolean cb_family_is_awaited(CbFamily *family, gint64 idle_us)
{
    if (idle_us >= (family->interruption ? SHORT_PATIENCE_US : PATIENCE_US))
        return FALSE;
    g_autoptr(GArray) members = list_members(family);
    return members->len > 0;
}

static void note_left_running(CbFamily *family, CbProfile *profile)
{
    const gint64 until_us = g_get_monotonic_time() + SHORT_PATIENCE_US;
    while (g_get_monotonic_time() < until_us && cb_family_is_awaited(family, 0))
        g_usleep(POLL_US);
    g_autoptr(GArray) members = list_members(family);
    if (!members->len)
        return;
    g_autoptr(GString) note = g_string_new("Left running:");
    for (guint i = 0; i < MIN(members->len, MAX_NAMED); i++) {
        const CbProcessStatus *status = &g_array_index(members, CbProcessStatus, i);
        g_string_append_printf(note, "%s process %d (%s)", i ? "," : "", status->pid, status->name);
    }
    g_string_append(note, members->len > MAX_NAMED ? ", and more." : ".");
    cb_profile_add_note(profile, note->str);
    cb_profile_health(profile)->losses[CB_LOSS_LEFT_RUNNING] += members->len;
}

void cb_family_account(CbFamily *family, CbProfile *profile)
{
    if (cb_profile_health(profile)->complete)
        note_left_running(family, profile);
    g_autofree char *note = family->interruption
                                ? g_strdup_printf("The run was interrupted by SIG%s.",
                                                  cb_signal_name(family->interruption))
                                : NULL;
    if (note)
        cb_profile_add_note(profile, note);
    for (guint i = 0; i < family->killed->len; i++) {
        const CbProcessStatus *status = &g_array_index(family->killed, CbProcessStatus, i);
        cb_note_fatal_signal(profile, status->pid, status->name, WTERMSIG(status->exit_status));
    }
}
