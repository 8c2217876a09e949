#include "tools/cli/sharing.h"

#include "loader/back_end.h"
#include "loader/base/memory.h"
#include "loader/base/procfs.h"
#include "tools/cali/decode.h"
#include "tools/cli/node_recorder.h"
#include "tools/session/output/launcher.h"
#include "tools/session/session.h"
#include "usdt/handshake.h"

#include <inttypes.h>
#include <poll.h>
#include <unistd.h>

#define WORK_MS 20
/* How long we wait for a node recorder that somebody has stopped. Counted in polls, since time
 * passes too while a scheduler has suspended the whole job. */
#define POLL_MS 100
#define POLLS_WHILE_STOPPED 50
/* Another rank may have bound the socket and have yet to listen; a node recorder may be ending. */
#define TRIES 100
#define TRY_AGAIN_US 10000

typedef struct {
    CbRecorder base;
    int fd;        /* -1 once the node recorder has gone */
    pid_t server;  /* the node recorder's pid, or 0 if not known yet */
    GString *text; /* the last profile that came whole */
} Shared;

/* ---- Talking to the node recorder ---- */

static void hang_up(Shared *self)
{
    if (self->fd >= 0)
        close(self->fd);
    self->fd = -1;
}

/* As cb_node_receive, but takes the packets that were not asked for. */
static int receive(Shared *self, CbNodePacket *packet)
{
    int result = -1;
    while (self->fd >= 0 && (result = cb_node_receive(self->fd, packet)) > 0 &&
           packet->kind == CB_NODE_PROCESS)
        cb_report_process(&self->base.options, packet->pid, packet->parent);
    if (result < 0)
        hang_up(self);
    return result;
}

static gboolean is_stopped(pid_t pid)
{
    g_autofree char *state = cb_proc_field(pid, "State");
    return state && g_ascii_toupper(state[0]) == 'T';
}

/* FALSE if none will come. */
static gboolean await_packet(Shared *self, CbNodePacket *packet)
{
    int result;
    for (int polls = 0; (result = receive(self, packet)) == 0;) {
        if (poll(&(struct pollfd){self->fd, POLLIN, 0}, 1, POLL_MS) == 0)
            polls = is_stopped(self->server) ? polls + 1 : 0;
        if (polls == POLLS_WHILE_STOPPED)
            hang_up(self);
    }
    return result > 0;
}

/* The answer replaces the request. */
static gboolean ask(Shared *self, CbNodePacket *packet)
{
    if (self->fd >= 0 && !cb_node_send(self->fd, packet, 0))
        hang_up(self);
    return await_packet(self, packet);
}

/* ---- The back end ---- */

static void clear(CbRecorder *base)
{
    Shared *self = (Shared *)base;
    CbNodePacket packet;
    shutdown(self->fd, SHUT_WR);
    while (await_packet(self, &packet))
        ;
    if (self->text)
        g_string_free(self->text, TRUE);
}

static void work(CbRecorder *base, int wake_fd)
{
    Shared *self = (Shared *)base;
    struct pollfd waits[] = {{self->fd, POLLIN, 0}, {wake_fd, POLLIN, 0}};
    CbNodePacket packet;
    if (poll(waits, G_N_ELEMENTS(waits), WORK_MS) > 0 && waits[0].revents)
        receive(self, &packet);
}

static gboolean targets_ended(CbRecorder *base)
{
    CbNodePacket packet = {.kind = CB_NODE_TARGETS_ENDED};
    return !ask((Shared *)base, &packet) || packet.yes;
}

static CbActivity activity(const CbRecorder *base)
{
    CbNodePacket packet = {.kind = CB_NODE_ACTIVITY};
    return ask((Shared *)base, &packet) ? packet.activity : (CbActivity){0};
}

static void stop(CbRecorder *base)
{
    ask((Shared *)base, &(CbNodePacket){.kind = CB_NODE_STOP});
}

static gboolean fetch_text(Shared *self)
{
    CbNodePacket packet = {.kind = CB_NODE_PROFILE};
    g_autoptr(GString) text = g_string_new(NULL);
    for (gboolean got = ask(self, &packet); got; got = await_packet(self, &packet)) {
        g_string_append_len(text, packet.text, (gssize)packet.length);
        if (!packet.yes)
            continue;
        self->base.remote_cost_us = packet.cost_us;
        if (self->text)
            g_string_free(self->text, TRUE);
        self->text = g_steal_pointer(&text);
        return TRUE;
    }
    return FALSE;
}

/* Without the node recorder that is the last checkpoint, as after a kill of a `run` that is alone.
 */
static CbProfile *profile(CbRecorder *base)
{
    Shared *self = (Shared *)base;
    const gboolean fetched = fetch_text(self);
    g_autoptr(GError) error = NULL;
    CbProfile *result =
        self->text ? cb_profile_parse("its profile", self->text->str, self->text->len, &error)
                   : NULL;
    if (!result)
        result = cb_profile_new();
    if (!fetched || error)
        cb_profile_add_notef(result,
                             "The recorder that this node's ranks shared, process %d, failed: %s. "
                             "What came after the last checkpoint is missing.",
                             self->server, error ? error->message : "it was killed or stopped");
    cb_profile_set_text(result, "command", base->options.command);
    return result;
}

static const CbBackEnd shared_back_end = {sizeof(Shared), NULL, clear, work,
                                          targets_ended,  stop, NULL};

/* ---- Who shares with whom ---- */

/* A trace is written by the process that empties the ring buffer. --func and --usdt are planned for
 * one command. A limit that the user has set is each rank's own, and so are --verbose's messages.
 */
