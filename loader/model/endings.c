#include "loader/model/endings.h"

#include "loader/base/linux_abi.h"
#include "loader/base/memory.h"
#include "loader/base/procfs.h"

#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_NAMED 8
#define KILLED " was killed by signal "
#define SPARE_DESCRIPTORS 128

/* struct pidfd_info, which older headers lack. */
typedef struct {
    uint64_t mask, cgroup;
    uint32_t ids[11];
    int32_t exit_status;
} PidfdInfo;
#define GET_PIDFD_INFO _IOWR(0xFF, 11, PidfdInfo)
#define PEER_PIDFD 77 /* SO_PEERPIDFD */
#define INFO_HAS_EXIT (1U << 3)

const char *cb_signal_name(int signal_number)
{
    /* The order is the same on x86-64 and aarch64. */
    static const char *const names[] = {
        "HUP",  "INT",  "QUIT", "ILL",    "TRAP",   "ABRT",  "BUS",  "FPE",  "KILL", "USR1", "SEGV",
        "USR2", "PIPE", "ALRM", "TERM",   "STKFLT", "CHLD",  "CONT", "STOP", "TSTP", "TTIN", "TTOU",
        "URG",  "XCPU", "XFSZ", "VTALRM", "PROF",   "WINCH", "POLL", "PWR",  "SYS"};
    G_STATIC_ASSERT(G_N_ELEMENTS(names) == SIGSYS);
    return signal_number >= 1 && signal_number <= SIGSYS ? names[signal_number - 1] : NULL;
}

void cb_note_fatal_signal(CbProfile *profile, pid_t pid, const char *program, int signal_number)
{
    const GPtrArray *notes = cb_profile_contents(profile)->notes;
    g_autofree char *who = g_strdup_printf("Process %d (", (int)pid);
    guint named = 0;
    for (guint i = 0; i < notes->len; i++) {
        if (!strstr(notes->pdata[i], KILLED))
            continue;
        if (g_str_has_prefix(notes->pdata[i], who))
            return;
        named++;
    }
    const char *name = cb_signal_name(signal_number);
    g_autofree char *signal =
        g_strdup_printf("%d (%s%s%s%s)", signal_number, name ? "SIG" : "", name ? name : "",
                        name ? ", " : "", g_strsignal(signal_number));
    g_autofree char *note =
        named < MAX_NAMED ? g_strconcat(who, program, ")" KILLED, signal, ".", NULL)
                          : g_strconcat("More processes were killed by signal ", signal, ".", NULL);
    cb_profile_add_note(profile, note);
    if (!cb_profile_meta(profile, "fatal_signal"))
        cb_profile_set_number(profile, "fatal_signal", (uint64_t)signal_number);
}

typedef struct {
    pid_t pid;
    char program[64];
} Watched;

struct CbEndings {
    CbProfile *notes;
    GArray *watched; /* Watched */
    GArray *pidfds;  /* struct pollfd, in the same order */
    rlim_t max_descriptors;
};

CbEndings *cb_endings_new(CbProfile *notes)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    const CbEndings endings = {notes, g_array_new(FALSE, FALSE, sizeof(Watched)),
                               g_array_new(FALSE, FALSE, sizeof(struct pollfd)), limit.rlim_max};
    return cb_memdup(&endings, sizeof endings);
}

static void forget(CbEndings *endings, guint i)
{
    close(g_array_index(endings->pidfds, struct pollfd, i).fd);
    g_array_remove_index_fast(endings->pidfds, i);
    g_array_remove_index_fast(endings->watched, i);
}

void cb_endings_free(CbEndings *endings)
{
    if (!endings)
        return;
    while (endings->watched->len)
        forget(endings, 0);
    g_array_unref(endings->watched);
    g_array_unref(endings->pidfds);
    g_free(endings);
}

void cb_endings_watch(CbEndings *endings, pid_t pid, const char *program, int connection)
{
    Watched new = {.pid = pid};
    g_strlcpy(new.program, program, sizeof new.program);
    for (guint i = 0; i < endings->watched->len; i++) {
        if (g_array_index(endings->watched, Watched, i).pid == pid) {
            g_array_index(endings->watched, Watched, i) = new;
            return;
        }
    }
    if (endings->watched->len + SPARE_DESCRIPTORS >= endings->max_descriptors)
        return;
    struct pollfd pidfd = {-1, POLLIN, 0};
    if (getsockopt(connection, SOL_SOCKET, PEER_PIDFD, &pidfd.fd, &(socklen_t){sizeof pidfd.fd}) !=
        0)
        pidfd.fd = (int)syscall(CB_SYS_PIDFD_OPEN, pid, 0);
    if (pidfd.fd >= 0) {
        g_array_append_val(endings->watched, new);
        g_array_append_val(endings->pidfds, pidfd);
    }
}

/* Of a process that has ended; 0 if it is not known. In this order, no moment falls between. */
static int exit_status_of(pid_t pid, int pidfd)
{
    CbProcessStatus status;
    if (cb_procfs_status(pid, &status) && status.has_ended)
        return status.exit_status;
    PidfdInfo info = {.mask = INFO_HAS_EXIT};
    return ioctl(pidfd, GET_PIDFD_INFO, &info) == 0 && info.mask & INFO_HAS_EXIT ? info.exit_status
                                                                                 : 0;
}

void cb_endings_check(CbEndings *endings)
{
    if (poll((struct pollfd *)endings->pidfds->data, endings->pidfds->len, 0) <= 0)
        return;
    for (guint i = endings->pidfds->len; i-- > 0;) {
        const struct pollfd *pidfd = &g_array_index(endings->pidfds, struct pollfd, i);
        const Watched *watched = &g_array_index(endings->watched, Watched, i);
        if (!pidfd->revents)
            continue;
        const int status = exit_status_of(watched->pid, pidfd->fd);
        if (WIFSIGNALED(status))
            cb_note_fatal_signal(endings->notes, watched->pid, watched->program, WTERMSIG(status));
        forget(endings, i);
    }
}
