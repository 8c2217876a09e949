#include "loader/attach/handshake.h"

#include "loader/base/error.h"
#include "loader/base/target.h"
#include "usdt/handshake.h"

#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

struct CbHandshake {
    const CbRecordOptions *options;
    gboolean for_gate;
    int epoll;
    int listeners[2]; /* the abstract socket, and the file or -1 */
};

static long filters_of(pid_t pid)
{
    g_autofree char *count = cb_proc_field(pid, CALI_ABI_FILTERS_FIELD);
    g_autofree char *mode =
        count ? NULL : cb_proc_field(pid, "Seccomp"); /* as handshake_own_filters */
    return count ? strtol(count, NULL, 10) : mode && strtol(mode, NULL, 10) > 0;
}

char *cb_handshake_name(void)
{
    /* A new generator, since the runs of a benchmark are forked with the same one. */
    g_autoptr(GRand) random = g_rand_new();
    const unsigned long long number =
        (unsigned long long)g_rand_int(random) << 32 | g_rand_int(random);
    return g_strdup_printf(HANDSHAKE_NAME_FORMAT, number & HANDSHAKE_RANDOM_MASK,
                           (unsigned long long)filters_of(getpid()));
}

static rlim_t limit_of(const char *name)
{
    char *rest;
    const uint64_t number = g_ascii_strtoull(name + strlen(HANDSHAKE_NAME_PREFIX), &rest, 16);
    const uint64_t filters = g_ascii_strtoull(rest + 1, NULL, 10) & HANDSHAKE_MAX_FILTERS;
    return HANDSHAKE_TAG << HANDSHAKE_TAG_SHIFT | filters << HANDSHAKE_FILTERS_SHIFT | number;
}

void cb_handshake_publish(const char *name, gboolean in_process)
{
    struct rlimit limit;
    getrlimit(RLIMIT_LOCKS, &limit);
    limit.rlim_cur = limit_of(name) | (in_process ? HANDSHAKE_IN_PROCESS : 0);
    setrlimit(RLIMIT_LOCKS, &limit); /* under a hard limit, the variable is all there is */
    if (!in_process)
        setenv(CALI_ABI_RECORDER_VARIABLE, name, 1);
}

gboolean cb_handshake_is_expected_from(pid_t pid, const char *name)
{
    g_autofree char *limits = cb_proc_text(pid, "limits");
    g_autofree char *limit = g_strdup_printf(" %ju ", (uintmax_t)limit_of(name));
    return filters_of(pid) <= filters_of(getpid()) && limits && strstr(limits, limit);
}

int cb_handshake_share_tables(const char *name, const char *collector, GError **error)
{
    /* The name tells a program that the pid and the descriptor are still ours. */
    const int fd = memfd_create(name, MFD_CLOEXEC);
    g_autofree char *self = fd < 0 ? NULL : g_file_read_link("/proc/self", NULL);
    if (!self) {
        cb_fail(error, "cannot share memory with the command: %s; check `ulimit -a`, and /proc",
                g_strerror(errno));
        if (fd >= 0)
            close(fd);
        return -1;
    }
    g_autofree char *locator = g_strdup_printf("%s/proc/%s/fd/%d", name, self, fd);
    g_setenv(TABLES_VARIABLE, locator, TRUE);
    g_setenv(COLLECTOR_VARIABLE, collector, TRUE);
    return fd;
}

/* ---- The sockets ---- */

static int listen_at(const CbHandshake *handshake, const char *prefix)
{
    struct handshake_server server;
    handshake_locate(&server, prefix, handshake->options->handshake_name);
    const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    const mode_t mask = umask(0); /* the command may be another user's */
    const int failed = bind(fd, (struct sockaddr *)&server.address, server.address_size);
    umask(mask);
    if (!failed && listen(fd, SOMAXCONN) == 0 &&
        epoll_ctl(handshake->epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN}) ==
            0)
        return fd;
    close(fd);
    return -1;
}

CbHandshake *cb_handshake_new(const CbRecordOptions *options, gboolean for_gate, GError **error)
{
    CbHandshake *handshake = g_new(CbHandshake, 1);
    *handshake = (CbHandshake){options, for_gate, epoll_create1(EPOLL_CLOEXEC), {-1, -1}};
    if (handshake->epoll >= 0)
        handshake->listeners[0] =
            listen_at(handshake, for_gate ? HANDSHAKE_GATE : HANDSHAKE_ABSTRACT);
    if (handshake->listeners[0] < 0) {
        cb_fail(error, "cannot open a socket for the command to wait at: %s; check `ulimit -n`",
                g_strerror(errno));
        cb_handshake_free(handshake);
        return NULL;
    }
    if (!for_gate)
        handshake->listeners[1] = listen_at(handshake, HANDSHAKE_FILE);
    return handshake;
}

void cb_handshake_remove_file(const char *name)
{
    g_autofree char *path = g_strconcat(HANDSHAKE_FILE, name, NULL);
    unlink(path);
}

void cb_handshake_free(CbHandshake *handshake)
{
    if (!handshake)
        return;
    if (!handshake->for_gate)
        cb_handshake_remove_file(handshake->options->handshake_name);
    const int fds[] = {handshake->epoll, handshake->listeners[0], handshake->listeners[1]};
    for (size_t i = 0; i < G_N_ELEMENTS(fds); i++)
        if (fds[i] >= 0)
            close(fds[i]);
    g_free(handshake);
}

int cb_handshake_fd(const CbHandshake *handshake)
{
    return handshake ? handshake->epoll : -1;
}

/* We trust what is in the tables, so no other user gets them. */
static void answer(const CbRecordOptions *options, const CbClient *client)
{
    const char *collector = options->in_process ? g_getenv(COLLECTOR_VARIABLE) : "";
    if (!collector || (options->in_process && client->uid != geteuid()))
        return;
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(int))];
    } control = {0};
    control.header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), &options->tables, sizeof(int));
    const struct msghdr message = {.msg_iov =
                                       &(struct iovec){(char *)collector, strlen(collector) + 1},
                                   .msg_iovlen = 1,
                                   .msg_control = &control,
                                   .msg_controllen = options->in_process ? sizeof control : 0};
    sendmsg(client->fd, &message, MSG_NOSIGNAL);
}

void cb_handshake_respond(const CbHandshake *handshake,
                          gboolean (*admit)(CbClient *client, void *data), void *data)
{
    for (size_t which = 0; handshake && which < G_N_ELEMENTS(handshake->listeners); which++) {
        const int listener = handshake->listeners[which];
        for (int i = 0; listener >= 0 && i < CB_ANSWERS_AT_A_TIME; i++) {
            const int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
            if (fd < 0)
                break;
            struct ucred peer = {0}; /* no pid if it is outside our PID namespace */
            getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
            CbClient client = {peer.pid, peer.uid, fd, FALSE};
            if (client.pid && admit(&client, data))
                answer(handshake->options, &client);
            if (client.is_kept)
                shutdown(fd, SHUT_WR);
            else
                close(fd);
        }
    }
}