static gboolean can_share(const CbRecordOptions *options)
{
    return options->handshake_name && !options->in_process && !options->monotonic &&
           !options->trace && !options->probes && !options->log && !options->max_paths &&
           !options->max_threads && !g_getenv(CB_MAX_PATHS_VARIABLE) &&
           !g_getenv(CB_MAX_THREADS_VARIABLE);
}

static void add_text(GChecksum *key, const char *text)
{
    const size_t size = text ? strlen(text) + 1 : 0;
    g_checksum_update(key, (const guchar *)&size, sizeof size);
    g_checksum_update(key, (const guchar *)(text ? text : ""), (gssize)size);
}

static void take_list(GChecksum *key, char ***list)
{
    for (char **text = g_steal_pointer(list); text && *text; text++)
        add_text(key, *text);
    add_text(key, NULL);
}

/* The struct's bytes count, so that a field which is not named here can only keep runs apart. */
static void add_options(GChecksum *key, const CbRecordOptions *options)
{
    g_autofree CbRecordOptions *rest = cb_memdup(options, sizeof *options);
    take_list(key, &rest->include);
    take_list(key, &rest->exclude);
    take_list(key, &rest->group_by);
    add_text(key, g_steal_pointer(&rest->sampling.event));
    rest->pids = NULL;
    rest->handshake_name = rest->command = NULL;
    rest->trace_sink = NULL;
    rest->on_process = NULL;
    rest->on_process_data = NULL;
    g_checksum_update(key, (const guchar *)rest, sizeof *rest);
    add_text(key, g_getenv("CALI_BPF_WITHOUT"));
}

/* Where the launcher has no name for its job, its daemon on this node stands for that: the nearest
 * ancestor that does not have our rank. */
static char *name_job(CbRank rank)
{
    if (rank.job)
        return g_strdup_printf("%" PRIx64, rank.job);
    CbProcessStatus status;
    for (pid_t pid = getppid(); pid > 1 && cb_procfs_status(pid, &status); pid = status.parent) {
        g_auto(GStrv) environment = cb_procfs_environment(pid);
        const CbRank theirs = cb_rank_of(pid, environment);
        if (!theirs.known || theirs.rank != rank.rank || theirs.size != rank.size)
            return g_strdup_printf("%d at %" PRIu64, pid, status.start_ticks);
    }
    return NULL;
}

/* Equal for the runs that are to share. FALSE if this one is no rank among others. */
static gboolean locate(const CbRecordOptions *options, struct handshake_server *place)
{
    const CbRank rank = cb_rank_from_environment(environ);
    g_autofree char *job = rank.known && rank.size != 1 ? name_job(rank) : NULL;
    g_autofree char *identity = job ? cb_node_identity(getpid()) : NULL;
    if (!identity)
        return FALSE;
    g_autofree char *who =
        g_strdup_printf("%s of %" PRId64 " for %u: %s", job, rank.size, cb_caller().uid, identity);
    g_autoptr(GChecksum) key = g_checksum_new(G_CHECKSUM_SHA256);
    add_text(key, who);
    add_options(key, options);
    handshake_locate(place, HANDSHAKE_NAME_PREFIX "node-", g_checksum_get_string(key));
    return TRUE;
}

/* ---- Joining ---- */

typedef enum {
    JOINED,
    REFUSED,
    NOT_NOW
} Outcome;

static Outcome ask_to_join(Shared *self)
{
    const CbRecordOptions *options = &self->base.options;
    CbNodePacket packet = {CB_NODE_JOIN, .pid = g_array_index(options->pids, pid_t, 0)};
    packet.length = g_strlcpy(packet.text, options->handshake_name, sizeof packet.text);
    if (!ask(self, &packet))
        return NOT_NOW;
    self->server = packet.pid;
    return packet.yes ? JOINED : REFUSED;
}

/* Whoever can bind the name starts the node recorder. Anybody can, so the others check who has. */
static Outcome try_to_join(Shared *self, const struct handshake_server *place)
{
    const struct sockaddr *address = (const struct sockaddr *)&place->address;
    self->fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (bind(self->fd, address, place->address_size) == 0) {
        const int fd = listen(self->fd, SOMAXCONN) == 0
                           ? cb_node_recorder_spawn(&self->base.options, self->fd)
                           : -1;
        hang_up(self);
        self->fd = fd;
        return ask_to_join(self) == JOINED ? JOINED : REFUSED;
    }
    if (errno != EADDRINUSE)
        return REFUSED;
    if (connect(self->fd, address, place->address_size) != 0 ||
        !(self->server = cb_node_trusted_peer(self->fd)))
        return NOT_NOW;
    const Outcome outcome = ask_to_join(self);
    return outcome == NOT_NOW && is_stopped(self->server) ? REFUSED : outcome;
}

CbRecorder *cb_recorder_share_or_start(const CbRecordOptions *options, GError **error)
{
    struct handshake_server place;
    Shared self = {{.back_end = &shared_back_end,
                    .options = *options,
                    .profile = profile,
                    .activity = activity},
                   .fd = -1};
    Outcome outcome = can_share(options) && locate(options, &place) ? NOT_NOW : REFUSED;
    for (int tries = 0; outcome == NOT_NOW && tries < TRIES; tries++) {
        if (tries)
            g_usleep(TRY_AGAIN_US);
        if ((outcome = try_to_join(&self, &place)) == JOINED)
            return cb_memdup(&self, sizeof self);
        hang_up(&self);
    }
    return cb_recorder_start(options, error);
}
