#include "tools/cli/family.h"

#include "loader/base/descendants.h"
#include "loader/model/endings.h"
#include "tools/cli/signals.h"

#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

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
    return g_memdup2(&family, sizeof family);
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
    g_autoptr(GArray) strangers = g_array_copy(family->launch->earlier_children);
    /* Twice: a daemon may fork and go between the listing and the look. */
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
                                                  sigabbrev_np(family->interruption))
                                : NULL;
    if (note)
        cb_profile_add_note(profile, note);
    for (guint i = 0; i < family->killed->len; i++) {
        const CbProcessStatus *status = &g_array_index(family->killed, CbProcessStatus, i);
        cb_note_fatal_signal(profile, status->pid, status->name, WTERMSIG(status->exit_status));
    }
}
