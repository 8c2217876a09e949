#include "loader/attach/invitation.h"

#include "loader/base/error.h"
#include "loader/base/target.h"
#include "usdt/collector_names.h"
#include "usdt/ticket.h"

#include <cali-bpf/abi.h>
#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

struct CbInvitation {
    const CbRecordOptions *options;
    int epoll, abstract, file; /* the last may be -1 */
};

static long filters_of(pid_t pid)
{
    g_autofree char *count = cb_proc_field(pid, CALI_ABI_FILTERS_FIELD);
    return count ? strtol(count, NULL, 10) : 0;
}

char *cb_invitation_name(void)
{
    /* A new generator, since the runs of a benchmark are forked with the same one. */
    g_autoptr(GRand) random = g_rand_new();
    const unsigned long long number =
        (unsigned long long)g_rand_int(random) << 32 | g_rand_int(random);
    return g_strdup_printf(TICKET_NAME_FORMAT, number & TICKET_RANDOM_MASK,
                           (unsigned long long)filters_of(getpid()));
}

static rlim_t ticket_of(const char *name)
{
    char *rest;
    const uint64_t number = g_ascii_strtoull(name + strlen(TICKET_NAME_PREFIX), &rest, 16);
    const uint64_t filters = g_ascii_strtoull(rest + 1, NULL, 10) & TICKET_MAX_FILTERS;
    return TICKET_TAG << TICKET_TAG_SHIFT | filters << TICKET_FILTERS_SHIFT | number;
}

void cb_invitation_hand_down(const char *name, gboolean in_process)
{
    struct rlimit limit;
    getrlimit(RLIMIT_LOCKS, &limit);
    limit.rlim_cur = ticket_of(name) | (in_process ? TICKET_IN_PROCESS : 0);
    setrlimit(RLIMIT_LOCKS, &limit); /* under a hard limit, the variable is all there is */
    if (!in_process)
        setenv(CALI_ABI_RECORDER_VARIABLE, name, 1);
}

/* An empty prefix stands for the abstract namespace. */
static int listen_at(const char *prefix, const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const int start = !*prefix;
    const int length =
        g_snprintf(address.sun_path + start, sizeof address.sun_path - 1, "%s%s", prefix, name);
    const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    const mode_t mask = umask(0); /* the command may be another user's */
    const int failed = bind(fd, (struct sockaddr *)&address,
                            offsetof(struct sockaddr_un, sun_path) + start + length);
    umask(mask);
    if (!failed && listen(fd, SOMAXCONN) == 0)
        return fd;
    close(fd);
    return -1;
}

int cb_invitation_open(const char *name, GError **error)
{
    const int fd = listen_at("", name);
    if (fd < 0)
        cb_fail(error, "cannot open a socket for the command to wait at: %s", g_strerror(errno));
    return fd;
}

static gboolean watch(const CbInvitation *invitation, int fd)
{
    return epoll_ctl(invitation->epoll, EPOLL_CTL_ADD, fd,
                     &(struct epoll_event){.events = EPOLLIN}) == 0;
}

CbInvitation *cb_invitation_new(const CbRecordOptions *options, GError **error)
{
    CbInvitation *invitation = g_new(CbInvitation, 1);
    invitation->options = options;
    invitation->epoll = epoll_create1(EPOLL_CLOEXEC);
    invitation->abstract = cb_invitation_open(options->invitation, error);
    invitation->file = listen_at(TICKET_FILE_PREFIX, options->invitation);
    watch(invitation, invitation->file);
    if (invitation->abstract >= 0 &&
        (watch(invitation, invitation->abstract) ||
         cb_fail(error, "cannot watch a socket: %s; check `ulimit -n`", g_strerror(errno))))
        return invitation;
    cb_invitation_free(invitation);
    return NULL;
}

void cb_invitation_remove_file(const char *name)
{
    g_autofree char *path = g_strconcat(TICKET_FILE_PREFIX, name, NULL);
    unlink(path);
}

void cb_invitation_free(CbInvitation *invitation)
{
    if (!invitation)
        return;
    cb_invitation_remove_file(invitation->options->invitation);
    const int fds[] = {invitation->epoll, invitation->abstract, invitation->file};
    for (size_t i = 0; i < G_N_ELEMENTS(fds); i++)
        if (fds[i] >= 0)
            close(fds[i]);
    g_free(invitation);
}

int cb_invitation_fd(const CbInvitation *invitation)
{
    return invitation ? invitation->epoll : -1;
}

static int accept_at(int listener, struct ucred *who)
{
    const int guest =
        listener < 0 ? -1 : accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    *who = (struct ucred){0, (uid_t)-1, (gid_t)-1};
    if (guest >= 0)
        getsockopt(guest, SOL_SOCKET, SO_PEERCRED, who, &(socklen_t){sizeof *who});
    return guest;
}

int cb_invitation_accept(const CbInvitation *invitation, struct ucred *who)
{
    const int guest = accept_at(invitation->abstract, who);
    return guest >= 0 ? guest : accept_at(invitation->file, who);
}

static void answer(int listener, const CbRecordOptions *options,
                   gboolean (*welcome)(pid_t pid, void *data), void *data)
{
    struct ucred who;
    for (int i = 0; i < CB_ANSWERS_AT_A_TIME; i++) {
        const int guest = accept_at(listener, &who);
        if (guest < 0)
            return;
        if (who.pid && welcome(who.pid, data)) {
            if (options)
                cb_report_process(options, who.pid, 0);
            send(guest, "", 1, MSG_NOSIGNAL);
        }
        close(guest);
    }
}

void cb_invitation_answer(int listener, gboolean (*welcome)(pid_t pid, void *data), void *data)
{
    answer(listener, NULL, welcome, data);
}

void cb_invitation_respond(const CbInvitation *invitation,
                           gboolean (*welcome)(pid_t pid, void *data), void *data)
{
    if (!invitation)
        return;
    answer(invitation->abstract, invitation->options, welcome, data);
    answer(invitation->file, invitation->options, welcome, data);
}

gboolean cb_invitation_is_held_by(pid_t pid, const char *name)
{
    g_autofree char *limits = cb_proc_text(pid, "limits");
    g_autofree char *ticket = g_strdup_printf(" %ju ", (uintmax_t)ticket_of(name));
    return filters_of(pid) <= filters_of(getpid()) && limits && strstr(limits, ticket);
}

int cb_in_process_invite(const char *invitation, const char *collector, GError **error)
{
    /* The name tells a program that the pid and the descriptor are still ours. */
    const int fd = memfd_create(invitation, MFD_CLOEXEC);
    g_autofree char *self = fd < 0 ? NULL : g_file_read_link("/proc/self", NULL);
    if (!self) {
        cb_fail(error, "cannot share memory with the command: %s; check `ulimit -a`, and /proc",
                g_strerror(errno));
        if (fd >= 0)
            close(fd);
        return -1;
    }
    g_autofree char *way = g_strdup_printf("%s/proc/%s/fd/%d", invitation, self, fd);
    g_setenv(TABLES_VARIABLE, way, TRUE);
    g_setenv(COLLECTOR_VARIABLE, collector, TRUE);
    return fd;
}
