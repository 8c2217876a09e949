#include "tools/cli/node_recorder.h"

#include "loader/attach/handshake.h"
#include "loader/back_end.h"
#include "loader/base/procfs.h"
#include "loader/base/target.h"
#include "loader/recorder.h"
#include "tools/cali/encode.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* One thread unwinds the samples of all members, and must keep up with them. */
#define MOST_SAMPLED_MEMBERS 16
/* The members draw on one limit of paths, and on one of descriptors. */
#define PATHS_PER_MEMBER 25000
#define DESCRIPTORS_PER_MEMBER 16
#define SPARE_DESCRIPTORS 512
#define DESCRIPTORS_PER_CPU 8
#define MOST_CPUS 8192

/* ---- Both ends ---- */

gboolean cb_node_send(int fd, const CbNodePacket *packet, int flags)
{
    const size_t size = offsetof(CbNodePacket, text) + packet->length;
    return TEMP_FAILURE_RETRY(send(fd, packet, size, flags | MSG_NOSIGNAL)) >= 0;
}

int cb_node_receive(int fd, CbNodePacket *packet)
{
    const ssize_t header = offsetof(CbNodePacket, text);
    const ssize_t size = recv(fd, packet, sizeof *packet, MSG_DONTWAIT);
    if (size < 0 && errno == EAGAIN)
        return 0;
    return size >= header && packet->length == (uint64_t)(size - header) ? 1 : -1;
}

char *cb_node_identity(pid_t pid)
{
    static const char *const files[] = {"exe",    "root",   "ns/user", "ns/pid",
                                        "ns/mnt", "ns/net", "ns/uts",  "ns/time"};
    static const char *const fields[] = {"Uid", "Gid", "CapEff", "Seccomp_filters"};
    g_autofree char *label = cb_proc_text(pid, "attr/current");
    g_autoptr(GString) identity = g_string_new(label);
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, files[i]);
        struct stat status = {0};
        /* A kernel may lack a kind of namespace. */
        if (stat(path, &status) != 0 && (errno != ENOENT || !strchr(files[i], '/')))
            return NULL;
        g_string_append_printf(identity, " %ju:%ju", (uintmax_t)status.st_dev,
                               (uintmax_t)status.st_ino);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        g_autofree char *value = cb_proc_field(pid, fields[i]);
        g_string_append_printf(identity, " %s", value ? value : "-");
    }
    return g_string_free(g_steal_pointer(&identity), FALSE);
}

pid_t cb_node_trusted_peer(int fd)
{
    struct ucred peer = {0}; /* no pid if it is outside our PID namespace */
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    if (!peer.pid || peer.uid != geteuid())
        return 0;
    g_autofree char *ours = cb_node_identity(getpid());
    g_autofree char *theirs = cb_node_identity(peer.pid);
    return ours && g_strcmp0(ours, theirs) == 0 ? peer.pid : 0;
}

/* ---- One connection ---- */

typedef struct {
    CbRecorder *host;
    int listener; /* -1 once we are full, so that the next `run` starts another node recorder */
    int epoll;
    guint n_ranks, places;
} Node;

typedef struct {
    int fd;
    pid_t run;
    CbRecordOptions command;
    CbRecorder *member; /* NULL until it has joined */
    /* A `run` that is slow or stopped must not hold the others up, so a thread sends its profile.
     */
    GThread *sender;
    CbProfile *profile;
    gint64 cost_us;
} Rank;

static void add_rank(Node *node, int fd, pid_t run)
{
    Rank *rank = g_new(Rank, 1);
    *rank = (Rank){.fd = fd, .run = run};
    if (run && epoll_ctl(node->epoll, EPOLL_CTL_ADD, fd,
                         &(struct epoll_event){EPOLLIN, {.ptr = rank}}) == 0) {
        node->n_ranks++;
        node->places--;
    } else {
        close(fd);
        g_free(rank);
    }
    if (!node->places) {
        close(node->listener);
        node->listener = -1;
    }
}

static void accept_ranks(Node *node)
{
    for (int i = 0, fd; i < CB_ANSWERS_AT_A_TIME && node->listener >= 0 &&
                        (fd = accept4(node->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;
         i++)
        add_rank(node, fd, cb_node_trusted_peer(fd));
}

static void join_sender(Rank *rank)
{
    if (rank->sender)
        g_thread_join(g_steal_pointer(&rank->sender));
}

/* The last `run` waits for its connection to close, and so ends with nothing left in the kernel. */
static void remove_rank(Node *node, Rank *rank)
{
    join_sender(rank);
    cb_recorder_free(rank->member);
    accept_ranks(node);
    if (--node->n_ranks == 0) {
        close(node->listener);
        cb_recorder_free(node->host);
        _exit(0);
    }
    close(rank->fd);
    g_clear_pointer(&rank->command.pids, g_array_unref);
    g_free((char *)rank->command.handshake_name);
    g_free(rank);
}

/* A socket polls as writable up to a quarter of its buffer, so an answer always finds room. Past
 * that, the process has the rank of its `run` unless it lives until the next checkpoint. */
static void tell_of_process(pid_t pid, pid_t parent, void *data)
{
    const Rank *rank = data;
    const CbNodePacket packet = {CB_NODE_PROCESS, .pid = pid, .parent = parent};
    if (poll(&(struct pollfd){rank->fd, POLLOUT, 0}, 1, 0) == 1)
        cb_node_send(rank->fd, &packet, MSG_DONTWAIT);
}

/* Launchers bind each rank to its cores, and those of the first are not to do the work of all. */
static void take_cpus_of(pid_t run)
{
    cpu_set_t ours[MOST_CPUS / CPU_SETSIZE], theirs[MOST_CPUS / CPU_SETSIZE];
    if (sched_getaffinity(0, sizeof ours, ours) || sched_getaffinity(run, sizeof theirs, theirs))
        return;
    CPU_OR_S(sizeof ours, ours, ours, theirs);
    g_autoptr(GArray) threads = cb_list_threads(getpid());
    for (guint i = 0; i < threads->len; i++)
        sched_setaffinity(g_array_index(threads, pid_t, i), sizeof ours, ours);
}

static gboolean join(Node *node, Rank *rank, const CbNodePacket *request)
{
    if (rank->command.pids || cb_parent_of(request->pid) != rank->run)
        return FALSE;
    rank->command = (CbRecordOptions){.pids = g_array_new(FALSE, FALSE, sizeof(pid_t)),
                                      .handshake_name = g_strndup(request->text, request->length),
                                      .on_process = tell_of_process,
                                      .on_process_data = rank};
    g_array_append_val(rank->command.pids, request->pid);
    rank->member = cb_recorder_join(node->host, &rank->command, NULL);
    if (rank->member)
        take_cpus_of(rank->run);
    return rank->member != NULL;
}

static gpointer send_profile(gpointer data)
{
    Rank *rank = data;
    g_autoptr(GString) text = g_string_new(NULL);
    CbWriter *writer = cb_writer_new_text(text, 0);
    cb_profile_write(rank->profile, writer);
    cb_writer_finish(writer, NULL);
    g_clear_pointer(&rank->profile, cb_profile_free);

    CbNodePacket packet = {.kind = CB_NODE_PROFILE, .cost_us = rank->cost_us};
    size_t sent = 0;
    do {
        packet.length = MIN(text->len - sent, sizeof packet.text);
        memcpy(packet.text, text->str + sent, packet.length);
        packet.yes = (sent += packet.length) == text->len;
    } while (cb_node_send(rank->fd, &packet, 0) && !packet.yes);
    return NULL;
}

/* FALSE if the connection is to end. */
static gboolean answer(Node *node, Rank *rank)
{
    CbNodePacket packet;
    const int received = cb_node_receive(rank->fd, &packet);
    if (received <= 0)
        return received == 0;
    if (!rank->member && packet.kind != CB_NODE_JOIN)
        return FALSE;
    join_sender(rank); /* which has sent all: `run` asks for one thing at a time */
    switch (packet.kind) {
    case CB_NODE_JOIN:
        packet.yes = join(node, rank, &packet);
        packet.pid = getpid();
        break;
    case CB_NODE_ACTIVITY:
        packet.activity = cb_recorder_activity(rank->member);
        break;
    case CB_NODE_TARGETS_ENDED:
        packet.yes = cb_recorder_targets_ended(rank->member);
        break;
    case CB_NODE_STOP:
        cb_recorder_stop(rank->member);
        break;
    case CB_NODE_PROFILE:
        rank->cost_us = -cb_thread_cpu_us();
        rank->profile = cb_recorder_profile(rank->member);
        rank->cost_us = (rank->cost_us + cb_thread_cpu_us()) * node->n_ranks;
        if (!(rank->sender = g_thread_try_new("sender", send_profile, rank, NULL)))
            send_profile(rank);
        return TRUE;
    default:
        return FALSE;
    }
    packet.length = 0;
    return cb_node_send(rank->fd, &packet, 0);
}

/* ---- The process ---- */

/* A launcher waits until nobody has a rank's streams, and signals its process group. */
static void leave_rank(int listener, int first)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    setsid();
    prctl(PR_SET_NAME, "node-recorder");
    g_autoptr(GArray) fds = cb_list_ids("/proc/self/fd");
    for (guint i = 0; i < fds->len; i++)
        if (g_array_index(fds, int, i) != listener && g_array_index(fds, int, i) != first)
            close(g_array_index(fds, int, i));
    for (int fd = 0; fd >= 0 && fd < STDERR_FILENO;)
        fd = open("/dev/null", O_RDWR);
    (void)!chdir("/");
}

static guint count_places(const CbRecordOptions *options)
{
    const long descriptors = sysconf(_SC_OPEN_MAX) - SPARE_DESCRIPTORS -
                             DESCRIPTORS_PER_CPU * sysconf(_SC_NPROCESSORS_ONLN);
    const long places =
        MIN(descriptors / DESCRIPTORS_PER_MEMBER, (long)options->max_paths / PATHS_PER_MEMBER);
    const long most =
        cb_sampling_is_on(&options->sampling) ? MOST_SAMPLED_MEMBERS : CB_MOST_MEMBERS;
    return (guint)CLAMP(places, 1, most);
}

/* If anything fails we just go. The first `run` then records alone, or can say why not. */
static _Noreturn void serve(const CbRecordOptions *first_options, int listener, int first,
                            pid_t first_run)
{
    leave_rank(listener, first);
    listen(listener, SOMAXCONN); /* again, so that those who connect find us as their peer */
    CbRecordOptions options = *first_options;
    options.has_members = TRUE;
    options.pids = NULL;
    options.handshake_name = options.command = NULL;
    options.on_process = NULL;
    Node node = {cb_recorder_start(&options, NULL), listener,
                 .epoll = epoll_create1(EPOLL_CLOEXEC)};
    if (!node.host ||
        epoll_ctl(node.epoll, EPOLL_CTL_ADD, listener, &(struct epoll_event){.events = EPOLLIN}))
        _exit(1);
    node.places = count_places(&node.host->options);
    add_rank(&node, first, first_run);
    if (!node.n_ranks)
        _exit(1);
    for (;;) {
        /* One at a time, since a new program may be waiting for `work`. */
        struct epoll_event ready;
        if (epoll_wait(node.epoll, &ready, 1, 0) == 1) {
            if (!ready.data.ptr)
                accept_ranks(&node);
            else if (!answer(&node, ready.data.ptr))
                remove_rank(&node, ready.data.ptr);
        }
        cb_recorder_work(node.host, node.epoll);
    }
}

int cb_node_recorder_spawn(const CbRecordOptions *options, int listener)
{
    /* It is a grandchild, and must not come back to us as if it were an orphan of the command's. */
    const pid_t run = getpid();
    int ends[2], is_subreaper = 0;
    prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper);
    if (run == 1 || is_subreaper || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
        return -1;
    const pid_t child = fork();
    if (child == 0) {
        if (fork() == 0)
            serve(options, listener, ends[1], run);
        _exit(0);
    }
    if (child > 0)
        waitpid(child, NULL, 0);
    close(ends[1]);
    return ends[0];
}
